package stored_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

const key = "n/j"

func storedJob(t testing.TB, options ...fixture.Option) (*v1.AscendJob, string) {
	job := fixture.Job(options...)
	job.Namespace = "n"
	job.UID = "0f8fad5b-d9cb-469f-a165-70867728950e"
	job.CreationTimestamp = metav1.NewTime(time.Unix(1e9, 0))
	job.Finalizers = []string{"example.com/hold"}
	job.OwnerReferences = []metav1.OwnerReference{{Name: "owner"}}
	record, err := json.Marshal(job)
	require.NoError(t, err)
	return job, string(record)
}

func TestADamagedRecordIsReadAsAPlaceholder(t *testing.T) {
	job, record := storedJob(t)
	for _, damage := range fixture.Damages {
		t.Run(damage.Name, func(t *testing.T) {
			read, readable := stored.Read(key, []byte(damage.Apply(record)))
			require.False(t, readable)
			assert.True(t, stored.IsPlaceholder(read))
			assert.Contains(t, read.Status.WaitingFor, damage.Cause)
			require.Equal(t, damage.LosesUID, stored.UIDIsLost(read))

			want := metav1.ObjectMeta{Namespace: "n", Name: "j", UID: read.UID}
			if !damage.LosesUID {
				want.UID = job.UID
				want.Labels = job.Labels
				want.CreationTimestamp = job.CreationTimestamp
			}
			assert.Equal(t, want, read.ObjectMeta)
		})
	}
}

func TestAJobThatIsOnlyLargeOrOddIsReadable(t *testing.T) {
	_, plain := storedJob(t)
	_, withText := storedJob(t, fixture.Env("RATE", "1e-2000000000"))
	for name, record := range map[string]string{
		"deep":          fixture.NestedFields(9000)(plain),
		"text":          withText,
		"quantity":      strings.Replace(plain, `"limits":{`, `"limits":{"cpu":"1e1000",`, 1),
		"unknown field": strings.Replace(plain, `"spec":{`, `"spec":{"later":1,`, 1),
		"forged state":  strings.Replace(plain, `"status":{`, `"status":{"state":"Unreadable",`, 1),
	} {
		require.NotEqual(t, plain, record, name)
		job, readable := stored.Read(key, []byte(record))
		assert.True(t, readable, "%s: %s", name, job.Status.WaitingFor)
		assert.False(t, stored.IsPlaceholder(job), name)
	}
}

func TestARecordThatIsCutAnywhereNeverGivesAWrongUID(t *testing.T) {
	job, record := storedJob(t)
	endOfUID := strings.Index(record, string(job.UID)) + len(job.UID)
	for length := range len(record) {
		read, _ := stored.Read(key, []byte(record[:length]))
		require.Equal(t, length <= endOfUID, stored.UIDIsLost(read), record[:length])
		require.Equal(t, length > endOfUID, read.UID == job.UID, record[:length])
	}
}

func FuzzWhateverIsReadCanBeServed(f *testing.F) {
	_, record := storedJob(f)
	for _, damage := range fixture.Damages {
		f.Add(damage.Apply(record))
	}
	f.Add(strings.Replace(record, "2001-09-09T01:46:40Z", "0000-01-01T00:00:00+01:00", 1))
	f.Add(strings.Replace(record, `"pytorch"`, "1", 1))
	f.Fuzz(func(t *testing.T, record string) {
		job, _ := stored.Read(key, []byte(record))
		served, err := json.Marshal(job)
		require.NoError(t, err)
		again, readable := stored.Read(key, served)
		require.True(t, readable, again.Status.WaitingFor)
		assert.Equal(t, job.UID, again.UID)
	})
}

func BenchmarkRead(b *testing.B) {
	_, record := storedJob(b)
	for b.Loop() {
		stored.Read(key, []byte(record))
	}
}
