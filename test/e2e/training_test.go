//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// trainingImage has bash, Python, PyTorch and Ray.
const trainingImage = "ascendjob.local/training:dev"

// TestTraining runs real frameworks. Each namespace has the PodTemplate "default". Importing PyTorch keeps the cores
// busy, so the subtests would gain nothing from running side by side.
func TestTraining(t *testing.T) {
	cluster := startTrainingCluster(t)
	for _, c := range []struct {
		name string
		test func(*testing.T, *harness.Namespace)
	}{
		{"PyTorch resumes after a kill or a hang", pytorchResumes},
		{"PyTorch runs its example", pytorchExampleRuns},
		{"The leader ends the job", leaderEndsTheJob},
		{"Ray runs its example", rayExampleRuns},
		{"Ray restarts in place and fails with its driver", rayDriverFails},
		{"the tutorial", followTutorial},
		{"workdir arrives unchanged", workdirArrives},
		{"Python runs jobs with the wheel", pythonRunsJobs},
		{"run starts a program of several files as one group", runFormsOneGroup},
		{"run fails when the program crashes", runFailsWithTheProgram},
		{"run follows the logs across restarts", runFollowsRestarts},
	} {
		t.Run(c.name, func(t *testing.T) {
			ns := cluster.NewNamespace(t)
			createDefaultTemplate(ns)
			c.test(t, ns)
		})
	}
}

// TestClusterForExec is the cluster of `hack/e2e.sh --exec`. It runs until that script ends its namespaces.
func TestClusterForExec(t *testing.T) {
	ready := os.Getenv("E2E_READY")
	require.NotEmpty(t, ready, "only `hack/e2e.sh --exec` runs this")
	ns := startTrainingCluster(t).Namespace(t, metav1.NamespaceDefault)
	createDefaultTemplate(ns)
	createCheckpointClaim(t, ns)
	require.False(t, t.Failed())
	require.NoError(t, os.WriteFile(ready, nil, 0o600))
	select {}
}

// startTrainingCluster starts a cluster that has the server and the training image.
func startTrainingCluster(t *testing.T) *harness.Cluster {
	cluster := startCluster(t)
	importImages(t, released("images", names.Server+".oci.tar"), released("images", "ranktable-agent.oci.tar"),
		os.Getenv("E2E_TRAINING_IMAGE"))
	playPrerequisites(cluster.Namespace(t, metav1.NamespaceSystem))
	prepareNamespace(t, cluster, names.DefaultNamespace).Helm("install", release, chart, "--wait")
	awaitServer(t, cluster)
	return cluster
}

func createDefaultTemplate(ns *harness.Namespace) {
	ns.Apply(fmt.Sprintf(`{
		"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "default"},
		"template": {"spec": {"containers": [{"name": "ascend", "image": %q}]}}}`, trainingImage))
}

// createCheckpointClaim creates the PersistentVolumeClaim that the tutorial expects.
func createCheckpointClaim(t *testing.T, ns *harness.Namespace) {
	volume := "checkpoints-" + ns.Name
	ns.Apply(fmt.Sprintf(`{"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": %q},
		"spec": {"accessModes": ["ReadWriteMany"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": %q}}}`,
		volume, sharedDirectory(t)))
	ns.Apply(fmt.Sprintf(`{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "checkpoints"},
		"spec": {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}, "volumeName": %q}}`,
		volume))
}

// exampleJob returns an example in the training image, with a directory in place of its claim, and testdata as /code.
func exampleJob(t *testing.T, file, checkpoints string, more ...Option) *v1.AscendJob {
	job := &v1.AscendJob{}
	require.NoError(t, yaml.UnmarshalStrict([]byte(read(t, released("artifacts", "examples"), file)), job))
	local := Pod(func(pod *corev1.PodSpec) {
		pod.Containers[0].Image = trainingImage
		claim := slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
		pod.Volumes[claim].VolumeSource = corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: checkpoints}}
	})
	code := hostPath(harness.Path("test", "e2e", "testdata"), "/code", true)
	for _, option := range append([]Option{local, code}, more...) {
		option(job)
	}
	return job
}
