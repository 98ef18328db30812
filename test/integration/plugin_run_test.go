package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/wait"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

const exitInterrupted = 130

func plugin(n *harness.Namespace, line string) *harness.Plugin {
	return n.Plugin(strings.Fields(line)...)
}

// createExitingTemplate creates a PodTemplate whose simulated pods exit at once.
func createExitingTemplate(n *harness.Namespace, name string, code int) {
	n.Apply(fmt.Sprintf(`{"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": %q}, "template": {
		"metadata": {"annotations": {%q: "%d"}}, "spec": {"containers": [{"name": "main", "image": "train:1"}]}}}`,
		name, simulator.AnnotationExitCode, code))
}

func codeDirectory(t *testing.T) string {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "train.py"), []byte("print(1)\n"), 0o600))
	return dir
}

func TestRunExitsAsTheJobDoes(t *testing.T) {
	n := simulated(t)
	createExitingTemplate(n, "default", 0)
	createExitingTemplate(n, "crash", 2)
	good := plugin(n, "run good --npus 2 --npus-per-pod 1 -o json -- train")
	bad := plugin(n, "run bad --template crash --max-restarts 1 -- train")

	assert.Equal(t, v1.JobSucceeded, harness.Result[v1.AscendJob](good.Exits(exitYes)).Status.State)
	assert.Contains(t, good.Stderr.String(), "2 NPUs in 2 pods")
	said := bad.Exits(2).Stderr.String()
	assert.Contains(t, said, "bad restarts after attempt 0: pod bad-master-0 failed on node-")
	assert.Contains(t, said, "bad has failed, and the first pod to fail was bad-master-0")
	assert.NotContains(t, said, "error:", "the code is the job's")
	assert.Empty(t, bad.Stdout.String())
	plugin(n, "attach bad").Exits(2)
}

func TestRunWorksWithTheRoleEditAlone(t *testing.T) {
	n := simulated(t)
	createExitingTemplate(n, "default", 0)
	n.Kubectl("create", "rolebinding", "ada", "--clusterrole=edit", "--user=ada")
	harness.Eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, "yes\n", n.Try("", "auth", "can-i", "get", "podtemplates", "--as=ada").Stdout)
	})
	run := n.Plugin("run", "j", "--as=ada", "--npus=2", "--workdir", codeDirectory(t), "--", "train").Exits(exitYes)
	assert.Contains(t, run.Stderr.String(), "you may not list nodes, so this assumes nodes with 8 huawei.com/Ascend910")
}

func TestRunPrintsAManifestThatCanBeApplied(t *testing.T) {
	n := manual(t)
	createExitingTemplate(n, "default", 0)
	for _, mode := range []string{"--dry-run", "--dry-run=client", "--dry-run=server"} {
		manifest := plugin(n, "run j --npus 16 "+mode+" -o yaml -- train").Exits(exitYes).Stdout.String()
		for _, clutter := range []string{"status", "null", "terminationMessage", "schedulerName", "uid"} {
			assert.NotContains(t, manifest, clutter)
		}
		output := n.Try(manifest, "apply", "--dry-run=server", "-f", "-")
		assert.Contains(t, output.Stdout, "created")
		assert.Empty(t, output.Stderr)
	}
	withCode := n.Plugin("run", "j", "--workdir", codeDirectory(t), "--dry-run", "--", "train").Exits(exitYes)
	assert.Contains(t, withCode.Stderr.String(), "a dry run stores no code")
	assert.Empty(t, n.Kubectl("get", "acjob,secrets", "-o", "name"))
}

func TestRunFromAJobKeepsItsCodeAndArguments(t *testing.T) {
	n := manual(t)
	first := harness.Result[v1.AscendJob](n.Plugin("run", "first", "--image=train:1", "--workdir", codeDirectory(t),
		"--env=A=$(B),c", "--detach", "-o", "json", "--", "train", "$$", "--npus", "").Exits(exitYes))
	assert.False(t, layout.WantsSuspension(&first))
	assert.Equal(t, v1.JobCreated, first.Status.State)
	plugin(n, "suspend first").Exits(exitYes)

	second := harness.Result[v1.AscendJob](
		plugin(n, "run second --from acjob/first --npus 16 --image train:2 -d -o json").Exits(exitYes))
	assert.False(t, layout.WantsSuspension(&second))
	assert.Equal(t, first.Spec.Workdir, second.Spec.Workdir)
	worker := second.Spec.ReplicaSpecs["Worker"].Template.Spec.Containers[0]
	assert.Equal(t, "train:2", worker.Image)
	assert.Equal(t, []string{"train", "$$$$", "--npus", ""}, worker.Command)
	assert.Contains(t, worker.Env, corev1.EnvVar{Name: "A", Value: "$$(B),c"})
	assert.Contains(t, n.Kubectl("get", "secrets", "-o", "jsonpath={..ownerReferences[*].uid}"), string(second.UID))
}

func TestRunNamesBadInputAndLeavesNothing(t *testing.T) {
	n := manual(t)
	n.Create(fixture.Job(fixture.Named("taken")))
	code, linked := codeDirectory(t), t.TempDir()
	require.NoError(t, os.Symlink(code, filepath.Join(linked, "out")))
	for args, words := range map[string]string{
		"j -- train":                          "there is no image",
		"j --image= -- train":                 "--image is empty",
		"j --image x":                         "there is no command",
		"j --image x train":                   "its command after --",
		"j --image x train --lr 1":            "put -- before the command",
		"--image x -- train":                  "give the job's name",
		"j --image x --npus 12 -- train":      "1, 2, 4 or a multiple of 8; the nearest is 8 or 16",
		"j --image x --npus -1 -- train":      "a whole number from 0",
		"j --image x --env A -- train":        "NAME=VALUE",
		"j --image x --launcher mpi -- train": "torchrun, ray or none",
		"j --template none -- train":          `"none" not found in the namespace`,
		"j --from none":                       `"none" not found in the namespace`,
		"j --image x --as stranger -- train":  "is forbidden",

		"j --image x --workdir " + code + "/none -- train":      "it does not exist",
		"j --image x --as stranger --workdir " + code + " -- t": "no permission to create, patch ascendjobs",
		"j --image x --workdir " + linked + " -- train":         `"out"`,
		"taken --image x --workdir " + code + " -- train":       "already exists",
		strings.Repeat("j", 60) + " --image x -- train":         "at most 54",
		strings.Repeat("j", 60) + " --image x --dry-run -- run": "at most 54",
	} {
		run := plugin(n, "run "+args).Exits(exitError)
		assert.Regexp(t, `^error: .*\n$`, run.Stderr.String(), args)
		assert.Contains(t, run.Stderr.String(), words)
		assert.Empty(t, run.Stdout.String())
	}
	assert.Equal(t, "taken", n.Kubectl("get", "acjob,secrets", "-o", "jsonpath={.items[*].metadata.name}"))
}

func TestRunThatIsInterruptedWhileItStoresTheCodeLeavesNothing(t *testing.T) {
	n := manual(t)
	n.Kubectl("create", "quota", "none", "--hard=secrets=0")
	harness.Eventually(t, func(t *assert.CollectT) {
		assert.Contains(t, n.Try("", "create", "secret", "generic", "x", "--dry-run=server").Stderr, "exceeded quota")
	})
	args := []string{"run", "j", "--image=x", "--workdir", codeDirectory(t), "--", "train"}
	assert.Contains(t, n.Plugin(args...).Exits(exitError).Stderr.String(), "quota")
	assert.Empty(t, n.Kubectl("get", "acjob", "-o", "name"))

	webhook := n.Hang(registrationv1.Create, "secrets")
	before := webhook.Requests()
	run := n.Plugin(args...)
	require.NoError(t, webhook.AwaitRequests(t.Context(), before+1))
	assert.Contains(t, run.Interrupt().Exits(exitInterrupted).Stderr.String(), "j was not submitted")
	assert.Empty(t, n.Kubectl("get", "acjob,secrets", "-o", "name"))
}

func TestRunFollowsAJobAcrossARestart(t *testing.T) {
	n := manual(t)
	kubelet := startKubelet(t, n)
	run := plugin(n, "run j --image x --npus 4 --npus-per-pod 2 --max-restarts 1 -- train")
	run.Stderr.Await(t, "j waits in the queue")
	detached := plugin(n, "attach j")
	detached.Stderr.Await(t, "j waits in the queue")
	assert.Contains(t, detached.Interrupt().Exits(exitInterrupted).Stderr.String(), "kubectl acjob attach j -n "+n.Name)

	ctx := t.Context()
	job, err := n.Jobs.Get(ctx, "j", metav1.GetOptions{})
	require.NoError(t, err)
	var want []string
	for attempt := range 2 {
		n.SetPhase(job, scheduling.PodGroupInqueue)
		for i, pod := range []string{"j-master-0", "j-worker-0"} {
			n.AwaitPod(pod, func(t *assert.CollectT, pod *corev1.Pod) {
				assert.Equal(t, fmt.Sprint(attempt), pod.Labels["version"])
			})
			// These logs never end by themselves.
			kubelet.write(pod, fmt.Sprintf("attempt %d\n", attempt))
			kubelet.run(pod, i)
			want = append(want, fmt.Sprintf("[%s] attempt %d", pod, attempt))
			run.Stdout.Await(t, want[len(want)-1])
		}
		n.Exit("j-worker-0", 7)
		harness.Eventually(t, func(t *assert.CollectT) {
			master, err := n.Pods.Get(ctx, "j-master-0", metav1.GetOptions{})
			assert.True(t, err == nil && master.DeletionTimestamp != nil)
		})
		n.DeletePod("j-master-0")
	}
	assert.Equal(t, strings.Join(want, "\n")+"\n", run.Exits(7).Stdout.String())
	assert.Contains(t, run.Stderr.String(), "j restarts after attempt 0: pod j-worker-0 failed")
	assert.Contains(t, run.Stderr.String(), "Last lines of j-worker-0, container ascend:\n  attempt 1\n")
}

func TestWaitTakesSeveralJobs(t *testing.T) {
	n := manual(t)
	for _, name := range []string{"a", "b", "c"} {
		n.Admit(fixture.Job(fixture.Named(name), fixture.Without("Worker"), fixture.Label("sweep", "lr")))
	}
	n.Create(fixture.Job(fixture.Named("other")))
	all, two := plugin(n, "wait -l sweep=lr -o json"), plugin(n, "wait acjob/a b")
	all.Stderr.Await(t, "waiting for 3 of 3 jobs")
	two.Stderr.Await(t, "waiting for 2 of 2 jobs")
	plugin(n, "wait a b --timeout 50ms").Exits(exitUndecided)
	for _, args := range []string{"wait a nobody", "wait -l sweep=none", "wait a -l sweep=lr", "wait"} {
		plugin(n, args).Exits(exitError)
	}

	n.AwaitPods(3)
	n.Kubectl("delete", "acjob", "c")
	all.Stderr.Await(t, "waiting for 2 of 3 jobs; 1 failed")
	n.Exit("a-master-0", 0)
	n.Exit("b-master-0", 0)
	assert.Equal(t, 2, strings.Count(two.Exits(exitYes).Stdout.String(), ": Succeeded"))
	items := harness.Result[wait.Summaries](all.Exits(exitNo)).Items
	require.Len(t, items, 3)
	assert.Equal(t, v1.JobSucceeded, items[0].State)
	assert.Equal(t, "the job was deleted", items[2].Message)
}
