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
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/backup"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

func (m *migration) planBack(ctx context.Context) ([]step, error) {
	if err := m.checkOperator(ctx); err != nil {
		return nil, err
	}
	_, err := m.webhooks().Get(ctx, freezeName, metav1.GetOptions{})
	frozen := err == nil
	if kube.IgnoreStale(err) != nil {
		return nil, err
	}
	revert := step{"Record that the jobs are the CRD's", m.setStage(state.Reverted)}
	startOperator := step{"Start Ascend Operator", m.startOperator}
	handBack := []step{
		{"Serve the CRD again", m.serveCRD(true)},
		{"Give the APIService back to the CRD", m.releaseAPIService},
		{"Unfreeze writes", m.unfreeze},
	}
	returning := slices.Concat([]step{
		{"Wait for the server to stop serving", m.waitForServerToStop},
		{"Take the jobs' pods out of the garbage collector's reach", m.withSavedJobs(m.orphanDependents)},
	}, handBack, []step{
		{"Write the jobs to the CRD", m.withSavedJobs(m.writeToCRD)},
		{"Give the pods back to their jobs", m.adoptDependents},
		revert,
		startOperator,
	})

	stage := m.record.Migration
	switch {
	case stage == state.Reverting:
		_, err := m.readSavedJobs()
		return returning, err
	case !m.switched || stage == state.Reverted || stage == state.Switching && frozen:
		// Nothing has been written anywhere but to the CRD, so the server need not even run.
		return slices.Concat([]step{revert}, handBack, []step{startOperator}), nil
	}
	saveTo := fmt.Sprintf("Save the jobs to %q, which is needed until the end, and tell the server to stop",
		m.BackupFile)
	saving := []step{
		{"Stop Ascend Operator", m.stopOperator},
		{"Note that the server's jobs are the current ones", m.setStage("")},
		{"Freeze writes to jobs", m.freeze},
		{saveTo, m.save},
	}
	_, jobs, err := m.currentJobs(ctx)
	if err != nil {
		return nil, fmt.Errorf("the server must be serving, since it alone has the current jobs: %w", err)
	}
	m.reportBack(ctx, jobs)
	return slices.Concat(saving, returning), m.checkBackupFile()
}

// savedJobs is the server's jobs as of the freeze.
type savedJobs struct {
	*backup.Backup
	jobs []*v1.AscendJob
}

// liveUIDs leaves out the jobs that are being deleted.
func (s savedJobs) liveUIDs() sets.Set[types.UID] {
	uids := sets.New[types.UID]()
	for _, job := range s.jobs {
		if job.DeletionTimestamp == nil {
			uids.Insert(job.UID)
		}
	}
	return uids
}

func (m *migration) save(ctx context.Context) error {
	freeze, err := m.webhooks().Get(ctx, freezeName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	contents, jobs, err := m.currentJobs(ctx)
	if err != nil {
		return err
	}
	// This time is compared with the jobs' creation times, so it must come from the cluster's clock.
	contents.Taken = freeze.CreationTimestamp.UTC()
	if err := backup.WriteFile(m.BackupFile, contents.Write); err != nil {
		return err
	}
	m.record.Imported = digest(jobs)
	return m.updateRecord(ctx, func(record *state.Record) {
		record.Migration = state.Reverting
		record.Imported = m.record.Imported
		record.Unavailable = ""
	})
}

// withSavedJobs turns a function of the saved jobs into a step.
func (m *migration) withSavedJobs(run func(context.Context, savedJobs) error) func(context.Context) error {
	return func(ctx context.Context) error {
		saved, err := m.readSavedJobs()
		if err != nil {
			return err
		}
		return run(ctx, saved)
	}
}

func (m *migration) readSavedJobs() (savedJobs, error) {
	contents, err := backup.ReadFile(m.BackupFile)
	if err != nil {
		return savedJobs{}, fmt.Errorf("the jobs that were saved when this migration began are needed; "+
			"name their file with --backup: %w", err)
	}
	jobs, err := contents.Decode()
	if err != nil {
		return savedJobs{}, err
	}
	if digest(jobs) != m.record.Imported {
		return savedJobs{}, fmt.Errorf("%q is not the file that was saved when this migration began; "+
			"name that with --backup", m.BackupFile)
	}
	return savedJobs{Backup: contents, jobs: jobs}, nil
}

// waitForServerToStop waits for a server that has restarted and answers 503, and so runs no controller.
func (m *migration) waitForServerToStop(ctx context.Context) error {
	return m.waitFor(ctx, "the server to stop", func(ctx context.Context) error {
		record, err := state.ReadRecord(ctx, m.configMaps())
		if err == nil && record.Unavailable == "" {
			err = errors.New("it has not reported that it has stopped")
		}
		return err
	})
}
