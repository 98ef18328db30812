package backup_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/backup"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/storetest"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func damagedRecord(t *testing.T, damage fixture.Damage) string {
	job := fixture.Job(fixture.Named(damage.Name))
	job.Namespace = "n"
	job.UID = uuid.NewUUID()
	record, err := json.Marshal(job)
	require.NoError(t, err)
	return damage.Apply(string(record))
}

func recordOf(t *testing.T, backend store.Interface, name string) string {
	_, entries, err := backend.ReadAll(t.Context())
	require.NoError(t, err)
	i := slices.IndexFunc(entries, func(entry store.Entry) bool { return entry.Key == "n/"+name })
	require.GreaterOrEqual(t, i, 0, name)
	return string(entries[i].Data)
}

func TestUnreadableRecordsAreCopiedUnchanged(t *testing.T) {
	backend := &storetest.Memory{}
	require.NoError(t, backup.Restore(t.Context(), backend, storetest.Backup(2, 0), false))
	records := map[string]string{}
	for _, damage := range fixture.Damages {
		records[damage.Name] = damagedRecord(t, damage)
		entry := store.Entry{Key: "n/" + damage.Name, Data: []byte(records[damage.Name])}
		require.NoError(t, backend.Write(t.Context(), []store.Entry{entry}, nil))
	}
	var file bytes.Buffer
	summary, err := backup.Dump(t.Context(), backend, &file)
	require.NoError(t, err)
	assert.Len(t, summary.Unreadable, len(records))
	_, err = backup.Read(bytes.NewReader(file.Bytes()[:file.Len()-10]))
	assert.ErrorContains(t, err, "cut short")
	saved, err := backup.Read(&file)
	require.NoError(t, err)

	require.NoError(t, backup.Restore(t.Context(), backend, storetest.Backup(0, 0), true))
	require.NoError(t, backup.Restore(t.Context(), backend, saved, false))
	jobs, err := saved.DecodeLenient()
	require.NoError(t, err)
	require.NoError(t, backup.Rewrite(t.Context(), backend, store.NewIdentity(), jobs))
	_, strictErr := saved.Decode()
	for name, record := range records {
		assert.Equal(t, record, recordOf(t, backend, name), name)
		assert.ErrorContains(t, strictErr, "n/"+name+":")
	}
	assert.Contains(t, recordOf(t, backend, "j0001"), `"uid":"u1"`)

	t.Log("An earlier release wrote such a job like any other, if it was JSON.")
	saved = storetest.Backup(1, 0)
	for _, damage := range fixture.Damages {
		if record := records[damage.Name]; json.Valid([]byte(record)) && !damage.LosesUID {
			saved.Jobs = append(saved.Jobs, []byte(record))
		}
	}
	saved, err = backup.Read(strings.NewReader(fileOf(t, saved)))
	require.NoError(t, err)
	require.NoError(t, backup.Restore(t.Context(), backend, saved, true))
	assert.Equal(t, records["year-10000"], recordOf(t, backend, "year-10000"))
	assert.Equal(t, records["deep"], recordOf(t, backend, "deep"))
}
