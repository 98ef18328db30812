package main

import (
	"context"
	"fmt"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

const inPlacePolicy = `{"spec":{"failurePolicy":{"inPlaceRestarts":3}}}`

// supervisedJob is a running job with spec.supervisor, and what its supervisors need to connect.
type supervisedJob struct {
	*testNamespace
	name   string
	server endpoint
	tokens []string
}

func (s *cluster) bringUpSupervised(ctx context.Context, size int, merges ...string) (*supervisedJob, error) {
	server, err := s.agentEndpoint(ctx)
	if err != nil {
		return nil, err
	}
	ns, err := s.newTestNamespace(ctx)
	if err != nil {
		return nil, err
	}
	job := ns.job("supervised", size, usualChips)
	fixture.Supervised(v1.Supervisor{})(job)
	if err := ns.bringUp(ctx, job, usualChips, merges...); err != nil {
		return nil, err
	}
	tokens, err := ns.agentTokens(ctx, podsOf(job))
	return &supervisedJob{testNamespace: ns, name: job.Name, server: server, tokens: tokens}, err
}

func (j *supervisedJob) get(ctx context.Context) (*v1.AscendJob, error) {
	return j.ascend.MindxdlV1().AscendJobs(j.namespace).Get(ctx, j.name, metav1.GetOptions{})
}

// awaitStep waits until the job's status has a step, which only a supervisor's report can bring.
func (j *supervisedJob) awaitStep(ctx context.Context) error {
	return poll(ctx, slowPoll, func() (bool, error) {
		job, err := j.get(ctx)
		return err == nil && job.Status.Progress != nil && job.Status.Progress.Step > 0, err
	})
}

// fleet is the supervisors of one job.
type fleet struct {
	supervisors []*lightSupervisor
	// directives counts all that the supervisors have received.
	directives atomic.Int64
	// starts counts the supervisors that have been told to start an attempt, once for each attempt.
	starts atomic.Int64
}

// connect connects the supervisors, so many at a time. It returns when each has had an answer to its first report.
// They stay until ctx ends, and the run fails if the server drops one.
func (j *supervisedJob) connect(ctx context.Context, concurrency int) (*fleet, error) {
	f := &fleet{supervisors: make([]*lightSupervisor, len(j.tokens))}
	err := inParallel(ctx, len(j.tokens), concurrency, func(_ context.Context, i int) error {
		s, err := j.server.dialSupervisor(ctx, j.tokens[i])
		if err != nil {
			return err
		}
		f.supervisors[i] = s
		go func() {
			if err := s.run(ctx, f.newListener()); ctx.Err() == nil {
				j.fail(fmt.Errorf("supervisor %d: %w", i, err))
			}
		}()
		return nil
	})
	if err != nil {
		return nil, err
	}
	return f, f.awaitStart(ctx, 0)
}

func (f *fleet) newListener() func(heartbeat.Directive) {
	next := int32(0)
	return func(directive heartbeat.Directive) {
		f.directives.Add(1)
		if directive.Start && directive.Attempt == next {
			next++
			f.starts.Add(1)
		}
	}
}

// awaitStart waits until every supervisor has been told to start an attempt, and each one before it.
func (f *fleet) awaitStart(ctx context.Context, attempt int) error {
	return poll(ctx, fastPoll, func() (bool, error) {
		return int(f.starts.Load()) >= (attempt+1)*len(f.supervisors), nil
	})
}
