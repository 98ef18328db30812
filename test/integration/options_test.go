package integration

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func TestServerFlags(t *testing.T) {
	harness.SkipOnCluster(t, harness.ChoosesBackEnd)
	t.Parallel()
	etcd := harness.StartEtcd(t, 1)
	flags := append(etcd.Flags, "--lenient-validation", "--enable-gang-scheduling=false", "--keep-evidence=false")
	serverArgs := harness.ServerArgs(flags...)
	cluster := harness.Start(t, append(serverArgs, "--simulate", "none")...)

	t.Run("jobs are stored as JSON in an external etcd", func(t *testing.T) {
		ns := cluster.NewNamespace(t)
		ns.Create(Job())
		stored, err := etcd.Get(t.Context(), "/registry/mindxdl.gitee.com/mindxdl.gitee.com/ascendjobs/"+ns.Name+"/j")
		require.NoError(t, err)
		require.Len(t, stored.Kvs, 1)
		assert.Contains(t, string(stored.Kvs[0].Value), `"apiVersion":"mindxdl.gitee.com/v1"`)
		assert.NoDirExists(t, filepath.Join(cluster.Dir, "server-data"))
	})
	t.Run("without gang scheduling there is no gate", func(t *testing.T) {
		ns := cluster.NewNamespace(t)
		ns.Create(Job(Scheduler("volcano")))
		assert.Equal(t, corev1.DefaultSchedulerName, ns.AwaitPods(3)[0].Spec.SchedulerName)
		assert.Empty(t, ns.PodGroups(t))
	})
	t.Run("without evidence the plugin names the flag", func(t *testing.T) {
		ns := cluster.NewNamespace(t)
		ns.Create(Job())
		ns.RunPods(3)
		ns.Exit("j-worker-0", 1)
		awaitEvidenceEvent(t, ns, "--keep-evidence=false")
		assert.Contains(t, ns.Plugin("logs", "j", "--attempt=0").Exits(exitUndecided).Stderr.String(),
			"the server runs with --keep-evidence=false")
		assert.NotContains(t, ns.Kubectl("get", "configmaps", "-o", "name"), "evidence")
	})
	t.Run("lenient validation only warns of templates and counts", func(t *testing.T) {
		ns := cluster.NewNamespace(t)
		toVolcano := Pod(func(pod *corev1.PodSpec) { pod.SchedulerName = "volcano" })
		doubtful := Job(Size(1, 3), Accelerator("module"), toVolcano, unknownVolume)
		created := ns.Try(asYAML(t, doubtful), "create", "-f", "-")
		require.NoError(t, created.Err, created.Stderr)
		assert.Contains(t, created.Stderr, "1, 2, 4 or 8")
		assert.Contains(t, created.Stderr, `Not found: "data"`)
		ns.AwaitWaitingFor("j", `volumeMounts[0].name: Not found: "data"`)
		assert.Error(t, ns.Try(asYAML(t, Job(Named("two-masters"), Role("Master", 2, 8))), "create", "-f", "-").Err)
	})
}
