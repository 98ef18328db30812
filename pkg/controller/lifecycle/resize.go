package lifecycle

import (
	"fmt"

	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// resizeToSpec gives the job the number of Workers that its spec asks for. A pod is told the world size when it is
// created, so a resize replaces all pods.
func resizeToSpec(snap *snapshot, status *statusBuilder, _ *clock) *plannedRestart {
	current := snap.Gang.Workers()
	desired := layout.Of(snap.job).Workers()
	// An elastic job that has shrunk keeps its pods. It grows only when a probe has found room.
	elastic := snap.job.Spec.Elastic
	hasShrunk := elastic != nil && status.State != v1.JobSuspended &&
		current < int(ptr.Deref(status.DesiredWorkers, 0)) && current >= int(elastic.MinWorkers)

	status.Workers = ptr.To(int32(current))
	status.DesiredWorkers = ptr.To(int32(desired))
	if desired == current || desired > current && hasShrunk {
		return nil
	}
	status.Elastic = nil
	return planResize(snap.Gang, desired, "as asked", status)
}

func planResize(gang *layout.Gang, workers int, why string, status *statusBuilder) *plannedRestart {
	if gang.NeedsSizeInClusterD() {
		status.warnf("ClusterDSizeStale", "the job goes to %d Workers, but %s", workers, layout.StaleSizeWarning)
	}
	message := fmt.Sprintf("the job goes from %d Workers to %d, %s", gang.Workers(), workers, why)
	return &plannedRestart{cause: v1.CauseResized, message: message, workers: workers}
}
