// Package migrate moves jobs from Ascend Operator's CRD to the server's store and back, while their pods run.
// It is not for use outside this module.
//
// Its progress is read from the cluster, and every step can be repeated, so it can be killed at any
// moment and run again.
package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/backup"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

const pollInterval = 200 * time.Millisecond

// NoOperator is the value of Options.Operator where there is none to stop.
const NoOperator = "none"

// Options are the flags of the migrate command.
type Options struct {
	Back, DryRun bool
	// ReplaceStore allows the CRD's jobs to replace those of a store that has been in use.
	ReplaceStore bool
	// Namespace is the server's, and Operator is NAMESPACE/NAME of Ascend Operator's Deployment.
	Namespace, Operator string
	BackupFile, CAFile  string
	// Timeout bounds each wait.
	Timeout    time.Duration
	Controller Controller
}

// TakeOverFunc returns the status with which the controller continues a job of Ascend Operator.
type TakeOverFunc func(job *v1.AscendJob, pods []*corev1.Pod, now time.Time) v1.AscendJobStatus

// Controller predicts what the controller will do with a job of Ascend Operator.
type Controller struct {
	TakeOver TakeOverFunc
	// LosesRunningPods reports whether the clean-up of a finished job would delete running pods.
	LosesRunningPods func(job *v1.AscendJob, pods []*corev1.Pod, now time.Time) bool
}

type migration struct {
	Options
	kube.Clients
	out io.Writer

	// These fields are read once, when the command begins.
	record state.Record
	crd    kube.CRDState
	// switched is set if requests for jobs no longer reach the CRD.
	switched bool
}

type step struct {
	description string
	run         func(context.Context) error
}

// Run does what is left of a migration, and prints its progress to out.
func Run(ctx context.Context, clients kube.Clients, options Options, out io.Writer) error {
	m := &migration{Options: options, Clients: clients, out: out}
	if err := m.readState(ctx); err != nil {
		return err
	}
	plan := m.planForward
	if m.Back {
		plan = m.planBack
	}
	steps, err := plan(ctx)
	if err != nil {
		return err
	}
	for i, step := range steps {
		m.printf("[%d/%d] %s", i+1, len(steps), step.description)
		if m.DryRun {
			continue
		}
		if err := step.run(ctx); err != nil {
			return fmt.Errorf("%w\nRunning pods are not affected. Run the same command again to go on", err)
		}
	}
	switch {
	case m.DryRun:
		m.printf("This was a dry run: nothing was changed.")
	case m.Back:
		m.printf("Done: the CRD serves the jobs. Uninstall %s.", names.Server)
	default:
		m.printf("Done: %s serves the jobs. Leave the CRD where it is, "+
			"and do not apply Ascend Operator's manifest again.", names.Server)
	}
	return nil
}

// readState finds out how far an earlier run has come.
func (m *migration) readState(ctx context.Context) (err error) {
	m.record, err = state.ReadRecord(ctx, m.configMaps())
	if err != nil {
		return err
	}
	if err := m.record.CheckNotMoving(); err != nil {
		return err
	}
	m.crd, err = kube.ReadCRD(ctx, m.Dynamic)
	switch {
	case err != nil:
		return err
	case !m.crd.Exists && m.Back:
		return fmt.Errorf("the CRD %s does not exist; apply it, "+
			"without Ascend Operator's Deployment or with 0 replicas", names.CRD)
	case !m.crd.Exists:
		return fmt.Errorf("the CRD %s does not exist, so there is nothing to migrate from", names.CRD)
	}
	pointsToServer, err := m.apiServicePointsToServer(ctx)
	m.switched = pointsToServer || !m.crd.Served
	return err
}

func (m *migration) configMaps() coreclient.ConfigMapInterface {
	return m.Kube.CoreV1().ConfigMaps(m.Namespace)
}

func (m *migration) printf(format string, args ...any) {
	// A migration must not stop halfway because its terminal has gone.
	_, _ = fmt.Fprintf(m.out, format+"\n", args...)
}

// waitFor polls until check passes. After the timeout, it returns the last error of check.
func (m *migration) waitFor(ctx context.Context, what string, check func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, pollInterval, m.Timeout, true, func(ctx context.Context) (bool, error) {
		err := check(ctx)
		if ctx.Err() == nil {
			last = err
		}
		return err == nil, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", what, cmp.Or(last, err))
	}
	return nil
}

func (m *migration) updateRecord(ctx context.Context, change func(*state.Record)) error {
	return state.UpdateRecord(ctx, m.configMaps(), func(record *state.Record) error {
		change(record)
		return nil
	})
}

func (m *migration) setStage(stage state.Migration) func(context.Context) error {
	return func(ctx context.Context) error {
		return m.updateRecord(ctx, func(record *state.Record) {
			record.Migration = stage
			record.Imported = ""
		})
	}
}

func (m *migration) currentJobs(ctx context.Context) (*backup.Backup, []*v1.AscendJob, error) {
	contents, err := listJobs(ctx, m.Clients)
	if err != nil {
		return nil, nil, err
	}
	jobs, err := contents.Decode()
	return contents, jobs, err
}

// checkBackupFile finds out, before anything is changed, whether the file may be overwritten.
func (m *migration) checkBackupFile() error {
	if _, err := backup.ReadFile(m.BackupFile); err != nil && !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%q is in the way; give another --backup: %w", m.BackupFile, err)
	}
	return nil
}
