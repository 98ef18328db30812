package inventory

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

// FailureWindow is how long a failure counts against its node.
const FailureWindow = 24 * time.Hour

// Failure is the first failure of an attempt. Causes that are somebody's decision, such as a deletion, a preemption or
// a resize, are not failures.
type Failure struct {
	Node      string      `json:"node"`
	Namespace string      `json:"namespace"`
	Job       string      `json:"job"`
	Pod       string      `json:"pod,omitempty"`
	Time      metav1.Time `json:"time"`
	// Type is empty if the job's status no longer has the attempt, and only counts the failure.
	Type     v1.CauseType `json:"type,omitempty"`
	Reason   string       `json:"reason,omitempty"`
	ExitCode int32        `json:"exitCode,omitempty"`
	// Blame is Pod if the job has failed in the same way on another node.
	Blame v1.Blame `json:"blame"`

	// inLeader is true if the leader of several pods has exited by itself. It often does so for another pod's error.
	inLeader bool
}

// Workload returns the job that failed.
func (f Failure) Workload() Workload { return Workload{KindJob, f.Namespace, f.Job} }

// symptom is what the failures from one bug have in common.
type symptom struct {
	namespace string
	cause     v1.CauseType
	reason    string
	exitCode  int32
}

func (f Failure) symptom() symptom { return symptom{f.Namespace, f.Type, f.Reason, f.ExitCode} }

func recentFailures(jobs []*v1.AscendJob, now time.Time) (failures []Failure) {
	for _, job := range jobs {
		if len(job.Status.Attempts) > 0 || job.Status.NodeAvoidance != nil {
			failures = append(failures, failuresOf(job)...)
		}
	}
	failures = slices.DeleteFunc(failures, func(f Failure) bool { return now.Sub(f.Time.Time) >= FailureWindow })
	slices.SortStableFunc(failures, func(a, b Failure) int { return a.Time.Compare(b.Time.Time) })
	return failures
}

func failuresOf(job *v1.AscendJob) (failures []Failure) {
	const firstSignalCode = 128
	gang := layout.Current(job)
	for _, attempt := range job.Status.Attempts {
		cause := attempt.Cause
		if blame := lifecycle.BlameFor(cause, gang); blame != "" {
			leader := gang.Leader()
			failures = append(failures, Failure{
				Node: cause.Node, Namespace: job.Namespace, Job: job.Name, Pod: ascend.ReplicaName(cause.Pod),
				Time: attempt.EndTime, Type: cause.Type, Reason: cause.Reason, ExitCode: cause.ExitCode, Blame: blame,
				inLeader: gang.Pods() > 1 && leader != nil && gang.RoleOf(cause.Pod) == leader.Type &&
					cause.Type == v1.CausePodFailed && cause.ExitCode < firstSignalCode,
			})
		}
	}
	var counted []v1.NodeFailures
	if job.Status.NodeAvoidance != nil {
		counted = job.Status.NodeAvoidance.Failures
	}
	// The status keeps ten attempts, and its counts reach further back.
	for _, entry := range counted {
		isListed := slices.ContainsFunc(failures, func(f Failure) bool {
			return f.Node == entry.Node && f.Pod == entry.Pod
		})
		if !isListed && len(validation.IsDNS1123Subdomain(entry.Node)) == 0 {
			failures = append(failures, Failure{
				Node: entry.Node, Namespace: job.Namespace, Job: job.Name, Pod: entry.Pod,
				Time: entry.LastTime, Blame: entry.Blame,
			})
		}
	}
	for i, f := range failures {
		isPodsFault := slices.ContainsFunc(counted, func(entry v1.NodeFailures) bool {
			return entry.Pod == f.Pod && entry.Blame == v1.BlamePod
		})
		recursElsewhere := slices.ContainsFunc(failures, func(other Failure) bool {
			return other.Node != f.Node && other.Type != "" && other.symptom() == f.symptom()
		})
		if f.Blame == v1.BlameNodeOrPod && (isPodsFault || recursElsewhere) {
			failures[i].Blame = v1.BlamePod
		}
	}
	return failures
}
