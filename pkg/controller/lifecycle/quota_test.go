package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

const npuQuota = corev1.DefaultResourceRequestsPrefix + ascend.Resource910

func quotaOf(name corev1.ResourceName, used, hard int64) []*corev1.ResourceQuota {
	amount := func(count int64) corev1.ResourceList {
		return corev1.ResourceList{name: *resource.NewQuantity(count, resource.DecimalSI)}
	}
	return []*corev1.ResourceQuota{{
		ObjectMeta: metav1.ObjectMeta{Name: "q"},
		Status:     corev1.ResourceQuotaStatus{Used: amount(used), Hard: amount(hard)},
	}}
}

func TestAGangWaitsUntilAllOfItFitsTheQuota(t *testing.T) {
	for name, need := range map[corev1.ResourceName]int64{npuQuota: 6, "pods": 3, "count/pods": 3} {
		w := newWorld(t, Policy(v1.FailurePolicy{StartTimeoutSeconds: ptr.To[int32](60)}), Deadline(60))
		w.Quotas.All = quotaOf(name, 11, 10+need)
		w.setPhase("Inqueue")
		w.wait(time.Hour)
		assert.Equal(t, "PodGroup", w.objects(), name)
		assert.Contains(t, w.job.Status.WaitingFor, "exceeded quota: q, requested by the whole gang: "+string(name))
		w.Quotas.All = quotaOf(name, 10, 10+need)
		w.settle()
		assert.Equal(t, intact, w.objects(), name)
	}
}

func TestAQuorumIsEnoughForTheQuota(t *testing.T) {
	w := newWorld(t, Scheduling(v1.SchedulingPolicy{MinAvailable: ptr.To[int32](2)}))
	w.Quotas.All = quotaOf(npuQuota, 0, 4)
	w.setPhase("Inqueue")
	assert.NotEmpty(t, w.pods)
}

func TestAQuotaThatAdmissionCanChangeCountsOnceItHasRefused(t *testing.T) {
	cpus := Container(func(c *corev1.Container) { c.Resources.Limits["cpu"] = resource.MustParse("2") })
	scoped := quotaOf("pods", 0, 2)
	scoped[0].Spec.Scopes = []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeNotTerminating}
	for _, quotas := range [][]*corev1.ResourceQuota{
		quotaOf("cpu", 0, 5), quotaOf("requests.cpu", 0, 5), quotaOf("limits.cpu", 0, 5), scoped,
	} {
		for _, exceeded := range [][]string{nil, {"q"}} {
			w := newWorld(t, cpus)
			w.Quotas = Quotas{All: quotas, Exceeded: exceeded}
			w.setPhase("Inqueue")
			assert.Equal(t, exceeded == nil, len(w.pods) > 0, "%v", quotas[0].Status)
		}
	}
}

// partlyCreated has a Master and one of its two Workers, and a quota that is full.
func partlyCreated(t *testing.T, options ...Option) *world {
	w := newWorld(t, options...)
	w.setPhase("Inqueue")
	delete(w.pods, "j-worker-1")
	w.job.Status.CurrentPods = 2
	w.Quotas.All = quotaOf(npuQuota, 8, 8)
	for _, pod := range w.pods {
		pod.CreationTimestamp = metav1.NewTime(w.Now)
	}
	return w
}

func TestPartOfAGangReleasesItsQuota(t *testing.T) {
	for _, option := range []Option{noRestarts, Backoff(1)} {
		for _, started := range []bool{false, true} {
			w := partlyCreated(t, option)
			if started {
				w.start(w.pods["j-master-0"])
			}
			w.settle()
			assert.Empty(t, w.pods)
			w.Quotas.All = quotaOf(npuQuota, 0, 8)
			w.settle()
			w.runAll()
			assert.Equal(t, intact, w.objects())
			assert.Equal(t, "0: ", w.history())
			assert.Equal(t, v1.JobRunning, w.job.Status.State)
		}
	}
}

func TestPodsThatMayHaveDoneWorkKeepTheirQuota(t *testing.T) {
	w := partlyCreated(t)
	w.start(w.pods["j-master-0"])
	w.CreateError = permanent(NewCreateError(ascend.ReasonPodFailed, "exceeded quota: q, requested: 2"))
	w.wait(2 * time.Minute)
	assert.False(t, w.last.ReleasesQuota)
	assert.Zero(t, w.job.Status.GangGeneration)
}

func TestAQuotaThatLagsCostsNoSurvivor(t *testing.T) {
	w := running(t)
	w.Quotas.All = quotaOf(npuQuota, 6, 6)
	w.change(func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodPending }, m0, w0, w1)
	w.delete(w0)
	assert.Equal(t, "master-0:0 worker-0:1 worker-1:0 Service PodGroup", w.objects())
}

func TestAJobDoesNotGrowBeyondTheQuotaOfItsPriorityClass(t *testing.T) {
	w := shrunkAndProbing(t)
	Pod(func(pod *corev1.PodSpec) { pod.PriorityClassName = "high" })(w.job)
	w.Quotas.All = quotaOf(npuQuota, 6, 7)
	w.Quotas.All[0].Spec.ScopeSelector = &corev1.ScopeSelector{
		MatchExpressions: []corev1.ScopedResourceSelectorRequirement{
			{
				ScopeName: corev1.ResourceQuotaScopePriorityClass,
				Operator:  corev1.ScopeSelectorOpIn,
				Values:    []string{"high"},
			},
		},
	}
	generation := w.job.Status.GangGeneration
	w.settle()
	assert.Equal(t, generation, w.job.Status.GangGeneration)
	assert.Nil(t, w.Volcano.Probe)
}
