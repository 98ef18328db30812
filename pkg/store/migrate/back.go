package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	storage "github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

func (m *migration) planBack(ctx context.Context) ([]step, error) {
	if err := m.checkOperator(ctx); err != nil {
		return nil, err
	}
	_, err := m.Kube.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, freezeName, metav1.GetOptions{})
	frozen := err == nil
	if kube.IgnoreStale(err) != nil {
		return nil, err
	}
	revert, startOperator := step{"Record that the jobs are the CRD's", m.conclude(state.Reverted)}, step{"Start Ascend Operator", m.startOperator}
	handBack := []step{{"Serve the CRD again", m.serveCRD(true)}, {"Give the APIService back to the CRD", m.releaseAPIService}, {"Unfreeze writes", m.thaw}}
	returning := slices.Concat([]step{
		{"Wait for the server to stop serving", m.awaitRefusal},
		{"Take the jobs' pods out of the garbage collector's reach", m.withSavedJobs(m.disown)},
	}, handBack, []step{
		{"Write the jobs to the CRD", m.withSavedJobs(m.writeToCRD)},
		{"Give the pods back to their jobs", m.reown},
		revert, startOperator,
	})

	switch stage := m.record.Migration; {
	case stage == state.Reverting:
		return returning, m.withSavedJobs(func(context.Context, saved) error { return nil })(ctx)
	case !m.switched || stage == state.Reverted || stage == state.Switching && frozen:
		// Nothing has been written anywhere but to the CRD, so the server need not even run.
		return slices.Concat([]step{revert}, handBack, []step{startOperator}), nil
	}
	saving := []step{
		{"Stop Ascend Operator", m.stopOperator},
		{"Note that the server's jobs are the current ones", m.conclude("")},
		{"Freeze writes to jobs", m.freeze},
		{fmt.Sprintf("Save the jobs to %q, which is needed until the end, and tell the server to stop", m.BackupFile), m.save},
	}
	_, jobs, err := m.currentJobs(ctx)
	if err != nil {
		return nil, fmt.Errorf("the server must be serving, since it alone has the current jobs: %w", err)
	}
	m.reportBack(ctx, jobs)
	return slices.Concat(saving, returning), m.checkBackupFile()
}

// saved is the server's jobs as of the freeze.
type saved struct {
	*storage.Backup
	jobs []*v1.AscendJob
}

// living leaves out the jobs that are being deleted.
func (s saved) living() sets.Set[types.UID] {
	living := sets.New[types.UID]()
	for _, job := range s.jobs {
		if job.DeletionTimestamp == nil {
			living.Insert(job.UID)
		}
	}
	return living
}

func (m *migration) save(ctx context.Context) error {
	freeze, err := m.Kube.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, freezeName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	backup, jobs, err := m.currentJobs(ctx)
	if err != nil {
		return err
	}
	backup.Taken = freeze.CreationTimestamp.UTC() // By the cluster's clock, to compare with its jobs'.
	if err := storage.WriteFile(m.BackupFile, backup.Write); err != nil {
		return err
	}
	m.record.Imported = digest(jobs)
	return m.changeRecord(ctx, func(record *state.Record) {
		record.Migration, record.Imported, record.Refusal = state.Reverting, m.record.Imported, ""
	})
}

func (m *migration) withSavedJobs(do func(context.Context, saved) error) func(context.Context) error {
	return func(ctx context.Context) error {
		backup, err := m.readBackup()
		if err != nil {
			return fmt.Errorf("the jobs that were saved when this migration began are needed; name their file with --backup: %w", err)
		}
		jobs, err := backup.Decode()
		if err != nil {
			return err
		} else if digest(jobs) != m.record.Imported {
			return fmt.Errorf("%q is not the file that was saved when this migration began; name that with --backup", m.BackupFile)
		}
		return do(ctx, saved{backup, jobs})
	}
}

// awaitRefusal waits for a server that has started afresh, and so has no controller running.
func (m *migration) awaitRefusal(ctx context.Context) error {
	return m.await(ctx, "the server to stop", func(ctx context.Context) error {
		record, err := state.ReadRecord(ctx, m.Kube.CoreV1().ConfigMaps(m.Namespace))
		if err == nil && record.Refusal == "" {
			err = errors.New("it has not said that it has")
		}
		return err
	})
}
