package etcd

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func damagedRecord(t *testing.T, damage fixture.Damage) string {
	job := fixture.Job(fixture.Named(damage.Name))
	job.Namespace, job.UID = "n", uuid.NewUUID()
	record, err := json.Marshal(job)
	require.NoError(t, err)
	return damage.Apply(string(record))
}

func (s *Store) recordOf(t *testing.T, name string) string {
	answer, err := s.client.Get(t.Context(), s.jobsPrefix()+"n/"+name)
	require.NoError(t, err)
	require.Len(t, answer.Kvs, 1, name)
	return string(answer.Kvs[0].Value)
}

func TestUnreadableRecordsAreCopiedUnchanged(t *testing.T) {
	store, _ := openStore(t)
	require.NoError(t, store.Restore(t.Context(), backupOf(2, 0), false))
	records := map[string]string{}
	for _, damage := range fixture.Damages {
		records[damage.Name] = damagedRecord(t, damage)
		_, err := store.client.Put(t.Context(), store.jobsPrefix()+"n/"+damage.Name, records[damage.Name])
		require.NoError(t, err)
	}
	var file bytes.Buffer
	summary, err := store.Dump(t.Context(), &file)
	require.NoError(t, err)
	assert.Len(t, summary.Unreadable, len(records))
	_, err = ReadBackup(bytes.NewReader(file.Bytes()[:file.Len()-10]))
	assert.ErrorContains(t, err, "cut short")
	backup, err := ReadBackup(&file)
	require.NoError(t, err)

	require.NoError(t, store.Restore(t.Context(), backupOf(0, 0), true))
	require.NoError(t, store.Restore(t.Context(), backup, false))
	jobs, err := backup.Salvage()
	require.NoError(t, err)
	require.NoError(t, store.Rewrite(t.Context(), NewIdentity(), jobs))
	_, strictErr := backup.Decode()
	for name, record := range records {
		assert.Equal(t, record, store.recordOf(t, name), name)
		assert.ErrorContains(t, strictErr, "n/"+name+":")
	}
	assert.Contains(t, store.recordOf(t, "j0001"), `"uid":"u1"`)

	t.Log("An earlier release wrote such a job like any other, if it was JSON.")
	backup = backupOf(1, 0)
	for _, damage := range fixture.Damages {
		if record := records[damage.Name]; json.Valid([]byte(record)) && !damage.LosesUID {
			backup.Jobs = append(backup.Jobs, []byte(record))
		}
	}
	backup, err = ReadBackup(strings.NewReader(fileOf(t, backup)))
	require.NoError(t, err)
	require.NoError(t, store.Restore(t.Context(), backup, true))
	assert.Equal(t, records["year-10000"], store.recordOf(t, "year-10000"))
	assert.Equal(t, records["deep"], store.recordOf(t, "deep"))

	t.Log("An encrypted record is not taken for a damaged one.")
	_, err = store.client.Put(t.Context(), store.jobsPrefix()+"n/secret", "k8s:enc:aesgcm:v1:key:")
	require.NoError(t, err)
	_, err = store.Dump(t.Context(), &file)
	assert.ErrorContains(t, err, "encrypted at rest")
}
