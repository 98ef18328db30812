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
	quota "k8s.io/apiserver/pkg/quota/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
)

// exceededQuota starts kube-apiserver's message, and ours. The quota's name follows it.
const exceededQuota = "exceeded quota: "

// ExceededQuota returns the ResourceQuota that stands in the way, or "".
func (o Obstacle) ExceededQuota() string {
	_, rest, _ := strings.Cut(o.Message, exceededQuota)
	name, _, _ := strings.Cut(rest, ",")
	return name
}

// Quotas are the ResourceQuotas of a job's namespace.
type Quotas struct {
	All []*corev1.ResourceQuota
	// Exceeded names those that have refused one of the job's pods.
	Exceeded []string
}

// shortfall says which quota has no room for all of some pods. It is the zero value if all have.
func (q Quotas) shortfall(pods []PodToCreate) Obstacle {
	if len(q.All) == 0 {
		return Obstacle{}
	}
	need := usageOf(pods)
	byName := func(a, b *corev1.ResourceQuota) int { return cmp.Compare(a.Name, b.Name) }
	for _, limit := range slices.SortedFunc(slices.Values(q.All), byName) {
		// Admission can change a pod's scope, its CPUs and its memory. So until a quota has refused a pod,
		// it is only checked if it has no scope, and only for pods and NPUs.
		certain := slices.Contains(q.Exceeded, limit.Name)
		if !certain && (len(limit.Spec.Scopes) > 0 || limit.Spec.ScopeSelector != nil) {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(limit.Status.Hard)) {
			wanted, used, hard := need[name], limit.Status.Used[name], limit.Status.Hard[name]
			total := used.DeepCopy()
			total.Add(wanted)
			if !wanted.IsZero() && total.Cmp(hard) > 0 && (certain || countsPodsOrNPUs(name)) {
				const format = "%s%s, requested by the whole gang: %s=%s, used: %s, limited: %s"
				message := fmt.Sprintf(format, exceededQuota, limit.Name, name, &wanted, &used, &hard)
				return Obstacle{Reason: ReasonPodFailed, Message: message}
			}
		}
	}
	return Obstacle{}
}

// ofPriorityClass returns the quotas that are certain to count a pod because of its PriorityClass.
func (q Quotas) ofPriorityClass(class string) (matching Quotas) {
	selects := func(term corev1.ScopedResourceSelectorRequirement) bool {
		return term.ScopeName == corev1.ResourceQuotaScopePriorityClass &&
			term.Operator == corev1.ScopeSelectorOpIn && slices.Contains(term.Values, class)
	}
	for _, limit := range q.All {
		selector := limit.Spec.ScopeSelector
		if len(limit.Spec.Scopes) == 0 && selector != nil && len(selector.MatchExpressions) == 1 && selects(selector.MatchExpressions[0]) {
			matching.All = append(matching.All, limit)
			matching.Exceeded = append(matching.Exceeded, limit.Name)
		}
	}
	return matching
}

// lacksQuotaFor checks more Workers against the quotas that a probe escapes, since it has a PriorityClass of its own.
func (p *pass) lacksQuotaFor(moreWorkers int) bool {
	worker := p.Gang.Worker()
	pods := slices.Repeat([]PodToCreate{{Replica: layout.Replica{Role: worker}}}, max(moreWorkers, 0))
	return p.Quotas.ofPriorityClass(worker.Template.Spec.PriorityClassName).shortfall(pods) != Obstacle{}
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
		for name, amount := range resourcehelper.PodLimits(&corev1.Pod{Spec: role.Template.Spec}, resourcehelper.PodResourcesOptions{}) {
			if !strings.Contains(string(name), "/") { // Quota ignores the limits of extended resources.
				usage["limits."+name] = amount
			}
		}
		total = quota.Add(total, render.Multiply(usage, count))
	}
	return total
}

// quotaObstacle says why a gang that is being created cannot be completed under its namespace's quotas.
func (p *pass) quotaObstacle() Obstacle {
	missing := p.Gang.Quorum() - p.census.seated
	if len(p.Quotas.All) == 0 || missing <= 0 || !p.isBeingCreated() {
		return Obstacle{}
	}
	wanted := p.missingPods()
	if short := p.Quotas.shortfall(wanted[:min(missing, len(wanted))]); short != (Obstacle{}) {
		return short
	}
	// Whatever keeps the rest from being created, the pods that exist would hold the quota for nothing.
	if refusal := p.refused(ReasonPodFailed); refusal.Lasting && p.census.seated > 0 {
		return refusal
	}
	return Obstacle{}
}

// isBeingCreated is true of a gang that can have done no work yet. A scheduler without gangs starts
// the first pods at once, and they then wait for their peers.
func (p *pass) isBeingCreated() bool {
	const startupPeriod = time.Minute
	return !slices.ContainsFunc(p.census.seats, func(seat occupancy) bool {
		pod := seat.pod
		switch {
		case seat.done || pod != nil && hasEnded(pod):
			return true
		case pod == nil || pod.Spec.NodeName == "":
			return false
		}
		return ascend.Version(pod) != p.Status.Attempt || p.Now.Sub(pod.CreationTimestamp.Time) > startupPeriod
	})
}

// yieldQuota deletes the part of a gang that exists. Two such parts could wait for each other for ever.
func (p *pass) yieldQuota(obstacle Obstacle) {
	p.Status.AttemptStartTime = nil // Waiting for quota is like waiting in a queue.
	if p.census.seated == 0 {
		return
	}
	p.notef(corev1.EventTypeNormal, "QuotaReleased",
		"the %d pods that exist are deleted until the whole gang can be created", p.census.seated)
	if p.Status.State == v1.JobRunning {
		p.enter(v1.JobRestarting, reasonRestartingByUs, obstacle.Message)
	}
	p.replaceGang(p.Gang.Workers())
	p.YieldsQuota = true
}
