package lifecycle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
)

// Quotas are the ResourceQuotas of a job's namespace.
type Quotas struct {
	All []*corev1.ResourceQuota
	// Exceeded names those that have refused one of the job's pods.
	Exceeded []string
}

// check returns the error that creating all the pods would meet. It is the zero value if every quota has room.
func (q Quotas) check(pods []PodToCreate) CreateError {
	if len(q.All) == 0 {
		return CreateError{}
	}
	need := usageOf(pods)
	byName := func(a, b *corev1.ResourceQuota) int { return cmp.Compare(a.Name, b.Name) }
	for _, limit := range slices.SortedFunc(slices.Values(q.All), byName) {
		// Admission can change a pod's scope, its CPUs and its memory. So until a quota has refused a pod, it is
		// checked only if it has no scope, and only for pods and NPUs.
		certain := slices.Contains(q.Exceeded, limit.Name)
		if !certain && (len(limit.Spec.Scopes) > 0 || limit.Spec.ScopeSelector != nil) {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(limit.Status.Hard)) {
			wanted := need[name]
			used := limit.Status.Used[name]
			hard := limit.Status.Hard[name]
			total := used.DeepCopy()
			total.Add(wanted)
			if !wanted.IsZero() && total.Cmp(hard) > 0 && (certain || countsPodsOrNPUs(name)) {
				const format = exceededQuota + ": %s, requested by the whole gang: %s=%s, used: %s, limited: %s"
				message := fmt.Sprintf(format, limit.Name, name, &wanted, &used, &hard)
				return NewCreateError(ascend.ReasonPodFailed, message)
			}
		}
	}
	return CreateError{}
}

// ofPriorityClass returns the quotas that are certain to count a pod because of its PriorityClass.
func (q Quotas) ofPriorityClass(class string) (matching Quotas) {
	selects := func(term corev1.ScopedResourceSelectorRequirement) bool {
		return term.ScopeName == corev1.ResourceQuotaScopePriorityClass &&
			term.Operator == corev1.ScopeSelectorOpIn && slices.Contains(term.Values, class)
	}
	for _, limit := range q.All {
		selector := limit.Spec.ScopeSelector
		hasOneTerm := len(limit.Spec.Scopes) == 0 && selector != nil && len(selector.MatchExpressions) == 1
		if hasOneTerm && selects(selector.MatchExpressions[0]) {
			matching.All = append(matching.All, limit)
			matching.Exceeded = append(matching.Exceeded, limit.Name)
		}
	}
	return matching
}

// lacksQuotaForWorkers checks more Workers against the quotas that a probe escapes with its own PriorityClass.
func lacksQuotaForWorkers(snap *snapshot, count int) bool {
	worker := snap.Gang.Worker()
	pods := slices.Repeat([]PodToCreate{{Replica: layout.Replica{Role: worker}}}, max(count, 0))
	return !snap.Quotas.ofPriorityClass(worker.Template.Spec.PriorityClassName).check(pods).IsZero()
}

// QuotaUsage is what the pods that a gang needs to start count for in a quota.
func QuotaUsage(gang *layout.Gang) corev1.ResourceList {
	var pods []PodToCreate
	for replica := range gang.Replicas() {
		pods = append(pods, PodToCreate{Replica: replica})
	}
	return usageOf(pods[:max(gang.Quorum(), 0)])
}

const countPods corev1.ResourceName = "count/pods"

func countsPodsOrNPUs(name corev1.ResourceName) bool {
	requested := corev1.ResourceName(strings.TrimPrefix(string(name), corev1.DefaultResourceRequestsPrefix))
	return name == corev1.ResourcePods || name == countPods || ascend.KindOf(requested) != ascend.NotNPU
}

// usageOf is what pods count for in a quota, under each name that a quota can use.
func usageOf(pods []PodToCreate) corev1.ResourceList {
	counts := map[*layout.Role]int64{}
	for _, pod := range pods {
		counts[pod.Replica.Role]++
	}
	total := corev1.ResourceList{}
	for role, count := range counts {
		one := *resource.NewQuantity(1, resource.DecimalSI)
		usage := corev1.ResourceList{corev1.ResourcePods: one, countPods: one}
		for name, amount := range render.PodRequests(&role.Template.Spec) {
			usage[corev1.DefaultResourceRequestsPrefix+name] = amount
			if !strings.Contains(string(name), "/") {
				usage[name] = amount
			}
		}
		limits := resourcehelper.PodLimits(&corev1.Pod{Spec: role.Template.Spec}, resourcehelper.PodResourcesOptions{})
		for name, amount := range limits {
			if !strings.Contains(string(name), "/") { // Quota ignores the limits of extended resources.
				usage["limits."+name] = amount
			}
		}
		render.AddUsage(total, usage, count)
	}
	return total
}

// quotaShortage says why a gang that is being created cannot be completed under the quotas of its namespace.
func quotaShortage(snap *snapshot, status *statusBuilder) CreateError {
	needed := snap.Gang.Quorum() - snap.pods.present
	if len(snap.Quotas.All) == 0 || needed <= 0 || !isBeingCreated(snap, status) {
		return CreateError{}
	}
	missing := missingPods(&snap.pods)
	if shortage := snap.Quotas.check(missing[:min(needed, len(missing))]); !shortage.IsZero() {
		return shortage
	}
	// If anything else keeps the remaining pods from being created, the existing ones would hold quota for nothing.
	if failed := snap.CreateError.ofKind(ascend.ReasonPodFailed); failed.Permanent && snap.pods.present > 0 {
		return failed
	}
	return CreateError{}
}

// isBeingCreated reports whether a gang cannot have done any work yet. A scheduler without gang scheduling starts the
// first pods at once, and they then wait for their peers.
func isBeingCreated(snap *snapshot, status *statusBuilder) bool {
	const startupPeriod = time.Minute
	return !slices.ContainsFunc(snap.pods.replicas, func(replica replicaPods) bool {
		pod := replica.pod
		switch {
		case replica.done || pod != nil && hasEnded(pod):
			return true
		case pod == nil || pod.Spec.NodeName == "":
			return false
		}
		return ascend.Version(pod) != status.Attempt || snap.Now.Sub(pod.CreationTimestamp.Time) > startupPeriod
	})
}

// releaseQuota deletes the pods of an incomplete gang. Otherwise two such gangs could wait for each other for ever.
func releaseQuota(snap *snapshot, status *statusBuilder, shortage gate.Wait) *snapshot {
	status.attempts.deactivate() // Waiting for quota is like waiting in a queue.
	if snap.pods.present == 0 {
		return snap
	}
	status.eventf("QuotaReleased",
		"the %d pods that exist are deleted until the whole gang can be created", snap.pods.present)
	if status.State == v1.JobRunning {
		status.setRestarting(shortage.Message)
	}
	return replaceGang(snap, status, snap.Gang.Workers())
}
