package controller

import (
	"fmt"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/volcano"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/ownership"
)

// Restorer corrects the jobs of a stale store.
type Restorer struct {
	// RunUnfinished is for a backup from a cluster that is lost, where no job can have ended since.
	RunUnfinished bool
}

// CorrectJob updates a job from the objects that it has in the cluster, and says what that means for the job.
func (r *Restorer) CorrectJob(job *v1.AscendJob, has ownership.JobObjects, edited bool) []string {
	if stored.IsPlaceholder(job) {
		return []string{"Cannot be read, and is left as it is"}
	}
	group := volcano.StateOf(has.PodGroup)
	notes := lifecycle.Restore(job, lifecycle.SinceBackup{
		Pods:          has.Pods,
		Gate:          group,
		Scheduler:     group.Scheduler(),
		Grouped:       has.Grouped,
		HasWorkload:   has.HasWorkload,
		Edited:        edited,
		RunUnfinished: r.RunUnfinished,
		Now:           time.Now(),
	})
	if len(job.OwnerReferences) > 0 && lifecycle.AnyActive(has.Pods) {
		const format = "Will be deleted by the garbage collector if its owner %.128q no longer exists"
		owner := job.OwnerReferences[0]
		notes = append(notes, fmt.Sprintf(format, owner.Kind+"/"+owner.Name))
	}
	return notes
}
