//go:build resilience

package resilience

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// backupTest is a namespace, and the administrator who backs up and restores its sandbox.
type backupTest struct {
	*harness.Namespace
	t *testing.T
}

func (s backupTest) tool(stdin string, args ...string) string {
	s.t.Helper()
	return harness.Run(s.Tool(s.t.Context(), args...), stdin).Succeeded(s.t)
}

func (s backupTest) patch(name, patch string) {
	s.t.Helper()
	_, err := s.Jobs.Patch(s.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	require.NoError(s.t, err)
}

func (s backupTest) record() state.Record {
	record, err := state.ReadRecord(s.t.Context(), s.Kube.CoreV1().ConfigMaps(names.DefaultNamespace))
	require.NoError(s.t, err)
	return record
}

func (s backupTest) loseStoreAndRestore(backup string) {
	s.t.Helper()
	s.WhileServerIsAway(s.t, func() { s.LoseStore(s.t) })
	s.AwaitUnavailable(s.t, "The store is empty")
	s.tool(backup, "restore")
}

func (s backupTest) awaitAttempt(name string, attempt, pods int32) {
	s.t.Helper()
	s.AwaitJob(name, func(t *assert.CollectT, status v1.AscendJobStatus) {
		assert.Equal(t, v1.JobRunning, status.State)
		assert.Equal(t, attempt, status.Attempt)
		assert.Equal(t, pods, status.ReadyPods)
	})
}

func (s backupTest) restartGang(name string, attempt, pods int32) {
	s.t.Helper()
	s.DeletePod(name + "-worker-0")
	s.awaitAttempt(name, attempt, pods)
}

// podGroupUIDs tells a PodGroup from one that has replaced it.
func (s backupTest) podGroupUIDs() (uids []types.UID) {
	for _, group := range s.PodGroups(s.t) {
		uids = append(uids, group.UID)
	}
	return uids
}

// assertPodsLive first waits until the controller has synced every job, and the garbage collector has asked for it.
func (s backupTest) assertPodsLive(pods map[string]types.UID) {
	s.t.Helper()
	s.AwaitServing(s.t)
	jobs, err := s.Jobs.List(s.t.Context(), metav1.ListOptions{})
	require.NoError(s.t, err)
	for _, job := range jobs.Items {
		otherPolicy := ""
		if job.Spec.SuccessPolicy == "" {
			otherPolicy = "AllWorkers"
		}
		s.patch(job.Name, `{"spec":{"successPolicy":"`+otherPolicy+`"}}`)
		s.AwaitJob(job.Name, func(t *assert.CollectT, status v1.AscendJobStatus) {
			assert.Greater(t, status.ObservedGeneration, job.Generation)
			assert.Equal(t, v1.JobRunning, status.State)
		})
	}
	s.AwaitCollector(pods)
	require.Equal(s.t, pods, s.LivePods())
}

// denyRecordWrites makes kube-apiserver fail every update of the record, until allow is called.
func (s backupTest) denyRecordWrites() (allow func()) {
	webhooks := s.Kube.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	_, err := webhooks.Create(s.t.Context(), &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: s.Name},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name: "down.example.com",
			ClientConfig: registrationv1.WebhookClientConfig{
				Service: &registrationv1.ServiceReference{Namespace: s.Name, Name: "absent"},
			},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Update},
				Rule: registrationv1.Rule{
					APIGroups:   []string{""},
					APIVersions: []string{"v1"},
					Resources:   []string{"configmaps"},
				},
			}},
			NamespaceSelector: &metav1.LabelSelector{
				MatchLabels: map[string]string{corev1.LabelMetadataName: names.DefaultNamespace},
			},
			SideEffects:             ptr.To(registrationv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}, metav1.CreateOptions{})
	require.NoError(s.t, err)
	harness.Eventually(s.t, func(t *assert.CollectT) {
		_, err := s.Kube.CoreV1().ConfigMaps(names.DefaultNamespace).Patch(s.t.Context(), state.RecordName,
			types.MergePatchType, []byte(`{"data":{"a":"b"}}`), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		assert.ErrorContains(t, err, "down.example.com")
	})
	return func() { require.NoError(s.t, webhooks.Delete(s.t.Context(), s.Name, metav1.DeleteOptions{})) }
}

func TestOlderStoreCostsNoPod(t *testing.T) {
	t.Parallel()
	s := backupTest{harness.Start(t).NewNamespace(t), t}
	policy := Policy(v1.FailurePolicy{})
	s.Create(Job(Named("gang"), policy))
	s.Create(Job(Named("bystander"), Deadline(7200)))
	s.awaitAttempt("gang", 0, 3)
	s.awaitAttempt("bystander", 0, 3)

	t.Log("A backup from before two gang restarts is restored under the running server.")
	backup := s.tool("", "backup")
	s.restartGang("gang", 1, 3)
	s.restartGang("gang", 2, 3)
	pods := s.LivePods()
	s.tool(backup, "restore", "--replace")
	s.AwaitUnavailable(t, "The store is stale")
	require.Equal(t, pods, s.LivePods())
	output := s.tool("", "accept-store")
	assert.Contains(t, output, "Has restarted since, and goes on in attempt 2: "+s.Name+"/gang")
	assert.NotContains(t, output, "bystander")
	s.assertPodsLive(pods)

	t.Log("After a backup, one job gets a later deadline, one is resumed and one is scaled. Then the store is lost.")
	s.Create(Job(Named("deadline")))
	s.Create(Job(Named("resumed"), Suspended(true)))
	s.Create(Job(Named("scaled"), Size(1, 2)))
	s.awaitAttempt("deadline", 0, 3)
	s.awaitAttempt("scaled", 0, 2)
	s.AwaitState("resumed", v1.JobSuspended)
	s.patch("deadline", `{"spec":{"runPolicy":{"activeDeadlineSeconds":4321}}}`)
	backup = s.tool("", "backup")
	sequence := s.record().Sequence
	s.patch("deadline", `{"spec":{"runPolicy":{"activeDeadlineSeconds":9000}}}`)
	require.Greater(t, s.record().Sequence, sequence, "the backup is stale by the time that the edit is answered")
	s.patch("resumed", `{"spec":{"runPolicy":{"suspend":false}}}`)
	s.Kubectl("scale", "acjob/scaled", "--replicas=3")
	s.awaitAttempt("resumed", 0, 3)
	s.awaitAttempt("scaled", 1, 4)
	pods = s.LivePods()
	groups := s.podGroupUIDs()
	// In place of a wait for the old deadline, the backup's jobs have started long ago.
	started := s.AwaitState("deadline", v1.JobRunning).Status.StartTime.UTC()
	startTime := func(at time.Time) string { return `"startTime":"` + at.Format(time.RFC3339) }
	backup = strings.ReplaceAll(backup, startTime(started), startTime(started.Add(-5000*time.Second)))
	s.loseStoreAndRestore(backup)
	s.AwaitUnavailable(t, "The store is stale")
	output = s.tool("", "accept-store", "--dry-run")
	assert.Contains(t, output, "Loses its activeDeadlineSeconds of 4321: "+s.Name+"/deadline")
	assert.Contains(t, output, "Has been resumed since, and stays so: "+s.Name+"/resumed")
	assert.Contains(t, output, "Keeps the 3 Workers that it has, in place of 1: "+s.Name+"/scaled")
	assert.NotContains(t, output, "bystander")
	assert.NotContains(t, output, "Will ")
	s.tool("", "accept-store", "--orphan-pods")
	s.assertPodsLive(pods)
	assert.Equal(t, groups, s.podGroupUIDs())
	assert.Equal(t, ptr.To[int64](7200), s.AwaitState("bystander", v1.JobRunning).Spec.RunPolicy.ActiveDeadlineSeconds)

	t.Log("While no checkpoint can be written, a gang restarts all the same, and a new job says what it waits for.")
	allow := s.denyRecordWrites()
	sequence = s.record().Sequence
	s.restartGang("gang", 3, 3)
	allow()
	harness.Eventually(t, func(t *assert.CollectT) {
		assert.Greater(t, s.record().Sequence, sequence, "it is retried")
	})
	allow = s.denyRecordWrites()
	s.Create(Job(Named("new")))
	s.AwaitWaitingFor("new", "cannot record the state of its store in the ConfigMap "+state.RecordName)
	allow()
	s.awaitAttempt("new", 0, 3)

	t.Log("A backup is taken for current, because the store was lost before the checkpoint of a restart.")
	allow = s.denyRecordWrites()
	backup = s.tool("", "backup")
	s.restartGang("gang", 4, 3)
	pods = s.LivePods()
	s.WhileServerIsAway(t, func() {
		s.LoseStore(t)
		allow()
	})
	s.AwaitUnavailable(t, "The store is empty")
	s.tool(backup, "restore")
	s.assertPodsLive(pods)
	s.awaitAttempt("gang", 4, 3)
}
