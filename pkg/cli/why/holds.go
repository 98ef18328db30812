package why

import (
	"fmt"
	"strings"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

var holdDiagnoses = map[v1.WaitingReason]diagnosis{
	v1.WaitingNodeLost:    {Cause: CauseNodeLost, Summary: "has a pod on a node that is lost"},
	v1.WaitingDeviceFault: {Cause: CauseDeviceFault, Summary: "has a pod that holds a dead chip"},
	v1.WaitingSidecar:     {Cause: CauseHeld, Summary: "cannot finish, because a sidecar is still running"},
	v1.WaitingWorkers:     {Cause: CauseHeld, Summary: "cannot finish yet, because Workers are still running"},
}

// held applies to a job that makes no progress although its pods seem to run.
func held(s *snapshot) *diagnosis {
	dead := lifecycle.DeadChips{}
	for _, node := range nodesOf(nil, s.pods) {
		dead[node] = s.cluster.HealthOf(node).DeadChips
	}
	hold := lifecycle.FindHold(s.job, s.pods, dead)
	if hold == nil {
		return nil
	}
	found := holdDiagnoses[hold.Reason]
	found.Details = []string{hold.Message}
	found.Advice = asSentence(hold.Remedy)
	found.Pod = &Pod{Name: hold.Pod, Node: hold.Node}
	return &found
}

// heldByStatus quotes the controller, for a user who is not allowed to read the objects that show the hold.
func heldByStatus(s *snapshot) *diagnosis {
	progress := jobstatus.Summarize(s.job)
	allStarted := progress.State == v1.JobRunning && progress.StartedPods >= progress.TotalPods
	if !allStarted || s.job.Status.WaitingFor == "" || s.waitsForTable() {
		return nil
	}
	return &diagnosis{
		Cause:   CauseHeld,
		Summary: "has started all its pods, but is blocked",
		Details: s.waitingFor(),
		Advice:  "Fix the problem that the message names.",
	}
}

func splitSuperPod(s *snapshot) *diagnosis {
	table := s.job.Status.RankTable
	if table == nil || table.SplitSuperPod == "" {
		return nil
	}
	return &diagnosis{
		Cause:   CauseSuperPodSplit,
		Summary: "has a logical super pod that is split",
		Details: []string{table.SplitSuperPod},
		Advice:  asSentence(lifecycle.SplitSuperPodRemedy),
	}
}

// asSentence capitalizes a phrase that starts with an ASCII letter, and adds a full stop.
func asSentence(phrase string) string {
	return fmt.Sprintf("%s%s.", strings.ToUpper(phrase[:1]), phrase[1:])
}
