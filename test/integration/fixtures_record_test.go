package integration

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

var recordStores = flag.String("record-stores", "",
	"Have TestRecordStores write testdata/stores/external-NAME and cluster-NAME, for this NAME.")

const tombstoneName = "default.deleted"

// TestRecordStores has the real server write the fixtures that TestStoresOfEveryReleaseOpen reads.
func TestRecordStores(t *testing.T) {
	if *recordStores == "" {
		t.Skip("It needs -record-stores=NAME, and is run only when a store's format changes.")
	}
	t.Run("external", func(t *testing.T) {
		etcd := harness.StartEtcd(t, 1)
		cluster := harness.Start(t, append(harness.ServerArgs(etcd.Flags...), "--simulate", "none")...)
		createJobsInEachState(cluster.Namespace(t, "default"))
		recordStore(t, cluster, "external", externalFile, func() any {
			all, err := etcd.Get(t.Context(), "", clientv3.WithPrefix())
			require.NoError(t, err)
			keys := map[string]string{}
			for _, pair := range all.Kvs {
				keys[string(pair.Key)] = string(pair.Value)
			}
			return keys
		})
	})
	t.Run("cluster", func(t *testing.T) {
		ns := harness.Start(t, harness.OnCluster, "--simulate", "none").Namespace(t, "default")
		storeJobWithHashedName(t, ns)
		createJobsInEachState(ns)
		storeUnreadableJob(t, ns)
		tombstone := captureTombstone(t, ns)
		recordStore(t, ns.Cluster, "cluster", clusterFile, func() any {
			all, err := ns.EnvelopeClient().List(t.Context(), metav1.ListOptions{})
			require.NoError(t, err)
			return append(all.Items, *tombstone)
		})
	})
}

func createJobsInEachState(ns *harness.Namespace) {
	ns.Admit(Job(Named("failed"), Size(0, 2)))
	ns.Admit(Job(Named("running"), Size(1, 2), Label("team", "red"), Annotation("note", "训练")))
	ns.Admit(Job(Named("succeeded"), Size(0, 2)))
	ns.Create(Job(Named("suspended"), Suspended(true)))
	ns.RunPods(4)
	ns.Exit("failed-master-0", 1)
	ns.Exit("succeeded-master-0", 0)
	ns.AwaitState("failed", v1.JobFailed)
	ns.AwaitState("succeeded", v1.JobSucceeded)
	ns.AwaitState("suspended", v1.JobSuspended)
	ns.AwaitTable("running", "")
	ns.AwaitReady("running", 2)
}

// storeJobWithHashedName uses a restore, because the API refuses so long a name. Ascend Operator's CRD takes it.
func storeJobWithHashedName(t *testing.T, ns *harness.Namespace) {
	ns.Create(Job(Named("long"), Suspended(true)))
	ns.AwaitState("long", v1.JobSuspended)
	backup := harness.Run(ns.Tool(t.Context(), "backup"), "").Succeeded(t)
	backup = strings.Replace(backup, `"name":"long"`, `"name":"`+strings.Repeat("long-", 50)+`job"`, 1)
	ns.WhileServerIsAway(t, func() {
		harness.Run(ns.Tool(t.Context(), "restore", "--replace"), backup).Succeeded(t)
	})()
}

// storeUnreadableJob cuts the data of an envelope short.
func storeUnreadableJob(t *testing.T, ns *harness.Namespace) {
	ns.Create(Job(Named("unreadable"), Suspended(true)))
	ns.AwaitState("unreadable", v1.JobSuspended)
	envelope, err := ns.EnvelopeClient().Get(t.Context(), "default.unreadable", metav1.GetOptions{})
	require.NoError(t, err)
	data := envelope.Object["data"].(string)
	_, err = ns.EnvelopeClient().Patch(t.Context(), envelope.GetName(), types.MergePatchType,
		fmt.Appendf(nil, `{"data":%q}`, data[:len(data)/6*4]), metav1.PatchOptions{})
	require.NoError(t, err)
	ns.AwaitState("unreadable", v1.JobUnreadable)
}

// captureTombstone returns what a server leaves if it is killed halfway through a deletion.
func captureTombstone(t *testing.T, ns *harness.Namespace) *unstructured.Unstructured {
	ns.Create(Job(Named("deleted"), Suspended(true)))
	only := watching(metav1.ListOptions{FieldSelector: "metadata.name=" + tombstoneName})
	watcher, err := ns.EnvelopeClient().Watch(t.Context(), only)
	require.NoError(t, err)
	defer watcher.Stop()
	nextEvent(t, watcher, watch.Added)
	ns.Kubectl("delete", "acjob", "deleted")
	for {
		envelope := nextEvent(t, watcher, watch.Modified).Object.(*unstructured.Unstructured)
		if len(envelope.GetFinalizers()) == 0 {
			return envelope
		}
	}
}

// recordStore saves a store, its record and its jobs as they were at one moment.
func recordStore(t *testing.T, cluster *harness.Cluster, backEnd, file string, readStore func() any) {
	dir := filepath.Join("testdata", "stores", backEnd+"-"+*recordStores)
	require.NoError(t, os.Mkdir(dir, 0o755), "a fixture is never written again")
	list := func(ct *assert.CollectT) *v1.AscendJobList {
		jobs, err := cluster.Ascend.MindxdlV1().AscendJobs("").List(t.Context(), metav1.ListOptions{})
		require.NoError(ct, err)
		return jobs
	}
	var files map[string]any
	harness.Eventually(t, func(ct *assert.CollectT) {
		jobs := list(ct)
		// A checkpoint writes the store first, so a record that is read first is never ahead of it.
		configMaps := cluster.Kube.CoreV1().ConfigMaps(names.DefaultNamespace)
		record, err := configMaps.Get(t.Context(), state.RecordName, metav1.GetOptions{})
		require.NoError(ct, err)
		files = map[string]any{jobsFile: jobs, recordFile: record.Data, file: readStore()}
		assert.Equal(ct, jobs.Items, list(ct).Items)
	})
	for name, content := range files {
		text, err := json.MarshalIndent(content, "", " ")
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), append(text, '\n'), 0o644))
	}
}
