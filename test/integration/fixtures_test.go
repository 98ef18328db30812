package integration

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// Each directory in testdata/stores has a store as a release wrote it, and its jobs as that release served them.
// The name of the store's file tells the back end.
const (
	embeddedFile = "server-data.tar.gz"
	externalFile = "keys.json"
	clusterFile  = "envelopes.json"
	jobsFile     = "jobs.json"
	// recordFile is the data of the ConfigMap that identifies the store.
	recordFile = "record.json"
)

// withoutController keeps the jobs as they are stored. The controller would restart a job that has lost its pods.
var withoutController = []string{"--simulate", "none", "--server-arg", "--enable-controller=false"}

func TestStoresOfEveryReleaseOpen(t *testing.T) {
	harness.SkipOnCluster(t, harness.ChoosesBackEnd)
	t.Parallel()
	for file, open := range map[string]func(t *testing.T, release string){
		embeddedFile: openEmbedded,
		externalFile: openExternal,
		clusterFile:  openEnvelopes,
	} {
		stores, err := filepath.Glob(filepath.Join("testdata", "stores", "*", file))
		require.NoError(t, err)
		require.NotEmpty(t, stores, file)
		for _, store := range stores {
			release := filepath.Dir(store)
			t.Run(filepath.Base(release), func(t *testing.T) { open(t, release) })
		}
	}
}

func openEmbedded(t *testing.T, release string) {
	dir := t.TempDir()
	unpackStore(t, release, dir)
	assertHasJobsOf(t, release, harness.StartIn(t, dir, "--simulate", "none"))
}

func openExternal(t *testing.T, release string) {
	etcd := harness.StartEtcd(t, 1)
	for key, value := range readFixture[map[string]string](t, release, externalFile) {
		_, err := etcd.Put(t.Context(), key, value)
		require.NoError(t, err)
	}
	cluster := harness.Start(t, append(harness.ServerArgs(etcd.Flags...), withoutController...)...)
	cluster.WhileServerIsAway(t, func() { putRecord(t, release, cluster) })()
	assertServesWhole(t, release, cluster)
}

func openEnvelopes(t *testing.T, release string) {
	cluster := harness.Start(t, append([]string{harness.OnCluster}, withoutController...)...)
	envelopes := cluster.EnvelopeClient()
	cluster.WhileServerIsAway(t, func() {
		cluster.LoseStore(t)
		for _, envelope := range readFixture[[]unstructured.Unstructured](t, release, clusterFile) {
			envelope.SetResourceVersion("")
			_, err := envelopes.Create(t.Context(), &envelope, metav1.CreateOptions{})
			require.NoError(t, err)
		}
		putRecord(t, release, cluster)
		_, err := envelopes.Get(t.Context(), tombstoneName, metav1.GetOptions{})
		require.NoError(t, err)
	})()
	assertServesWhole(t, release, cluster)
	harness.Eventually(t, func(ct *assert.CollectT) {
		_, err := envelopes.Get(t.Context(), tombstoneName, metav1.GetOptions{})
		assert.True(ct, apierrors.IsNotFound(err), "the tombstone is swept: %v", err)
	})
}

// putRecord makes the guard refuse the store, unless the server reads the identity that the release wrote.
func putRecord(t *testing.T, release string, cluster *harness.Cluster) {
	configMaps := cluster.Kube.CoreV1().ConfigMaps(names.DefaultNamespace)
	record := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: state.RecordName}}
	record.Data = readFixture[map[string]string](t, release, recordFile)
	require.NotEmpty(t, record.Data["id"])
	_, err := configMaps.Update(t.Context(), record, metav1.UpdateOptions{})
	require.NoError(t, err)
}

// assertServesWhole compares every field but the resourceVersion, in a list and in a get.
func assertServesWhole(t *testing.T, release string, cluster *harness.Cluster) {
	want := readFixture[v1.AscendJobList](t, release, jobsFile).Items
	require.NotEmpty(t, want)
	asJSON := func(job v1.AscendJob) string {
		text, err := json.Marshal(job)
		require.NoError(t, err)
		return string(text)
	}
	jobs := cluster.Ascend.MindxdlV1().AscendJobs
	list, err := jobs("").List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Len(t, list.Items, len(want))
	for i, was := range want {
		job, err := jobs(was.Namespace).Get(t.Context(), was.Name, metav1.GetOptions{})
		require.NoError(t, err)
		for _, served := range []v1.AscendJob{*job, list.Items[i]} {
			served.TypeMeta = was.TypeMeta
			served.ResourceVersion = was.ResourceVersion
			assert.JSONEq(t, asJSON(was), asJSON(served))
		}
	}
}

func readFixture[T any](t *testing.T, release, file string) (content T) {
	text, err := os.ReadFile(filepath.Join(release, file))
	require.NoError(t, err)
	strict := json.NewDecoder(bytes.NewReader(text))
	strict.DisallowUnknownFields()
	require.NoError(t, strict.Decode(&content))
	return content
}

func unpackStore(t *testing.T, release, into string) {
	harness.Run(exec.Command("tar", "-xzf", filepath.Join(release, embeddedFile), "-C", into), "").Succeeded(t)
}

func assertHasJobsOf(t *testing.T, release string, cluster *harness.Cluster) {
	want := readFixture[v1.AscendJobList](t, release, jobsFile)
	require.NotEmpty(t, want.Items)
	for _, was := range want.Items {
		job, err := cluster.Ascend.MindxdlV1().AscendJobs(was.Namespace).Get(t.Context(), was.Name, metav1.GetOptions{})
		require.NoError(t, err)
		assert.Equal(t, was.Spec, job.Spec)
		job.ResourceVersion = was.ResourceVersion
		job.ManagedFields = was.ManagedFields
		assert.Equal(t, was.ObjectMeta, job.ObjectMeta)
		assert.Equal(t, was.Status.State, job.Status.State)
		assert.Equal(t, was.Status.Restarts, job.Status.Restarts)
		if len(was.Status.Attempts) > 0 {
			assert.Equal(t, was.Status.Attempts, job.Status.Attempts)
		}
		if was.Status.CompletionTime != nil {
			assert.Equal(t, was.Status.Conditions, job.Status.Conditions)
		}
	}
}
