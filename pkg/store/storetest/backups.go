package storetest

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/backup"
)

// Backup returns a backup of jobs in the namespace n. Each job has an annotation of about padding bytes.
func Backup(jobs, padding int) *backup.Backup {
	const job = `{"kind":"AscendJob","apiVersion":"mindxdl.gitee.com/v1",` +
		`"metadata":{"name":"j%04d","namespace":"n","uid":"u%[1]d","annotations":{"a":"训练%s"}}}`
	result := &backup.Backup{Store: store.Identity{Format: store.Format, ID: "a", Sequence: 7}}
	for i := range jobs {
		result.Jobs = append(result.Jobs, fmt.Appendf(nil, job, i, strings.Repeat("x", padding)))
	}
	return result
}

// AssertHolds checks that a backup file has the identity and the jobs of want.
func AssertHolds(t *testing.T, want *backup.Backup, file []byte) {
	t.Helper()
	got, err := backup.Read(bytes.NewReader(file))
	require.NoError(t, err)
	wantJobs, _ := want.Decode()
	gotJobs, _ := got.Decode()
	assert.Equal(t, want.Store, got.Store)
	assert.Equal(t, wantJobs, gotJobs)
}
