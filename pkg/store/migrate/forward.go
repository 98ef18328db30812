package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/backup"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

func (m *migration) planForward(ctx context.Context) ([]step, error) {
	if err := errors.Join(m.checkNPUOperator(ctx), m.checkOperator(ctx)); err != nil {
		return nil, err
	}
	if _, err := m.desiredAPIService(ctx); err != nil {
		return nil, err
	}
	stopOperator := step{"Stop Ascend Operator", m.stopOperator}
	unserve := step{"Stop serving the CRD, which sends its watchers to the new server", m.unserveCRD}
	freeze := step{"Freeze writes to jobs", m.freeze}
	copying := []step{
		{fmt.Sprintf("Back the jobs up to %q", m.BackupFile), m.backUp},
		{"Have the server copy the jobs, with their UIDs", m.importJobs},
	}
	switching := []step{
		{"Point the APIService at the server", m.claimAPIService},
		unserve,
		{"Recreate the APIService, so that the cluster fetches the server's OpenAPI", m.recreateAPIService},
		{"Unfreeze writes", m.unfreeze},
		{"Start the server's controller", m.setStage("")},
	}

	inUse := m.record.ID != "" && m.record.Migration == ""
	switch {
	case m.record.Migration == state.Reverting:
		return nil, errors.New("a migration back to the CRD is unfinished; run it again with --back first")
	case m.switched && inUse:
		// The migration is done, but something may have put the CRD or the operator back since.
		return []step{stopOperator, unserve, {"Unfreeze writes", m.unfreeze}}, nil
	case m.switched && m.record.Migration == state.Switching:
		return slices.Concat([]step{stopOperator}, switching), nil
	case m.switched:
		return nil, fmt.Errorf("the CRD's jobs cannot be read, and the server has not copied them. "+
			"If they are the current ones, serve the CRD's version and delete the APIService %s; "+
			"if not, restore the server's store", names.APIService)
	case inUse && !m.ReplaceStore:
		return nil, fmt.Errorf("the server's store has been in use, and the CRD's jobs would replace its own. "+
			"Run `%s backup`, and then give --replace-store", names.Server)
	}
	_, jobs, err := m.currentJobs(ctx)
	if err == nil {
		err = m.reportForward(ctx, jobs)
	}
	if err != nil && !m.DryRun {
		err = errors.Join(err, m.unfreeze(ctx)) // An earlier run may have frozen the jobs that must now be corrected.
	}
	return slices.Concat([]step{stopOperator, freeze}, copying, switching), errors.Join(err, m.checkBackupFile())
}

func (m *migration) backUp(ctx context.Context) error {
	contents, _, err := m.currentJobs(ctx)
	if err != nil {
		return err
	}
	return backup.WriteFile(m.BackupFile, contents.Write)
}

// importJobs asks until the server has the jobs exactly as the CRD does.
func (m *migration) importJobs(ctx context.Context) error {
	what := "the server in the namespace " + m.Namespace + ", whose log may say more"
	return m.waitFor(ctx, what, func(ctx context.Context) error {
		record, err := state.ReadRecord(ctx, m.configMaps())
		if err != nil {
			return err
		}
		if record.Migration == state.Switching {
			if _, jobs, err := m.currentJobs(ctx); err != nil || digest(jobs) == record.Imported {
				return err
			}
		}
		if record.Migration != state.Importing {
			err := m.updateRecord(ctx, func(record *state.Record) { record.Migration = state.Importing })
			if err != nil {
				return err
			}
		}
		return errors.New("it has not copied the jobs")
	})
}
