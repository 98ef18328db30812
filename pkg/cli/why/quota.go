package why

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

// budget is one limit of a queue or of a ResourceQuota, and what a job needs of it.
type budget struct {
	name   corev1.ResourceName
	needed resource.Quantity
	// used is nil if it is not known.
	used  *resource.Quantity
	limit resource.Quantity
}

func (b budget) isTooSmall() bool { return b.needed.Cmp(b.limit) > 0 }

func (b budget) isSpent() bool {
	if b.used == nil || b.needed.IsZero() {
		return false
	}
	total := b.used.DeepCopy()
	total.Add(b.needed)
	return total.Cmp(b.limit) > 0
}

func (b budget) describe(limit string) string {
	text := fmt.Sprintf("it needs %s %s; %s is %s", &b.needed, b.name, limit, &b.limit)
	if b.used != nil {
		text += fmt.Sprintf(", of which %s is in use", b.used)
	}
	return text
}

// adviseOnBudget takes the pods that count against a spent budget. Only their NPUs are known.
func (s *snapshot) adviseOnBudget(found *diagnosis, b budget, pods []*inventory.Pod) {
	name := corev1.ResourceName(strings.TrimPrefix(string(b.name), corev1.DefaultResourceRequestsPrefix))
	if ascend.KindOf(name) == ascend.NotNPU {
		s.adviseOnHolders(found, s.holdersOf(pods, ""), nil)
		return
	}
	holders := s.holdersOf(pods, name)
	s.adviseOnHolders(found, holders, func(stays func(*inventory.Holder) bool) bool {
		// Pods without a node count too. They belong to no holder, and are taken for those of a running job.
		unseen, used := b.used.Value(), int64(0)
		for _, h := range holders {
			unseen -= h.NPUs
			if stays(h.source) {
				used += h.NPUs
			}
		}
		if stays(&inventory.Holder{}) {
			used += max(unseen, 0)
		}
		return used+b.needed.Value() <= b.limit.Value()
	})
}

// createError reads the condition, because an older server has no waitingReason. Both quote kube-apiserver's error.
func (s *snapshot) createError() lifecycle.CreateError {
	return lifecycle.NewCreateError("", s.createdCondition().Message)
}

func (s *snapshot) waitsForQuota() bool {
	return s.hasCreateError() && cmp.Or(s.job.Status.WaitingReason, s.createError().Reason) == v1.WaitingResourceQuota
}

// quotaBudgets leaves out a quota with a scope, unless it has refused the job's pods.
func (s *snapshot) quotaBudgets(visit func(quota *corev1.ResourceQuota, b budget)) {
	needed := lifecycle.QuotaUsage(layout.Current(s.job))
	for i := range s.quotas {
		quota := &s.quotas[i]
		if hasScope(quota) && quota.Name != s.createError().Quota {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(quota.Status.Hard)) {
			used := quota.Status.Used[name]
			visit(quota, budget{name, needed[name], &used, quota.Status.Hard[name]})
		}
	}
}

func hasScope(quota *corev1.ResourceQuota) bool {
	return len(quota.Spec.Scopes) > 0 || quota.Spec.ScopeSelector != nil
}

func describeQuota(quota *corev1.ResourceQuota, b budget) string {
	return b.describe(fmt.Sprintf("the hard limit of the quota %q", quota.Name))
}

func (s *snapshot) raiseQuota() string {
	return "raise the quota that `kubectl -n " + s.job.Namespace + " describe resourcequota` shows."
}

// overHardLimit applies to a job that a ResourceQuota would refuse even in an empty namespace.
func overHardLimit(s *snapshot) (found *diagnosis) {
	s.quotaBudgets(func(quota *corev1.ResourceQuota, b budget) {
		if found == nil && b.isTooSmall() {
			found = s.tooLarge(CauseQuota, "is larger than a ResourceQuota of its namespace",
				[]string{describeQuota(quota, b)}, "make the job smaller, or "+s.raiseQuota())
		}
	})
	return found
}

func blockedByQuota(s *snapshot) *diagnosis {
	blocked := diagnosis{Cause: CauseQuota, Summary: "is blocked by a ResourceQuota of its namespace"}
	candidates := []*diagnosis{overHardLimit(s)}
	if cause := s.createError(); cause.Reason == v1.WaitingResourceQuota && cause.Quota == "" {
		incomplete := blocked
		incomplete.isFutile = true
		incomplete.Advice = waitingIsFutile + "Give each container the requests and limits that the message names, " +
			"or give the namespace a LimitRange with defaults."
		candidates = append(candidates, &incomplete)
	}
	pods := s.podsIn(s.job.Namespace)
	s.quotaBudgets(func(quota *corev1.ResourceQuota, b budget) {
		// It is not known which pods a quota with a scope counts.
		if b.isSpent() && !hasScope(quota) {
			spent := blocked
			spent.Details = []string{describeQuota(quota, b)}
			spent.Advice = s.raiseQuota()
			s.adviseOnBudget(&spent, b, pods)
			candidates = append(candidates, &spent)
		}
	})
	blocked.Advice = s.raiseQuota()
	s.adviseOnHolders(&blocked, s.holdersOf(pods, ""), nil)
	found := mostSerious(append(candidates, &blocked, nodeShortage(s, s.demands()))...)
	found.Details = append([]string{s.createdCondition().Message}, found.Details...)
	return found
}
