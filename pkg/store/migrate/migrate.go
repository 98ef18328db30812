// Package migrate moves jobs from Ascend Operator's CRD to our store and back, while their pods
// run. It is not for use outside this module.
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

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	storage "github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

const pollInterval = 200 * time.Millisecond

// NoOperator is the value of Options.Operator where there is none to stop.
const NoOperator = "none"

// Options is what an administrator says of a migration.
type Options struct {
	Back, DryRun bool
	// ReplaceStore allows the CRD's jobs to replace those of a store that has been in use.
	ReplaceStore bool
	// Namespace is the server's, and Operator is NAMESPACE/NAME of Ascend Operator's Deployment.
	Namespace, Operator string
	BackupFile, CAFile  string
	// Patience bounds each wait.
	Patience   time.Duration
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

	// As they were when the command began.
	record state.Record
	crd    kube.CRDState
	// switched is whether requests for jobs do not reach the CRD.
	switched bool
}

type step struct {
	what string
	do   func(context.Context) error
}

// Run does what is left of a migration, and tells of it on out.
func Run(ctx context.Context, clients kube.Clients, options Options, out io.Writer) error {
	m := &migration{Options: options, Clients: clients, out: out}
	if err := m.survey(ctx); err != nil {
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
		m.sayf("[%d/%d] %s", i+1, len(steps), step.what)
		if m.DryRun {
			continue
		}
		if err := step.do(ctx); err != nil {
			return fmt.Errorf("%w\nRunning pods are not affected. Run the same command again to go on", err)
		}
	}
	switch {
	case m.DryRun:
		m.sayf("This was a dry run: nothing was changed.")
	case m.Back:
		m.sayf("Done: the CRD serves the jobs. Uninstall %s.", names.Server)
	default:
		m.sayf("Done: %s serves the jobs. Leave the CRD where it is, and do not apply Ascend Operator's manifest again.", names.Server)
	}
	return nil
}

func (m *migration) survey(ctx context.Context) (err error) {
	if m.record, err = state.ReadRecord(ctx, m.Kube.CoreV1().ConfigMaps(m.Namespace)); err != nil {
		return err
	}
	if m.crd, err = kube.ReadCRD(ctx, m.Dynamic); err != nil {
		return err
	} else if !m.crd.Exists && m.Back {
		return fmt.Errorf("the CRD %s does not exist; apply it, without Ascend Operator's Deployment or with 0 replicas", names.CRD)
	} else if !m.crd.Exists {
		return fmt.Errorf("the CRD %s does not exist, so there is nothing to migrate from", names.CRD)
	}
	ours, err := m.apiServiceIsOurs(ctx)
	m.switched = ours || !m.crd.Served
	return err
}

func (m *migration) sayf(format string, args ...any) {
	_, _ = fmt.Fprintf(m.out, format+"\n", args...) // A migration must not stop halfway because its terminal has gone.
}

// await polls until check passes. If it never does, the error is its last.
func (m *migration) await(ctx context.Context, what string, check func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, pollInterval, m.Patience, true, func(ctx context.Context) (bool, error) {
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

func (m *migration) changeRecord(ctx context.Context, change func(*state.Record)) error {
	return state.ChangeRecord(ctx, m.Kube.CoreV1().ConfigMaps(m.Namespace), func(record *state.Record) error {
		change(record)
		return nil
	})
}

func (m *migration) conclude(end state.Migration) func(context.Context) error {
	return func(ctx context.Context) error {
		return m.changeRecord(ctx, func(record *state.Record) { record.Migration, record.Imported = end, "" })
	}
}

func (m *migration) currentJobs(ctx context.Context) (*storage.Backup, []*v1.AscendJob, error) {
	backup, err := listJobs(ctx, m.Clients)
	if err != nil {
		return nil, nil, err
	}
	jobs, err := backup.Decode()
	return backup, jobs, err
}

func (m *migration) readBackup() (*storage.Backup, error) {
	file, err := os.Open(m.BackupFile)
	if err != nil {
		return nil, err
	}
	backup, err := storage.ReadBackup(file)
	return backup, errors.Join(err, file.Close())
}

// checkBackupFile finds out, before anything is changed, whether the file may be written over.
func (m *migration) checkBackupFile() error {
	if _, err := m.readBackup(); err != nil && !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%q is in the way; give another --backup: %w", m.BackupFile, err)
	}
	return nil
}
