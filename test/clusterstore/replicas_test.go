//go:build resilience

package clusterstore

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/generated/clientset/versioned"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// pair is two replicas. kube-apiserver asks the first, which is the sandbox's.
type pair struct {
	*harness.Cluster
	first, second *harness.Replica
}

func TestTwoReplicas(t *testing.T) {
	t.Parallel()
	p := &pair{Cluster: harness.Start(t, harness.OnCluster, "--nodes", "60")}
	p.first = p.Server(t)
	p.second = p.StartReplica(t, harness.OnCluster)
	t.Run("each lists at once what the other has written", p.listsAreConsistent)
	t.Run("no tenant reaches the envelopes", p.tenantsAreKeptOut)
	t.Run("a job of random text fits", p.largestJobFits)
	t.Run("a tombstone is no job, and is swept", p.tombstones)
	t.Run("jobs are read while writes fail", p.brokenWebhook)
	t.Run("the garbage collector cannot starve the server", p.concurrentGets)
	t.Run("either is killed while pods are created", p.kills)
}

func (p *pair) listsAreConsistent(t *testing.T) {
	ns := p.NewNamespace(t)
	replicas := []*harness.Replica{p.first, p.second}
	for i := range 20 {
		writer := replicas[i%2].MindxdlV1().AscendJobs(ns.Name)
		reader := replicas[1-i%2].MindxdlV1().AscendJobs(ns.Name)
		created, err := writer.Create(t.Context(), Job(Suspended(true)), metav1.CreateOptions{})
		require.NoError(t, err)
		list, err := reader.List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		require.Len(t, list.Items, 1)
		assert.Equal(t, created.UID, list.Items[0].UID)

		require.NoError(t, reader.Delete(t.Context(), "j", metav1.DeleteOptions{}))
		list, err = writer.List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		require.Empty(t, list.Items)
	}
}

func (p *pair) tenantsAreKeptOut(t *testing.T) {
	ns := p.NewNamespace(t)
	ns.Create(Job(Suspended(true)))
	ns.Kubectl("create", "role", "everything", "--verb=*", "--resource=*.*")
	ns.Kubectl("create", "rolebinding", "everything", "--role=everything", "--user=owner")
	ns.Kubectl("create", "rolebinding", "cluster-admin", "--clusterrole=cluster-admin", "--user=owner")
	ns.Kubectl("create", "clusterrolebinding", ns.Name, "--clusterrole=admin", "--user=admin-everywhere")
	own := ns.Name + ".j"
	manifest := `{"apiVersion":"` + names.EnvelopeGroup + `/v1","kind":"Envelope","metadata":{"name":"` + own + `2"}}`
	for _, user := range []string{"--as=owner", "--as=admin-everywhere"} {
		ns.Kubectl(user, "get", "acjob", "j")
		for _, args := range [][]string{
			{"get", names.EnvelopeCRD},
			{"get", names.EnvelopeCRD, own},
			{"delete", names.EnvelopeCRD, own},
			{"patch", names.EnvelopeCRD, own, "--type=merge", "-p", `{"data":""}`},
			{"create", "-f", "-"},
		} {
			assert.Contains(t, ns.Try(manifest, append(args, user)...).Failed(t), "Forbidden", "%s %s", user, args)
		}
	}
}

func (p *pair) largestJobFits(t *testing.T) {
	ns := p.NewNamespace(t)
	var text strings.Builder
	_, err := io.CopyN(base64.NewEncoder(base64.StdEncoding, &text), rand.Reader, 780_000)
	require.NoError(t, err)
	random := func(container *corev1.Container) { container.Args = []string{text.String()} }
	ns.Create(Job(Suspended(true), Container(random, v1.ReplicaTypeMaster)))
	job := ns.AwaitState("j", v1.JobSuspended)
	assert.Equal(t, text.String(), job.Spec.ReplicaSpecs[v1.ReplicaTypeMaster].Template.Spec.Containers[0].Args[0])
}

func (p *pair) tombstones(t *testing.T) {
	ns := p.NewNamespace(t)
	for _, name := range []string{"swept", "replaced"} {
		ns.Create(Job(Named(name), Suspended(true)))
		// A server that is killed in the middle of a deletion leaves this.
		ns.Kubectl("patch", names.EnvelopeCRD, ns.Name+"."+name, "--type=merge", "-p",
			`{"metadata":{"finalizers":[],"annotations":{"`+names.EnvelopeGroup+`/tombstone":"true"}}}`)
		assert.Contains(t, ns.Try("", "get", "acjob", name).Failed(t), "NotFound")
	}
	assert.Empty(t, ns.Kubectl("get", "acjob", "-o", "name"))
	uid := ns.Create(Job(Named("replaced"), Suspended(true))).UID
	harness.Eventually(t, func(t *assert.CollectT) {
		assert.Contains(t, ns.Try("", "get", names.EnvelopeCRD, ns.Name+".swept").Stderr, "NotFound")
	})
	assert.Equal(t, uid, ns.AwaitState("replaced", v1.JobSuspended).UID)
}

const brokenWebhook = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: broken}
webhooks:
- name: broken.example.com
  clientConfig: {url: "https://127.0.0.1:0"}
  rules: [{apiGroups: [` + names.EnvelopeGroup + `], apiVersions: ["*"], resources: ["*"], operations: ["*"]}]
  sideEffects: None
  admissionReviewVersions: [v1]
`

func (p *pair) brokenWebhook(t *testing.T) {
	ns := p.NewNamespace(t)
	for _, name := range []string{"a", "b", "c"} {
		ns.Create(Job(Named(name), Suspended(true)))
	}
	write := func() harness.Output { return ns.Try("", "annotate", "acjob", "a", "--overwrite", "a="+rand.Text()) }
	ns.Apply(brokenWebhook)
	harness.Eventually(t, func(t *assert.CollectT) {
		assert.Regexp(t, "ServiceUnavailable.*cannot reach its store.*broken.example.com", write().Stderr)
	})
	for _, pageSize := range []string{"0", "2"} {
		listed := ns.Kubectl("get", "acjob", "--chunk-size", pageSize, "-ojsonpath={.items[*].metadata.name}")
		assert.Equal(t, "a b c", listed)
	}
	ns.Kubectl("get", "acjob", "b")
	ns.Kubectl("delete", "validatingwebhookconfiguration", "broken")
	harness.Eventually(t, func(t *assert.CollectT) { assert.NoError(t, write().Err) })
}

// The garbage collector's requests hold their seats in kube-apiserver while the server reads the envelopes.
func (p *pair) concurrentGets(t *testing.T) {
	ns := p.NewNamespace(t)
	ns.Create(Job(Suspended(true)))
	config := rest.CopyConfig(p.Config)
	config.Impersonate.UserName = "system:serviceaccount:kube-system:generic-garbage-collector"
	jobs := versioned.NewForConfigOrDie(config).MindxdlV1().AscendJobs(ns.Name)
	dispatched := func(schema string) (count float64) {
		const metric = `apiserver_flowcontrol_dispatched_requests_total{flow_schema="%s",priority_level=`
		_, rest, _ := strings.Cut(ns.Kubectl("get", "--raw", "/metrics"), fmt.Sprintf(metric, schema))
		_, _ = fmt.Sscan(rest, new(string), &count) // A series that is absent is zero.
		return count
	}
	const requests = 400
	before := dispatched("ascendjob-store")
	var all sync.WaitGroup
	for range requests {
		all.Go(func() {
			_, err := jobs.Get(t.Context(), "j", metav1.GetOptions{})
			assert.NoError(t, err)
		})
	}
	all.Wait()
	assert.GreaterOrEqual(t, dispatched("ascendjob-store")-before, float64(requests))
	assert.GreaterOrEqual(t, dispatched("kube-system-service-accounts"), float64(requests))
}

func (p *pair) kills(t *testing.T) {
	const pods = 100
	ns := p.NewNamespace(t)
	written := p.NewNamespace(t)
	var acknowledged []*v1.AscendJob
	tries := 0
	stop := harness.Repeatedly(t, func(ctx context.Context) {
		if tries++; tries%5 == 0 {
			jobs := []*harness.Replica{p.first, p.second}[tries%2].MindxdlV1().AscendJobs(written.Name)
			job := Job(Named(fmt.Sprint("written-", tries)), Suspended(true))
			if job, err := jobs.Create(ctx, job, metav1.CreateOptions{}); err == nil {
				acknowledged = append(acknowledged, job)
			}
		}
	})
	killWhileCreating := func(name string, kill func()) {
		ns.WatchCreation(Job(Named(name), Size(pods-1, 2), Backoff(1)), pods, func(created int) {
			if created == 10 {
				kill()
			}
		})
		assert.Zero(t, ns.AwaitReady(name, pods).Status.Restarts)
	}
	require.EqualValues(t, 1, p.first.Metric(t, "ascendjob_leader"))
	killWhileCreating("leader", func() { p.KillServer(t) })
	// Either replica can have won the Lease since, so this kills the leader or the standby.
	killWhileCreating("other", func() { require.NoError(t, p.second.Process.Kill()) })
	stop()

	require.NotEmpty(t, acknowledged)
	for _, job := range acknowledged {
		assert.Equal(t, job.UID, written.AwaitState(job.Name, v1.JobSuspended).UID)
	}
}
