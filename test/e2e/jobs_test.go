//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// shell makes every pod run a script.
func shell(script string) Option {
	return Pod(func(pod *corev1.PodSpec) {
		pod.AutomountServiceAccountToken = ptr.To(false)
		pod.TerminationGracePeriodSeconds = ptr.To[int64](1)
		pod.Containers[0].Image = busybox
		pod.Containers[0].Command = []string{"/busybox", "sh", "-ec", script}
	})
}

func hostPath(host, inPod string, readOnly bool) Option {
	return Pod(func(pod *corev1.PodSpec) {
		name := fmt.Sprint("host-", len(pod.Volumes))
		source := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: host}}
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		mount := corev1.VolumeMount{Name: name, MountPath: inPod, ReadOnly: readOnly}
		pod.Containers[0].VolumeMounts = append(pod.Containers[0].VolumeMounts, mount)
	})
}

func read(t require.TestingT, directory, name string) string {
	content, err := os.ReadFile(filepath.Join(directory, name))
	require.NoError(t, err)
	return string(content)
}

// The Scheduler has no NPUs, and is on the host's network, where there is no cluster DNS.
func tableIsThereAtOnce(t *testing.T, ns *harness.Namespace) {
	out := sharedDirectory(t)
	hostNetwork := Pod(func(pod *corev1.PodSpec) { pod.HostNetwork = true }, "Master")
	copyTable := shell(`cat "$RANK_TABLE_FILE" >/out/$REPLICA_TYPE-$MS_NODE_RANK; sleep 3600`)
	ns.Create(Job(Role("Master", 1, 0), hostNetwork, Framework("mindspore", "Scheduler"),
		Delivered(v1.RankTableDelivery{}), copyTable, hostPath(out, "/out", false)))
	ns.AwaitReady("j", 3)
	table := string(ns.AwaitTable("j", "").HCCL.Raw)
	harness.Eventually(t, func(t *assert.CollectT) {
		for _, name := range []string{"Scheduler-0", "Worker-0", "Worker-1"} {
			assert.Equal(t, table, read(t, out, name))
		}
	})
}

func restrictedPod(t *testing.T, ns *harness.Namespace) {
	ns.Kubectl("label", "namespace", ns.Name, "pod-security.kubernetes.io/enforce=restricted")
	ns.Create(Job(Size(0, 1), Restricted(1234), Delivered(v1.RankTableDelivery{MountPath: "/table", Refresh: true}),
		shell(`grep -q completed /table/hccl.json; stat -c 'file: %F %a %u' /table/hccl.json /table/version`)))
	ns.AwaitState("j", v1.JobSucceeded) // This shows that the sidecar does not keep the pod alive.
	assert.Equal(t, 2, strings.Count(containerLog(ns, "j-master-0", "ascend"), "file: regular file 640 1234"))
}

func timeoutIsReported(t *testing.T, ns *harness.Namespace) {
	shortTimeout := Delivered(v1.RankTableDelivery{TimeoutSeconds: ptr.To[int32](3)})
	ns.Create(Job(Size(0, 1), shell("true"), PodAnnotation(annotationUnreported, "true"), shortTimeout))
	const awaited = "j-master-0: the device plugin on node has not annotated the pod"
	conditions := ns.AwaitState("j", v1.JobFailed).Status.Conditions
	assert.Contains(t, conditions[len(conditions)-1].Message,
		"container ranktable-agent exited with code 1: no rank table after 3s: it waits for "+awaited)
	assert.Contains(t, containerLog(ns, "j-master-0", "ranktable-agent"), "waiting for "+awaited)
}

func agentByHand(t *testing.T, ns *harness.Namespace) {
	ns.CopyAgentSettings()
	command := regexp.MustCompile(`command: \[[^]]*\]`)
	for _, kind := range []string{"deployment", "statefulset", "volcano-job"} {
		manifest := strings.NewReplacer(
			"example.com/train:1", busybox,
			"huawei.com/Ascend910: 8", "huawei.com/Ascend910: 1",
			"persistentVolumeClaim: {claimName: checkpoints}", "emptyDir: {}",
		).Replace(read(t, released("artifacts", "examples"), "agent-"+kind+".yaml"))
		ns.Apply(command.ReplaceAllLiteralString(manifest,
			`command: [/busybox, sh, -c, 'cat "$RANK_TABLE_FILE"; echo; sleep 3600']`))
		table := ns.AwaitTable(strings.Replace(kind, "volcano-job", "vcjob", 1)+":"+kind, "").HCCL.Raw
		harness.Eventually(t, func(t *assert.CollectT) {
			assert.Equal(t, 2, strings.Count(containerLog(ns, kind+"-*", "ascend"), string(table)))
		})
	}
}

func filesAreRefreshed(t *testing.T, ns *harness.Namespace) {
	out := sharedDirectory(t)
	ns.Create(Job(Size(2, 1), Delivered(v1.RankTableDelivery{Refresh: true}), hostPath(out, "/out", false),
		shell(`while :; do cat "$RANK_TABLE_FILE" >/out/$RANK.new; mv /out/$RANK.new /out/$RANK; sleep 0.2; done`)))
	awaitAllHold := func(other string) (table string) {
		harness.Eventually(t, func(t *assert.CollectT) {
			file, err := ns.HCCL("ascendjobs", "j")
			table = string(file)
			require.NoError(t, err)
			require.Contains(t, table, "completed")
			require.NotEqual(t, other, table)
			for _, rank := range []string{"0", "1", "2"} {
				assert.Equal(t, table, read(t, out, rank))
			}
		})
		return table
	}
	first := awaitAllHold("")
	survivor := ns.AwaitPod("j-worker-0", nil).UID
	ns.Kubectl("delete", "pod", "j-worker-1", "--wait=false")
	second := awaitAllHold(first)

	// The next server has another address and another certificate.
	ns.Cluster.Namespace(t, "ascendjob-system").Kubectl("delete", "pod", "ascendjob-apiserver-0")
	awaitServer(t, ns.Cluster)
	ns.Kubectl("delete", "pod", "j-master-0", "--wait=false")
	awaitAllHold(second)
	assert.Equal(t, survivor, ns.AwaitPod("j-worker-0", nil).UID)
}
