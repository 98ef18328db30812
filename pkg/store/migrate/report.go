package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/validation"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/ownership"
)

func (m *migration) notef(job *v1.AscendJob, format string, args ...any) {
	quoted := strconv.QuoteToGraphic(fmt.Sprintf(format, args...)) // A job's text must not steer the terminal.
	m.sayf("  %s/%s: %s", job.Namespace, job.Name, strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`))
}

// reportForward says how each job will be treated otherwise than before. It fails if that would end one.
func (m *migration) reportForward(ctx context.Context, jobs []*v1.AscendJob) error {
	dependents, err := ownership.ListDependents(ctx, m.Clients, ownership.OwnedByJob)
	if err != nil {
		return err
	}
	m.sayf("The CRD has %d jobs.", len(jobs))
	byJob := ownership.ByJob(dependents)
	var overdue, uncleaned []string
	for _, job := range jobs {
		report := validation.Check(layout.Of(job), layout.DefaultSchedulers())
		if refusals := slices.Concat(report.Errors, report.Unschedulable); len(refusals) > 0 {
			m.notef(job, "is carried over, but would be refused today: %v", refusals.ToAggregate())
		}

		status, run := m.Controller.TakeOver(job, nil, time.Now()), job.Spec.RunPolicy
		if ended, ttl := status.CompletionTime, run.TTLSecondsAfterFinished; ended != nil && ttl != nil && time.Since(ended.Time).Seconds() > float64(*ttl) {
			m.notef(job, "has outlived its ttlSecondsAfterFinished, and will be deleted")
			run.CleanPodPolicy = v1.CleanPodPolicyAll
		}
		// Ascend Operator fails a job whose queue it cannot find, and then leaves its pods alone.
		carried := *job
		carried.Spec.RunPolicy, carried.Status = run, status
		if status.CompletionTime != nil && m.Controller.LosesRunningPods(&carried, byJob[job.UID].Pods, time.Now()) {
			uncleaned = append(uncleaned, job.Namespace+"/"+job.Name)
		}
		if seconds := run.ActiveDeadlineSeconds; status.CompletionTime == nil && seconds != nil && *seconds != 0 {
			m.notef(job, "has activeDeadlineSeconds %d, which Ascend Operator ignores and this server enforces", *seconds)
			if status.StartTime != nil && time.Since(status.StartTime.Time).Seconds() > float64(*seconds) {
				overdue = append(overdue, job.Namespace+"/"+job.Name)
			}
		}
	}
	if len(overdue) > 0 {
		err = errors.New("these jobs are past their activeDeadlineSeconds, and would fail at once; raise or remove it: " + strings.Join(overdue, ", "))
	}
	if len(uncleaned) > 0 {
		err = errors.Join(err, errors.New("these jobs are marked finished, and their running pods would be cleaned up; "+
			"delete them, or set cleanPodPolicy to None and remove ttlSecondsAfterFinished and activeDeadlineSeconds: "+
			strings.Join(uncleaned, ", ")))
	}
	return err
}

// reportBack names the jobs that rely on what Ascend Operator lacks.
func (m *migration) reportBack(ctx context.Context, jobs []*v1.AscendJob) {
	m.sayf("The server has %d jobs.", len(jobs))
	schema, err := m.readSchema(ctx)
	if err != nil {
		m.sayf("The CRD's schema cannot be read, so the fields that it would drop from templates are not named: %v", err)
	}
	for _, job := range jobs {
		if job.Status.CompletionTime != nil {
			continue
		}
		if lost := schema.lostFromRoles(job); len(lost) > 0 {
			m.notef(job, "loses what the CRD's schema lacks, so its new pods will differ: %s", strings.Join(lost, ", "))
		}
		if job.Spec.RankTable != nil {
			m.notef(job, "loses spec.rankTable: its pods keep the table that they have, and new ones get none")
		}
		if job.Spec.FailurePolicy != nil {
			m.notef(job, "loses spec.failurePolicy: the first pod to fail will fail it")
		}
		if job.Spec.Elastic != nil {
			m.notef(job, "loses spec.elastic; if it has shrunk, scale it to its present size first")
		}
		if layout.WantsSuspension(job) {
			m.notef(job, "is suspended, and will start")
		}
	}
}
