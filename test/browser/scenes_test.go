//go:build browser

package browser

import (
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	made "github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory/inventorytest"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/report"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/why"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/evidence/archive"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
)

// hostile has markup for each context in a page, characters that act on text, Chinese, and a word that cannot wrap.
var hostile = `"'></title></svg></pre><img src=//example.invalid/a onerror=alert(1)><script>alert(1)</script>` +
	"<style>@import '//example.invalid/b'</style>\x1b[2J\u202e\u2066显存不足" + strings.Repeat("W", 300)

func ago(minutes int) *metav1.Time {
	return &metav1.Time{Time: made.Now.Add(-time.Duration(minutes) * time.Minute)}
}

func origin(suffix string) report.Origin {
	return report.Origin{Time: *ago(0), Context: "site-a" + suffix, Version: "v1.2.3"}
}

// scene collects the objects of a cluster. Each name and message in it ends with the suffix.
type scene struct {
	suffix  string
	objects []runtime.Object
}

func (s *scene) add(objects ...runtime.Object) { s.objects = append(s.objects, objects...) }

// node leaves the name of the suspect alone, because failures count only against a valid name.
func (s *scene) node(i int) string {
	if i == 4 {
		return "node-4"
	}
	return fmt.Sprint("node-", i, s.suffix)
}

// addJob puts one pod on each of the nodes. A job without nodes waits in a queue.
func (s *scene) addJob(name string, state v1.JobConditionType, nodes ...int) *v1.AscendJob {
	job := made.Job(fmt.Sprint("team-", len(s.objects)%3, s.suffix), name+s.suffix, state, max(len(nodes), 2), 8)
	job.Status.NPUSeconds = &v1.NPUSeconds{
		Starting: 9000, Running: 400000, Hung: 30000, Restarting: 14000, Unknown: 4000,
	}
	group := &scheduling.PodGroup{ObjectMeta: metav1.ObjectMeta{
		Namespace: job.Namespace, Name: job.Name + "-" + string(job.UID), CreationTimestamp: job.CreationTimestamp,
		OwnerReferences: []metav1.OwnerReference{
			*metav1.NewControllerRef(job, v1.SchemeGroupVersion.WithKind(inventory.KindJob)),
		},
	}}
	group.Spec.Queue = "training" + s.suffix
	group.Status.Phase = scheduling.PodGroupRunning
	if len(nodes) == 0 {
		group.Status.Phase = scheduling.PodGroupPending
		job.Status.WaitingReason = v1.WaitingAdmission
		job.Status.WaitingFor = "Volcano has not admitted the job: the queue's resource quota is insufficient" +
			s.suffix
	}
	s.add(job, group)
	for i, node := range nodes {
		pod := made.Pod(job, fmt.Sprint("worker-", i), s.node(node), 0, 1, 2, 3, 4, 5, 6, 7)
		pod.Annotations[ascend.AnnotationPodGroup] = group.Name
		s.add(pod)
	}
	return job
}

// cluster has every state of a chip in its first eight nodes. At 5,000 nodes it has 2,000 jobs.
func cluster(nodes int, suffix string) *report.Cluster {
	s := &scene{suffix: suffix}
	for i := range nodes {
		node := made.Node(s.node(i), 8)
		node.Annotations[ascend.AnnotationNodeSuperPod] = fmt.Sprint(i / min(nodes/2, 48))
		node.Spec.Unschedulable = i%700 == 7
		if i%900 == 6 {
			node.Annotations[ascend.AnnotationNodeSuperPod] = "garbled" + suffix
		}
		s.add(node)
		if i%400 == 4 {
			s.add(made.Report(node.Name, 3))
		}
	}
	s.add(made.ReportWith(s.node(5), map[string]string{string(ascend.Resource910): made.ChipNames(4, 5, 6)}))
	s.add(made.BarePod("tools", "notebook"+suffix, s.node(5), 0, 1))
	queue := &scheduling.Queue{ObjectMeta: metav1.ObjectMeta{Name: "training" + suffix}}
	queue.Spec.Capability = made.NPUs(8 * nodes)
	queue.Status.State = scheduling.QueueStateOpen
	s.add(queue)

	s.addJob("llama", v1.JobRunning, 0, 1)
	s.addJob("detector", v1.JobRunning, 2).Status.Progress = &v1.Progress{HungSince: ago(40)}
	s.addJob("asr", v1.JobFailed, 3)
	for i := range 4 {
		job := s.addJob(fmt.Sprint("tune-", i), v1.JobRestarting)
		job = made.Crash(job, "worker-0", s.node(4), int32(134+i), time.Hour)
		job.Status.Attempt = 1
	}
	for i := 7; i < nodes*2/5; i++ {
		switch first := 8 + (i-7)*5/2; {
		case i%5 < 2 && first+4 < nodes:
			s.addJob(fmt.Sprint("train-", i), v1.JobRunning, first, first+1)
		case i%5 == 2 && first+4 < nodes:
			s.addJob(fmt.Sprint("train-", i), v1.JobRunning, first, first+1, first+2, first+3, first+4)
		default:
			s.addJob(fmt.Sprint("train-", i), v1.JobCreated)
		}
	}
	return report.BuildCluster(made.Cluster(s.objects...), origin(suffix))
}

// job is hung in its attempt 12. The records of its last three attempts are kept.
func job(pods int, suffix string) *report.Job {
	j := made.Job("llm"+suffix, "llama"+suffix, v1.JobRunning, pods, 8)
	j.CreationTimestamp = *ago(900)
	progress := &v1.Progress{Step: 31200, TotalSteps: 50000, LastProgressTime: ago(41), HungSince: ago(40)}
	j.Status = v1.AscendJobStatus{
		Conditions: j.Status.Conditions, StartTime: ago(850), Attempt: 12, AttemptStartTime: ago(200),
		Progress: progress, QueuedSeconds: 3000,
		NPUSeconds: &v1.NPUSeconds{Starting: 19000, Running: 1400000, Hung: 130000, Restarting: 54000},
	}
	j.Status.Conditions[0].LastTransitionTime = *ago(185)
	holders := make(ranktable.Holders, pods)
	for i := range holders {
		holders[i] = ranktable.Holder{
			Pod: fmt.Sprint("llama-worker-", i, suffix), Node: fmt.Sprint("node-", i, suffix),
			Ranks: 8, Chips: []int{0, 1, 2, 3, 4, 5, 6, 7},
		}
	}
	last := holders[pods-1]
	facts := report.JobFacts{Job: j, PodsErr: errors.New("pods is forbidden" + suffix)}
	entry := archive.Entry{Pod: last.Pod}
	entry.SetLog([]byte("step 31199/50000 loss 1.82\nRuntimeError: NPU out of memory" + suffix + "\n"))
	entry.SetRanks(holders)
	for i, kind := range []v1.CauseType{v1.CausePodFailed, v1.CauseHung, v1.CauseDeviceFault} {
		record := v1.Attempt{
			Number: int32(9 + i), StartTime: ago(700 - 165*i), EndTime: *ago(545 - 165*i), Action: v1.ActionRestart,
			Cause: v1.Cause{
				Type: kind, Time: ago(580 - 165*i), Pod: last.Pod, Node: last.Node, Message: "it has stopped" + suffix,
				Faults: []string{"chip 3 is unhealthy" + suffix},
			},
		}
		entry.Attempt = record.Number
		entry.EndTime = record.EndTime
		j.Status.Attempts = append(j.Status.Attempts, record)
		facts.Evidence = append(facts.Evidence, entry)
	}
	facts.Why = why.Explanation{
		Namespace: j.Namespace, Job: j.Name, State: v1.JobRunning, Restarts: 2, Progress: progress,
		RecurringNodes: []why.RecurringNode{{Node: last.Node, Attempts: 3}}, AvoidedNodes: []string{last.Node},
	}
	facts.Why.SuspectNodes = cluster(8, suffix).Nodes.Suspects
	facts.Why.Cause = why.CauseHung
	facts.Why.Summary = "is hung" + suffix
	facts.Why.Details = []string{"the suspect is pod " + last.Pod}
	facts.Why.Advice = "`kubectl acjob restart " + j.Name + "` gives the job new pods."
	facts.Why.Pod = &why.Pod{Name: last.Pod, Log: []string{"waiting for rank 7" + suffix}}
	return report.BuildJob(facts, origin(suffix))
}
