package day

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
)

const (
	pollInterval = 25 * time.Millisecond
	// eventTimeout is long because a loaded machine is slow.
	eventTimeout = 3 * time.Minute
)

var (
	create = metav1.CreateOptions{}
	get    = metav1.GetOptions{}
	merge  = metav1.PatchOptions{}
)

// Day is the day in one sandbox.
type Day struct {
	kube.Clients
	end         time.Time
	supervisors *supervisors
}

// New returns the day that ends at a given time. agentAddress is the server's endpoint for supervisors.
func New(admin *rest.Config, agentAddress string, end time.Time) (*Day, error) {
	config := rest.CopyConfig(admin)
	config.WarningHandler = rest.NoWarnings{}
	clients, err := kube.NewClients(config)
	if err != nil {
		return nil, err
	}
	return &Day{Clients: clients, end: end, supervisors: &supervisors{kube: clients.Kube, address: agentAddress}}, nil
}

// Describe tells a user what Fill creates.
func Describe() string {
	return fmt.Sprintf("a simulated day of %d jobs and their faults", len(stories))
}

// Fill plays the day in an empty cluster, and moves it into the past.
func (d *Day) Fill(ctx context.Context, stores Stores) error {
	if err := d.createSite(ctx); err != nil {
		return err
	}
	if err := d.play(ctx); err != nil {
		return err
	}
	for _, s := range stories {
		if err := d.backdate(ctx, s); err != nil {
			return fmt.Errorf("writing the past of job %s/%s: %w", s.team, s.name, err)
		}
	}
	return errors.Join(d.backdateCreation(ctx, stores), d.deleteEvidenceEvents(ctx))
}

// await polls until check passes. On a timeout, it returns the last error of check.
func await(ctx context.Context, check func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, pollInterval, eventTimeout, true, func(context.Context) (bool, error) {
		last = check(ctx)
		return last == nil, nil
	})
	if err != nil {
		return cmp.Or(last, err)
	}
	return nil
}

// awaitStatus waits until a job's status shows something.
func (d *Day) awaitStatus(ctx context.Context, s *story, what string, shows func(*v1.AscendJobStatus) bool) error {
	return await(ctx, func(ctx context.Context) error {
		job, err := d.Jobs.MindxdlV1().AscendJobs(s.team).Get(ctx, s.name, get)
		if err == nil && !shows(&job.Status) {
			return fmt.Errorf("waiting for %s: the job is %s in attempt %d, and waits for %q",
				what, job.Status.State, job.Status.Attempt, job.Status.WaitingFor)
		}
		return err
	})
}
