//go:build resilience

package resilience

import (
	"encoding/base64"
	"net/http"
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
	"k8s.io/client-go/rest"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// damagedJobs is a namespace with one running job for each kind of damage.
type damagedJobs struct {
	*harness.Namespace
	store   rawStore
	damages []Damage
	// records are the damaged ones, by the name of their job.
	records map[string]string
	pods    map[string]types.UID
}

func (s *damagedJobs) tool(t *testing.T, stdin string, args ...string) harness.Output {
	return harness.Run(s.Tool(t.Context(), append(args, s.store.flags()...)...), stdin)
}

func (s *damagedJobs) tableFile(job string) string {
	return filepath.Join(s.Dir, "ranktable", s.Name+"."+job, "hccl.json")
}

func (s *damagedJobs) awaitTableFile(t *testing.T, job string) {
	harness.Eventually(t, func(t *assert.CollectT) {
		table, _ := os.ReadFile(s.tableFile(job))
		assert.Contains(t, string(table), "completed")
	})
}

// awaitDeletionOf waits until a pod is being deleted, and then plays its kubelet.
func (s *damagedJobs) awaitDeletionOf(pod string) {
	s.AwaitPod(pod, func(t *assert.CollectT, pod *corev1.Pod) { assert.NotNil(t, pod.DeletionTimestamp) })
	s.DeletePod(pod)
}

func (s *damagedJobs) deleteInForeground(job string) {
	s.Kubectl("delete", "acjob", job, "--cascade=foreground", "--wait=false")
	s.awaitDeletionOf(job + "-master-0")
	s.Kubectl("wait", "--for=delete", "acjob/"+job, "--timeout=2m")
}

// askAsAgent returns the status code that the agent of a job's pod gets.
func (s *damagedJobs) askAsAgent(t *testing.T, job string) int {
	configMaps := s.Kube.CoreV1().ConfigMaps(names.DefaultNamespace)
	settings, err := configMaps.Get(t.Context(), "ranktable-agent", metav1.GetOptions{})
	require.NoError(t, err)
	ca, err := base64.StdEncoding.DecodeString(settings.Data[tablefile.EnvCA])
	require.NoError(t, err)
	token := s.Kubectl("create", "token", "default", "--audience", tablefile.Audience,
		"--bound-object-kind=Pod", "--bound-object-name", job+"-master-0")
	client, err := rest.HTTPClientFor(&rest.Config{
		BearerToken:     strings.TrimSpace(token),
		TLSClientConfig: rest.TLSClientConfig{CAData: ca, ServerName: tablefile.ServerName},
	})
	require.NoError(t, err)
	answer, err := client.Get("https://" + settings.Data[tablefile.EnvServers] + tablefile.Path)
	require.NoError(t, err)
	require.NoError(t, answer.Body.Close())
	return answer.StatusCode
}

func jobWithTableVolume(name string) *v1.AscendJob {
	return Job(Named(name), Size(0, 2), Pod(func(pod *corev1.PodSpec) {
		source := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/tables"}}
		pod.Volumes = []corev1.Volume{{Name: "ranktable", VolumeSource: source}}
	}))
}

func startDamagedJobs(t *testing.T) *damagedJobs {
	ns, store := startWithRawStore(t)
	s := &damagedJobs{Namespace: ns, store: store, damages: store.damages(), records: map[string]string{}}
	for _, damage := range s.damages {
		job := jobWithTableVolume(damage.Name)
		job.Finalizers = []string{"example.com/never-removed"}
		s.Admit(job)
	}
	s.RunPods(len(s.damages))
	s.pods = s.LivePods()
	for _, damage := range s.damages {
		s.AwaitReady(damage.Name, 1)
		s.awaitTableFile(t, damage.Name)
		s.records[damage.Name] = store.damage(t, damage)
	}
	return s
}

// assertUnharmed checks that the jobs are reported and untouched, and that another job runs beside them.
func (s *damagedJobs) assertUnharmed(t *testing.T) {
	harness.Eventually(t, func(ct *assert.CollectT) {
		list, err := s.Jobs.List(t.Context(), metav1.ListOptions{FieldSelector: "status.state=Unreadable"})
		require.NoError(ct, err)
		assert.Len(ct, list.Items, len(s.damages))
	})
	assert.Len(t, strings.Fields(s.Kubectl("get", "acjob", "-A", "-o", "name")), len(s.damages))

	s.Admit(jobWithTableVolume("healthy"))
	s.RunPod("healthy-master-0", Place(s.AwaitPod("healthy-master-0", nil), len(s.damages)))
	s.AwaitReady("healthy", 1)
	s.awaitTableFile(t, "healthy")
	s.deleteInForeground("healthy")

	// A 403 or a 202 would make an agent withdraw its table.
	assert.Equal(t, http.StatusServiceUnavailable, s.askAsAgent(t, "deep"))
	assert.Equal(t, http.StatusServiceUnavailable, s.askAsAgent(t, "garbage"))
	s.AwaitCollector(s.pods)
	assert.Equal(t, s.pods, s.LivePods())
	assert.Len(t, s.Services(t), len(s.damages))
	assert.Len(t, s.PodGroups(t), len(s.damages))
	for job, record := range s.records {
		assert.True(t, record == s.store.record(t, job), "the record of %s has changed", job)
		s.awaitTableFile(t, job)
	}
}

func TestAStoreWithUnreadableJobs(t *testing.T) {
	s := startDamagedJobs(t)
	t.Log("Jobs that are damaged under a running server are reported and left alone.")
	s.assertUnharmed(t)
	s.assertReported(t)
	s.assertUnchangeable(t)

	t.Log("So they are after a backup, a restore, accept-store and a restart.")
	s.backUpAndRestore(t)
	s.assertUnharmed(t)
	s.assertReported(t)

	t.Log("One command removes each.")
	s.removeAll(t)
}

func (s *damagedJobs) assertReported(t *testing.T) {
	table := s.Kubectl("get", "acjob", "-o", "wide")
	doctor := s.Plugin("doctor").Exits(1).Stdout.String()
	for _, damage := range s.damages {
		assert.Regexp(t, damage.Name+` +Unreadable .*`+damage.Cause, table)
		assert.Regexp(t, `error +unreadable-jobs .*`+s.Name+"/"+damage.Name+":.*"+damage.Cause, doctor)
		assert.Contains(t, doctor, "kubectl -n "+s.Name+" delete acjob "+damage.Name)
	}
	assert.Contains(t, s.Plugin("why", "deep").Exits(3).Stdout.String(), "max depth")
	assert.Contains(t, s.Plugin("why", "garbage").Exits(2).Stderr.String(), "can only be listed and deleted")
	s.AwaitTable("deep", "JobUnreadable")
	assert.EqualValues(t, len(s.damages), s.Server(t).Metric(t, `ascendjob_jobs{state="Unreadable"}`))
}

func (s *damagedJobs) assertUnchangeable(t *testing.T) {
	const running = `{"status":{"state":"Running","conditions":[{"type":"Running","status":"True"}]}}`
	for _, job := range []string{"deep", "garbage"} {
		for _, change := range []struct{ patch, subresource string }{
			{`{"metadata":{"labels":{"a":"b"}}}`, ""},
			{`{}`, ""},
			{running, "status"},
			{`{"spec":{"replicas":0}}`, "scale"},
		} {
			err := s.Ascend.MindxdlV1().RESTClient().Patch(types.MergePatchType).
				Namespace(s.Name).Resource("ascendjobs").Name(job).Suffix(change.subresource).
				Body([]byte(change.patch)).Do(t.Context()).Error()
			assert.ErrorContains(t, err, "can only be deleted", "%s %v", job, change)
		}
	}
	assert.Contains(t, s.Try("", "delete", "acjob", "garbage", "--cascade=orphan").Failed(t), "--cascade=background")

	s.Create(Job(Named("forger")))
	forged := []byte(strings.ReplaceAll(running, "Running", "Unreadable"))
	job, err := s.Jobs.Patch(t.Context(), "forger", types.MergePatchType, forged, metav1.PatchOptions{}, "status")
	require.NoError(t, err)
	assert.Equal(t, v1.JobCreated, job.Status.State)
	s.Kubectl("delete", "acjob", "forger", "--cascade=foreground")
}

func (s *damagedJobs) backUpAndRestore(t *testing.T) {
	saved := s.tool(t, "", "backup")
	backup := saved.Succeeded(t)
	// Another identity makes the server exit, refuse the store, and start again once that is accepted.
	backup = strings.Replace(backup, `"id":"`, `"id":"another-`, 1)
	restored := s.tool(t, backup, "restore", "--replace")
	assert.Contains(t, restored.Succeeded(t), "Restored "+strconv.Itoa(len(s.damages))+" jobs")
	s.AwaitUnavailable(t, "The store is foreign")
	accepted := s.tool(t, "", "accept-store").Succeeded(t)
	for job, record := range s.records {
		if isEnvelopeDamage(job) {
			// The backup has what could be unpacked, and the error. The restore puts that into a sound envelope.
			record = s.store.record(t, job)
			s.records[job] = record
		}
		assert.Contains(t, backup, base64.StdEncoding.EncodeToString([]byte(record)))
		assert.Contains(t, saved.Stderr, "Warning: "+s.Name+"/"+job+":")
		assert.Contains(t, restored.Stderr, "Warning: "+s.Name+"/"+job+":")
		assert.Contains(t, accepted, "left as it is: "+s.Name+"/"+job+"\n")
	}
	s.AwaitServing(t)
}

func (s *damagedJobs) removeAll(t *testing.T) {
	s.Kubectl("delete", "acjob", "deep", "--cascade=orphan")
	assert.Empty(t, s.AwaitPod("deep-master-0", nil).OwnerReferences)
	s.deleteInForeground("cut-short")
	s.Kubectl("delete", "acjob", "year-10000", "garbage")
	s.awaitDeletionOf("year-10000-master-0")
	assert.Equal(t, s.pods["deep-master-0"], s.LivePods()["deep-master-0"])

	// The namespace controller deletes the rest as a collection.
	require.NoError(t, s.Jobs.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	harness.Eventually(t, func(ct *assert.CollectT) {
		list, err := s.Jobs.List(t.Context(), metav1.ListOptions{})
		require.NoError(ct, err)
		assert.Empty(ct, list.Items)
	})
}
