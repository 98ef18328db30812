package lifecycle

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/volcano"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// world is a cluster with one job, in which every decision is applied at once. Nothing but
// stored objects passes from one decision to the next, as if the controller restarted each time.
type world struct {
	t testing.TB
	Observed
	Volcano volcano.State
	quota   gate.Quota
	job     *v1.AscendJob
	pods    map[string]*corev1.Pod
	created int
	deleted bool
	// slowDeletion makes a running pod that is deleted stay, as Terminating, until finishDeletions.
	slowDeletion bool
	last         Decision
	events       []Event
}

func newWorld(t testing.TB, options ...fixture.Option) *world {
	w := &world{t: t, job: fixture.Job(options...), pods: map[string]*corev1.Pod{}}
	w.Now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	w.Schedulers = layout.DefaultSchedulers()
	w.Volcano = volcano.State{Installed: true, Queue: &scheduling.Queue{}}
	w.job.UID = "uid"
	w.job.Generation = 1
	w.job.Status = InitialStatus(metav1.NewTime(w.Now))
	w.settle()
	return w
}

// running returns a world whose job has been admitted and has all its pods running.
func running(t testing.TB, options ...fixture.Option) *world {
	w := newWorld(t, options...)
	w.setPhase(scheduling.PodGroupInqueue)
	w.runAll()
	return w
}

// settle decides and acts until nothing changes.
func (w *world) settle() {
	w.t.Helper()
	for range 10 {
		w.Gang = layout.Current(w.job)
		w.Pods = nil
		var infos []*ranktable.PodInfo
		for _, pod := range w.pods {
			w.Pods = append(w.Pods, informers.TrimPod(pod))
			infos = append(infos, ranktable.NewPodInfo(informers.TrimPod(pod), nil))
		}
		w.Table = ranktable.Build(ranktable.SpecOf(w.Gang), infos)
		w.Gate = quotaGate{w.Volcano, w.quota}
		w.Scheduler = w.Volcano.Scheduler()
		w.last = Decide(w.Observed)
		w.DeletedPods = nil
		status := w.last.Status
		require.Equal(w.t, status.WaitingFor == "", status.WaitingReason == "", "every wait has a reason")
		unchanged := equality.Semantic.DeepEqual(w.job.Status, w.last.Status)
		require.False(w.t, unchanged && len(w.last.Events) > 0, "events would repeat: %v", w.last.Events)
		w.job.Status = w.last.Status
		w.events = append(w.events, w.last.Events...)
		if acted := w.act(w.last); unchanged && !acted || w.deleted {
			return
		}
	}
	require.FailNow(w.t, "the job does not settle", "%+v", w.last)
}

func (w *world) act(d Decision) (acted bool) {
	if w.CreateError != (CreateError{}) {
		return false
	}
	renderer := render.New(layout.Current(w.job), w.Schedulers)
	w.Volcano.PodGroup, w.Volcano.Probe = actOnGroups(d, renderer, w.Volcano.PodGroup, w.Volcano.Probe)
	switch {
	case d.CreateService:
		w.created++
		w.Service = renderer.Service(d.Status.LeaderIP)
		if d.Status.LeaderIP == "" {
			w.Service.Spec.ClusterIP = fmt.Sprint("10.96.0.", w.created)
		}
	case d.DeleteService:
		w.Service = nil
	}
	for _, wanted := range d.CreatePods {
		pod := renderer.Pod(wanted.Replica, render.PodOptions{
			Version:        d.Status.Attempt,
			GangGeneration: d.Status.GangGeneration,
			LeaderIP:       d.Status.LeaderIP,
			AvoidedNodes:   d.Status.AvoidedNodes,
		})
		if wanted.Source != "" {
			render.MarkAsBackup(pod, wanted.BackupName, wanted.Source)
		}
		require.NotContains(w.t, w.pods, pod.Name)
		w.created++
		pod.UID = types.UID(fmt.Sprint(w.created))
		pod.CreationTimestamp = metav1.NewTime(w.Now)
		pod.Status.Phase = corev1.PodPending
		w.pods[pod.Name] = pod
	}
	for _, change := range d.AnnotatePods {
		for key, value := range change.Annotations {
			delete(w.pods[change.Pod.Name].Annotations, key)
			if value != nil {
				w.pods[change.Pod.Name].Annotations[key] = *value
			}
		}
	}
	for _, deletion := range d.DeletePods {
		pod := w.pods[deletion.Pod.Name]
		if w.slowDeletion && !deletion.Force && pod.Status.Phase == corev1.PodRunning {
			w.markDeleted(pod, w.Now)
		} else {
			delete(w.pods, deletion.Pod.Name)
		}
	}
	w.deleted = d.DeleteJob
	if d.Probe == ProbeFill {
		d.Probe = "" // The controller remembers that it has.
	}
	return d.HasWrites()
}

func actOnGroups(d Decision, renderer render.Renderer, group, probe *scheduling.PodGroup) (_, _ *scheduling.PodGroup) {
	switch d.Reservation {
	case gate.Create:
		group = render.New(d.Members, layout.DefaultSchedulers()).PodGroup()
	case gate.Resize:
		group.Spec = render.New(d.Members, layout.DefaultSchedulers()).PodGroup().Spec
	case gate.Delete:
		group = nil
	}
	switch d.Probe {
	case ProbeCreate:
		probe = renderer.ProbeGroup(&d.Status)
	case ProbeDelete:
		probe = nil
	}
	return group, probe
}

func (w *world) markDeleted(pod *corev1.Pod, at time.Time) {
	pod.DeletionTimestamp = &metav1.Time{Time: at.Add(30 * time.Second)}
	pod.DeletionGracePeriodSeconds = ptr.To[int64](30)
}

func (w *world) finishDeletions() {
	maps.DeleteFunc(w.pods, func(_ string, pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	w.settle()
}

func (w *world) edit(options ...fixture.Option) {
	for _, option := range options {
		option(w.job)
	}
	w.job.Generation++
	w.settle()
}

func (w *world) setPhase(phase scheduling.PodGroupPhase) {
	w.Volcano.PodGroup.Status.Phase = phase
	w.settle()
}

// change alters pods, named without the job's prefix, all at one moment.
func (w *world) change(alter func(*corev1.Pod), names ...string) {
	w.t.Helper()
	for _, name := range names {
		require.Contains(w.t, w.pods, "j-"+name)
		alter(w.pods["j-"+name])
	}
	w.settle()
}

func (w *world) start(pod *corev1.Pod) {
	w.created++
	fixture.Run(pod, w.created)
}

func (w *world) run(names ...string) { w.change(w.start, names...) }

func (w *world) runAll() {
	for _, name := range slices.Sorted(maps.Keys(w.pods)) {
		if w.pods[name].Status.Phase == corev1.PodPending {
			w.start(w.pods[name])
		}
	}
	w.settle()
}

func (w *world) exit(code int32, names ...string) {
	w.change(func(pod *corev1.Pod) { fixture.Exit(pod, code) }, names...)
}

func (w *world) delete(names ...string) {
	w.change(func(pod *corev1.Pod) { delete(w.pods, pod.Name) }, names...)
}

func (w *world) terminate(names ...string) {
	w.change(func(pod *corev1.Pod) { w.markDeleted(pod, w.Now) }, names...)
}

func (w *world) annotate(name, key, value string) {
	w.change(func(pod *corev1.Pod) { pod.Annotations[key] = value }, name)
}

func (w *world) setRetries(left int) {
	w.Volcano.RetriesLeft = &left
	w.settle()
}

func (w *world) wait(d time.Duration) {
	w.Now = w.Now.Add(d)
	w.settle()
}

// conditions reads "Running/False/JobRunning Failed/True/JobFailed". Created, which is first, is left out.
func (w *world) conditions() string {
	require.Equal(w.t, v1.JobCreated, w.job.Status.Conditions[0].Type)
	var words []string
	for _, c := range w.job.Status.Conditions[1:] {
		words = append(words, fmt.Sprintf("%s/%s/%s", c.Type, c.Status, c.Reason))
	}
	return strings.Join(words, " ")
}

// replicas reads "M a1, W a1 f1".
func (w *world) replicas() string {
	var roles []string
	for _, role := range slices.Sorted(maps.Keys(w.job.Status.ReplicaStatuses)) {
		text := string(role[:1])
		counts := w.job.Status.ReplicaStatuses[role]
		for i, count := range []int32{counts.Active, counts.Succeeded, counts.Failed} {
			if count > 0 {
				text += fmt.Sprintf(" %c%d", "asf"[i], count)
			}
		}
		roles = append(roles, text)
	}
	return strings.Join(roles, ", ")
}

// objects reads "master-0:0 worker-0:1 Service PodGroup": each pod with its version, then the rest.
func (w *world) objects() string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(w.pods)) {
		words = append(words, strings.TrimPrefix(name, "j-")+":"+w.pods[name].Labels[ascend.LabelVersion])
	}
	if w.Service != nil {
		words = append(words, "Service")
	}
	if w.Volcano.PodGroup != nil {
		words = append(words, "PodGroup")
	}
	return strings.Join(words, " ")
}

func permanent(err CreateError) CreateError {
	err.Permanent = true
	return err
}
