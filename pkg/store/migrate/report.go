package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/validation"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/ownership"
)

func (m *migration) printJobNote(job *v1.AscendJob, format string, args ...any) {
	quoted := strconv.QuoteToGraphic(fmt.Sprintf(format, args...)) // A job's text must not control the terminal.
	m.printf("  %s/%s: %s", job.Namespace, job.Name, strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`))
}

// reportForward prints how the server will treat each job differently from Ascend Operator. It fails if the migration
// would end a job or delete running pods.
func (m *migration) reportForward(ctx context.Context, jobs []*v1.AscendJob) error {
	dependents, err := ownership.ListDependents(ctx, m.Clients, ownership.OwnedByJob)
	if err != nil {
		return err
	}
	m.printf("The CRD has %d jobs.", len(jobs))
	byJob := ownership.ByJob(dependents)
	var overdue, losingPods []string
	for _, job := range jobs {
		report := validation.Check(layout.Of(job), layout.DefaultSchedulers())
		if errs := slices.Concat(report.Errors, report.Unschedulable); len(errs) > 0 {
			m.printJobNote(job, "is carried over, but would be refused today: %v", errs.ToAggregate())
		}

		imported := *job
		imported.Status = m.Controller.TakeOver(job, nil, time.Now())
		if imported.Status.CompletionTime == nil {
			if m.checkDeadline(&imported) {
				overdue = append(overdue, stored.Key(job))
			}
		} else if m.checkCleanUp(imported, byJob[job.UID].Pods) {
			losingPods = append(losingPods, stored.Key(job))
		}
	}
	return errors.Join(
		errorForJobs(overdue, "these jobs are past their activeDeadlineSeconds, and would fail at once; "+
			"raise or remove it"),
		errorForJobs(losingPods, "these jobs are marked finished, and their running pods would be cleaned up; "+
			"delete them, or set cleanPodPolicy to None and remove ttlSecondsAfterFinished and activeDeadlineSeconds"),
	)
}

// checkDeadline notes that an unfinished job has a deadline, and reports whether that has passed.
func (m *migration) checkDeadline(job *v1.AscendJob) (overdue bool) {
	seconds := ptr.Deref(job.Spec.RunPolicy.ActiveDeadlineSeconds, 0)
	if seconds == 0 {
		return false
	}
	m.printJobNote(job, "has activeDeadlineSeconds %d, which Ascend Operator ignores and this server enforces", seconds)
	return job.Status.StartTime != nil && time.Since(job.Status.StartTime.Time).Seconds() > float64(seconds)
}

// checkCleanUp reports whether the clean-up of a finished job would delete running pods. A finished job can have such
// pods, because Ascend Operator fails a job whose queue it cannot find, and then leaves its pods alone.
func (m *migration) checkCleanUp(job v1.AscendJob, pods []*corev1.Pod) (losesPods bool) {
	ttl := job.Spec.RunPolicy.TTLSecondsAfterFinished
	if ttl != nil && time.Since(job.Status.CompletionTime.Time).Seconds() > float64(*ttl) {
		m.printJobNote(&job, "has outlived its ttlSecondsAfterFinished, and will be deleted")
		job.Spec.RunPolicy.CleanPodPolicy = v1.CleanPodPolicyAll
	}
	return m.Controller.LosesRunningPods(&job, pods, time.Now())
}

// errorForJobs returns nil if there are no keys.
func errorForJobs(keys []string, message string) error {
	if len(keys) == 0 {
		return nil
	}
	return errors.New(message + ": " + strings.Join(keys, ", "))
}

// reportBack names the jobs that rely on what Ascend Operator lacks.
func (m *migration) reportBack(ctx context.Context, jobs []*v1.AscendJob) {
	m.printf("The server has %d jobs.", len(jobs))
	schema, err := m.readSchema(ctx)
	if err != nil {
		m.printf("The CRD's schema cannot be read, "+
			"so the fields that it would drop from templates are not named: %v", err)
	}
	for _, job := range jobs {
		if job.Status.CompletionTime != nil {
			continue
		}
		if pruned := schema.prunedFromRoles(job); len(pruned) > 0 {
			m.printJobNote(job, "loses what the CRD's schema lacks, so its new pods will differ: %s",
				strings.Join(pruned, ", "))
		}
		if job.Spec.RankTable != nil {
			m.printJobNote(job, "loses spec.rankTable: its pods keep the table that they have, and new ones get none")
		}
		if job.Spec.Supervisor != nil {
			m.printJobNote(job, "loses spec.supervisor: nothing will watch its progress, or restart it in place")
		}
		if job.Spec.FailurePolicy != nil {
			m.printJobNote(job, "loses spec.failurePolicy: the first pod to fail will fail it")
		}
		if job.Spec.Elastic != nil {
			m.printJobNote(job, "loses spec.elastic; if it has shrunk, scale it to its present size first")
		}
		if launcher := job.Spec.Launcher; launcher != "" {
			m.printJobNote(job, "loses spec.launcher: new pods are not set up for %s, and will not join the others",
				launcher)
		}
		if job.Spec.Workdir != nil {
			m.printJobNote(job, "loses spec.workdir: its pods keep the code that they have, and new ones get none")
		}
		if layout.Of(job).EndsWithLeader() {
			m.printJobNote(job, "loses the successPolicy Leader: it will succeed only when all its pods have")
		}
		if layout.WantsSuspension(job) {
			m.printJobNote(job, "is suspended, and will start")
		}
	}
}
