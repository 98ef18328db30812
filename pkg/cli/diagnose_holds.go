package cli

import (
	"fmt"
	"strings"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

var holdDiagnoses = map[v1.WaitingReason]diagnosis{
	v1.WaitingNodeLost:    {Cause: CauseNodeLost, Summary: "has a pod on a node that is lost"},
	v1.WaitingDeviceFault: {Cause: CauseDeviceFault, Summary: "has a pod that holds a dead chip"},
	v1.WaitingSidecar:     {Cause: CauseHeld, Summary: "cannot finish, because a sidecar outlives the program"},
	v1.WaitingWorkers:     {Cause: CauseHeld, Summary: "cannot finish yet, because Workers outlive the leader"},
}

// held knows a job whose pods look as if they ran.
func (e *evidence) held() *diagnosis {
	hold := lifecycle.FindHold(e.job, e.pods, e.deadChips)
	if hold == nil {
		return nil
	}
	found := holdDiagnoses[hold.Reason]
	found.Details, found.Advice = []string{hold.Message}, asSentence(hold.Remedy)
	found.Pod = &Suspect{Name: hold.Pod, Node: hold.Node}
	return &found
}

// heldByStatus repeats the controller's words to a user who may not read the evidence for them.
func (e *evidence) heldByStatus() *diagnosis {
	standing := standingOf(e.job)
	if standing.State != v1.JobRunning || standing.StartedPods < standing.TotalPods || standing.Message == "" || e.awaitsTable() {
		return nil
	}
	return &diagnosis{
		Cause: CauseHeld, Summary: "has started all its pods, but something holds it", Details: e.waitingFor(),
		Advice: "Remove that obstacle.",
	}
}

func (e *evidence) splitSuperPod() *diagnosis {
	table := e.job.Status.RankTable
	if table == nil || table.SplitSuperPod == "" {
		return nil
	}
	return &diagnosis{
		Cause: CauseSuperPodSplit, Summary: "has a logical super pod that is split", Details: []string{table.SplitSuperPod},
		Advice: asSentence(lifecycle.SplitSuperPodRemedy),
	}
}

// asSentence takes words of ours, which start with an ASCII letter.
func asSentence(words string) string {
	return fmt.Sprintf("%s%s.", strings.ToUpper(words[:1]), words[1:])
}
