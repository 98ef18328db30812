package integration

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// delivered is what a ConfigMap or a directory holds.
type delivered struct {
	table   string
	version int64
}

const noVersion = -1

func newDelivered(table, version string) delivered {
	number, err := strconv.ParseInt(version, 10, 64)
	if err != nil {
		number = noVersion
	}
	return delivered{table, number}
}

const usersOwnStart = "{\n  \"status\": \"initializing\"\n}\n"

func makeTableConfigMap(t *testing.T, ns *harness.Namespace, name string) {
	_, err := ns.Kube.CoreV1().ConfigMaps(ns.Name).Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "rings-config-" + name},
		Data:       map[string]string{"hccl.json": usersOwnStart, "note": "kept"},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
}

func inConfigMap(t require.TestingT, ns *harness.Namespace, name string) delivered {
	configMaps := ns.Kube.CoreV1().ConfigMaps(ns.Name)
	configMap, err := configMaps.Get(context.Background(), "rings-config-"+name, metav1.GetOptions{})
	require.NoError(t, err)
	require.Contains(t, configMap.Data, "note")
	return newDelivered(configMap.Data["hccl.json"], configMap.Data["version"])
}

func directoryOf(ns *harness.Namespace, name string) string {
	return filepath.Join(ns.Dir, "ranktable", ns.Name+"."+name)
}

// inDirectory reads the version first, which is written second, so the table is never older than it.
func inDirectory(ns *harness.Namespace, name string) delivered {
	version, _ := os.ReadFile(filepath.Join(directoryOf(ns, name), "version"))
	table, _ := os.ReadFile(filepath.Join(directoryOf(ns, name), "hccl.json"))
	return newDelivered(string(table), string(version))
}

func withTableVolume(pod *corev1.PodSpec) {
	source := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/tables"}}
	pod.Volumes = []corev1.Volume{{Name: "ranktable", VolumeSource: source}}
}

// awaitBaseDelivery waits until both places hold a table with the version 0, on which TaskD restarts no worker.
func awaitBaseDelivery(t *testing.T, ns *harness.Namespace, table string) [2]delivered {
	t.Helper()
	want := [2]delivered{{table, 0}, {table, 0}}
	harness.Eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, want, [2]delivered{inConfigMap(t, ns, "j"), inDirectory(ns, "j")})
	})
	return want
}

// awaitDelivery waits until both places hold a table, each with a version above the one before.
func awaitDelivery(t *testing.T, ns *harness.Namespace, table string, before [2]delivered) (now [2]delivered) {
	t.Helper()
	harness.Eventually(t, func(t *assert.CollectT) {
		now = [2]delivered{inConfigMap(t, ns, "j"), inDirectory(ns, "j")}
		for i := range now {
			assert.Equal(t, table, now[i].table)
			assert.Greater(t, now[i].version, before[i].version)
		}
	})
	return now
}

func awaitDeliveryError(ns *harness.Namespace, words string) {
	ns.AwaitJob("j", func(t *assert.CollectT, status v1.AscendJobStatus) {
		require.NotNil(t, status.RankTable)
		assert.Contains(t, status.RankTable.DeliveryError, words)
	})
}

func TestDeliveryFollowsTheTable(t *testing.T) {
	ns := manual(t)
	makeTableConfigMap(t, ns, "j")
	ns.Admit(Job(Pod(withTableVolume)))
	harness.Eventually(t, func(t *assert.CollectT) { assert.DirExists(t, directoryOf(ns, "j")) })
	assert.Equal(t, [2]delivered{{usersOwnStart, noVersion}, {"", noVersion}},
		[2]delivered{inConfigMap(t, ns, "j"), inDirectory(ns, "j")})

	ns.RunPods(3)
	last := awaitBaseDelivery(t, ns, string(ns.AwaitTable("j", "").HCCL.Raw))
	ns.DeletePod("j-worker-0")
	awaitBaseDelivery(t, ns, ranktable.Initializing)
	ns.RunPod("j-worker-0", Place(ns.AwaitPod("j-worker-0", nil), 9))
	table := string(ns.AwaitTable("j", "").HCCL.Raw)
	last = awaitDelivery(t, ns, table, last)

	ns.DeletePod("j-worker-1")
	awaitBaseDelivery(t, ns, ranktable.Initializing)
	ns.RunPod("j-worker-1", Place(ns.AwaitPod("j-worker-1", nil), 10))
	table = string(ns.AwaitTable("j", "").HCCL.Raw)
	last = awaitDelivery(t, ns, table, last)

	require.NoError(t, os.Remove(filepath.Join(directoryOf(ns, "j"), "hccl.json")))
	ns.Kubectl("delete", "configmap", "rings-config-j")
	makeTableConfigMap(t, ns, "j")
	awaitDelivery(t, ns, table, [2]delivered{{version: noVersion}, last[1]})

	ns.Kubectl("delete", "acjob", "j")
	harness.Eventually(t, func(t *assert.CollectT) { assert.NoDirExists(t, directoryOf(ns, "j")) })

	// The ConfigMap is the user's and stays, but the next job must not find the last one's table in it.
	ns.Create(Job())
	harness.Eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, ranktable.Initializing, inConfigMap(t, ns, "j").table)
	})
}

func TestTableTooLargeForItsConfigMap(t *testing.T) {
	ns := manual(t)
	makeTableConfigMap(t, ns, "j")
	setNote := func(size int) {
		patch := `{"data":{"note":"` + strings.Repeat("x", size) + `"}}`
		configMaps := ns.Kube.CoreV1().ConfigMaps(ns.Name)
		_, err := configMaps.Patch(t.Context(), "rings-config-j", types.MergePatchType,
			[]byte(patch), metav1.PatchOptions{})
		require.NoError(t, err)
	}
	ns.Admit(Job())
	setNote(1<<20 - 100)
	ns.RunPods(3)
	table := ns.AwaitTable("j", "").HCCL.Raw
	awaitDeliveryError(ns, "has room for 90; have it delivered by spec.rankTable")
	harness.Eventually(t, func(t *assert.CollectT) {
		assert.Contains(t, ns.Try("", "events").Stdout, "RankTableNotDelivered")
	})

	setNote(1<<20 - len(table) - len("1800000000"))
	ns.AwaitReady("j", 3)
	assert.Equal(t, string(table), inConfigMap(t, ns, "j").table, "it fits to the byte")
}

func TestNoLinkLeadsAWriteElsewhere(t *testing.T) {
	ns := manual(t)
	outside := t.TempDir()
	require.NoError(t, os.Symlink(outside, directoryOf(ns, "j")))
	ns.Admit(Job(Pod(withTableVolume)))
	ns.RunPods(3)
	ns.AwaitTable("j", "")
	awaitDeliveryError(ns, "such as a symbolic link")
	entries, err := os.ReadDir(outside)
	require.NoError(t, err)
	assert.Empty(t, entries)

	require.NoError(t, os.Remove(directoryOf(ns, "j")))
	ns.AwaitReady("j", 3)
	assert.Contains(t, inDirectory(ns, "j").table, "completed")
}

func TestOldestOfOneNameIsDeliveredTo(t *testing.T) {
	ns := simulated(t)
	makeTableConfigMap(t, ns, "j")
	ns.Create(Job(Pod(withTableVolume)))
	first := awaitBaseDelivery(t, ns, string(ns.AwaitTable("j", "").HCCL.Raw))

	makeDeployment(t, ns, "j", 1)
	var younger *v1.RankTable
	harness.Eventually(t, func(t *assert.CollectT) {
		younger = ns.AwaitTable("deployment:j", "")
		assert.Contains(t, younger.Status.DeliveryError, "the ConfigMap rings-config-j belongs to the older AscendJob")
		assert.Contains(t, younger.Status.DeliveryError, ns.Name+".j belongs to the older AscendJob")
	})
	assert.Equal(t, first, [2]delivered{inConfigMap(t, ns, "j"), inDirectory(ns, "j")})

	ns.Kubectl("delete", "acjob", "j")
	awaitBaseDelivery(t, ns, string(younger.HCCL.Raw))
}
