package kueue

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/kueueapi"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

const notSeenYet = "Kueue has not looked at the job's Workload yet"

func waitIn(queue string, reason v1.WaitingReason, message string) gate.Wait {
	return gate.Wait{
		Reason:          reason,
		Message:         fmt.Sprintf("Kueue's queue %q: %s", queue, message),
		ConditionReason: ascend.ReasonWorkloadNotAdmitted,
	}
}

func waitForRepair(gang *layout.Gang, message string) gate.Wait {
	return waitIn(gang.KueueQueue(), v1.WaitingKueueBlocked, message)
}

func waitForKueue(gang *layout.Gang, err error) gate.Wait {
	if apierrors.IsNotFound(err) {
		return waitForRepair(gang, "Kueue is not installed: the cluster does not serve "+kueueapi.GroupVersion.String())
	}
	return waitForRepair(gang, "the server cannot read Kueue's objects: "+err.Error())
}

func waitForNewWorkload(gang *layout.Gang) gate.Wait {
	return waitIn(gang.KueueQueue(), v1.WaitingKueueQuota, "the job's earlier Workload must be gone first")
}

func (s State) whyNoWorkload(gang *layout.Gang) gate.Wait {
	if _, err := priorityOf(gang, s.Catalog); err != nil {
		return waitForRepair(gang, err.Error())
	}
	if s.CreateError != "" {
		return waitForRepair(gang, "the job's Workload cannot be created: "+s.CreateError)
	}
	return waitIn(gang.KueueQueue(), v1.WaitingKueueQuota, notSeenYet)
}

// whyNotAdmitted quotes Kueue.
func whyNotAdmitted(workload *kueueapi.Workload) gate.Wait {
	queue := workload.Spec.QueueName
	quota := findCondition(workload, kueueapi.QuotaReserved)
	evicted := trueCondition(workload, kueueapi.Evicted)
	requeued := findCondition(workload, kueueapi.Requeued)
	switch {
	case !ptr.Deref(workload.Spec.Active, true):
		message := "the job's Workload " + workload.Name + " is deactivated"
		if evicted != nil {
			message += " (" + quote(*evicted) + ")"
		}
		return waitIn(queue, v1.WaitingKueueBlocked, message+"; set its spec.active to true to run the job again")
	case evicted != nil && (quota.Status == metav1.ConditionTrue || requeued.Status == metav1.ConditionFalse):
		return waitIn(queue, reasonFor(*evicted), quote(*evicted))
	case quota.Status == metav1.ConditionTrue:
		return waitIn(queue, v1.WaitingKueueCheck, pendingChecks(workload))
	case quota.Status == "":
		return waitIn(queue, v1.WaitingKueueQuota, notSeenYet)
	}
	return waitIn(queue, reasonFor(quota), quote(quota))
}

func quote(condition metav1.Condition) string { return condition.Reason + ": " + condition.Message }

// blockingReasons last until someone changes the job or Kueue's objects.
var blockingReasons = []string{
	"Inadmissible", "Misconfigured", "Suspended", "ExceedsMaxQuota", "NoMatchingFlavor",
	"ClusterQueueStopped", "LocalQueueStopped",
}

// blockingPhrases say why a flavor can never take a job. By default, Kueue gives all of them the reason Pending.
var blockingPhrases = []string{
	"> maximum capacity", "unavailable in ClusterQueue", "doesn't match node affinity", "untolerated taint",
	"doesn't match ClusterQueue selector", "does not support TopologyAwareScheduling",
	"supports only TopologyAwareScheduling",
}

func reasonFor(condition metav1.Condition) v1.WaitingReason {
	says := func(phrase string) bool { return strings.Contains(condition.Message, phrase) }
	// The message has a part for each flavor. One flavor that is only full is enough.
	mayFit := says("insufficient unused quota") || says("Pending the preemption") || says(" to fit ")
	if slices.Contains(blockingReasons, condition.Reason) || slices.ContainsFunc(blockingPhrases, says) && !mayFit {
		return v1.WaitingKueueBlocked
	}
	return v1.WaitingKueueQuota
}

func pendingChecks(workload *kueueapi.Workload) string {
	var pending []string
	for _, check := range workload.Status.AdmissionChecks {
		if check.State != kueueapi.CheckReady {
			text := fmt.Sprintf("the admission check %s is %s: %s", check.Name, check.State, check.Message)
			pending = append(pending, strings.TrimSuffix(text, ": "))
		}
	}
	return "quota is reserved, but " + cmp.Or(strings.Join(pending, "; "), "the Workload is not admitted yet")
}
