package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/usage"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/attempts"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/why"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/evidence/archive"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
)

// logLines is how much of each log a report has.
const logLines = 20

// Job is the report of one job.
type Job struct {
	Origin
	// Why is the answer of `kubectl acjob why`.
	Why          why.Explanation `json:"why"`
	Queue        string          `json:"queue,omitempty"`
	Pods         int             `json:"pods"`
	CreationTime metav1.Time     `json:"creationTime"`
	// Attempt is the number of the current attempt, or of the last one if the job has finished.
	Attempt  int32  `json:"attempt"`
	Timeline []Span `json:"timeline,omitempty"`
	// NPUSeconds covers all attempts, also those that are no longer kept. It is nil if nobody has counted.
	NPUSeconds    *v1.NPUSeconds `json:"npuSeconds,omitempty"`
	QueuedSeconds int64          `json:"queuedSeconds"`
	HeldNPUs      int64          `json:"heldNPUs,omitempty"`
	// Placement is that of the job's present pods.
	Placement *Placement `json:"placement,omitempty"`
	// Attempts are those that have ended and are still kept, oldest first.
	Attempts []Attempt `json:"attempts,omitempty"`
	// Unknown lists what could not be read, and so is missing from the report.
	Unknown []string `json:"unknown,omitempty"`
}

// Attempt is the record of an attempt, with its evidence.
type Attempt struct {
	v1.Attempt
	// LogPod can differ from the cause's pod, for example if the cause was corrected.
	LogPod    string     `json:"logPod,omitempty"`
	Log       []string   `json:"log,omitempty"`
	Placement *Placement `json:"placement,omitempty"`
	// Missing says which evidence is not there, and why.
	Missing []string `json:"missing,omitempty"`
}

// JobFacts is what has been read about a job.
type JobFacts struct {
	Job *v1.AscendJob
	Why why.Explanation

	Pods    []*corev1.Pod
	PodsErr error

	Evidence    archive.Archive
	EvidenceErr error
}

func readJob(ctx context.Context, c *client.Client, job *v1.AscendJob) JobFacts {
	facts := JobFacts{Job: job, Why: why.Explain(ctx, c, job, logLines)}
	facts.Pods, facts.PodsErr = c.ListPods(ctx, job)
	if len(job.Status.Attempts) > 0 {
		facts.Evidence, facts.EvidenceErr = attempts.Read(ctx, c, job)
	}
	return facts
}

// BuildJob does no I/O.
func BuildJob(facts JobFacts, origin Origin) *Job {
	job := facts.Job
	gang := layout.Current(job)
	totals := usage.OfJob(job, origin.Time.Time)
	report := &Job{
		Origin:        origin,
		Why:           facts.Why,
		Queue:         gang.Queue(),
		Pods:          gang.Pods(),
		CreationTime:  job.CreationTimestamp,
		Attempt:       currentAttempt(job),
		Timeline:      buildTimeline(job, origin.Time.Time),
		QueuedSeconds: totals.QueuedSeconds,
		HeldNPUs:      job.Status.HeldNPUs,
		Unknown:       slices.Clone(facts.Why.Unknown),
	}
	if job.Status.NPUSeconds != nil {
		report.NPUSeconds = &totals.NPUSeconds
	}
	if facts.PodsErr != nil {
		report.Unknown = append(report.Unknown, fmt.Sprint("where the ranks run: ", facts.PodsErr))
	} else {
		report.Placement = newPlacement(ranktable.ListHolders(gang, facts.Pods), cmp.Or(facts.Why.Pod, &why.Pod{}).Name)
	}
	if facts.EvidenceErr != nil {
		report.Unknown = append(report.Unknown, fmt.Sprint("the kept logs and ranks: ", facts.EvidenceErr))
	}
	for _, record := range job.Status.Attempts {
		attempt := Attempt{Attempt: record}
		switch entry := attempts.EntryOf(facts.Evidence, job, int(record.Number)); {
		case !archive.IsKeptFor(record.Cause.Type):
			attempt.Missing = []string{"Nothing failed, so no log and no ranks are kept."}
		case facts.EvidenceErr != nil:
			attempt.Missing = []string{"The log and the ranks could not be read."}
		case entry == nil:
			attempt.Missing = []string{"The log and the ranks are not kept."}
		default:
			if err := cmp.Or(attempt.addLog(entry), attempt.addRanks(entry)); err != nil {
				report.Unknown = append(report.Unknown,
					fmt.Sprintf("the evidence of attempt %d: %v", record.Number, attempts.Damaged(job, err)))
			}
		}
		report.Attempts = append(report.Attempts, attempt)
	}
	return report
}

func (a *Attempt) addLog(entry *archive.Entry) error {
	if entry.Log == nil {
		a.Missing = append(a.Missing, "No log is kept: "+entry.LogProblem)
		return nil
	}
	log, err := entry.ReadLog()
	if err != nil {
		a.Missing = append(a.Missing, "The log could not be read.")
		return err
	}
	a.LogPod = entry.Pod
	a.Log = why.LastLines(log, logLines)
	if entry.LogProblem != "" {
		a.Missing = append(a.Missing, "The end of the log is missing: "+entry.LogProblem)
	} else if len(a.Log) == 0 {
		a.Missing = append(a.Missing, "The log of "+entry.Pod+" was empty.")
	}
	return nil
}

func (a *Attempt) addRanks(entry *archive.Entry) error {
	if entry.Ranks == nil {
		a.Missing = append(a.Missing, "The ranks are not kept: "+entry.RanksProblem)
		return nil
	}
	holders, err := entry.ReadRanks()
	if err != nil {
		a.Missing = append(a.Missing, "The ranks could not be read.")
		return err
	}
	a.Placement = newPlacement(holders, a.Cause.Pod)
	return nil
}
