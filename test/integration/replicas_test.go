package integration

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	watchtools "k8s.io/client-go/tools/watch"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/server/certs"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// site is two servers on a three-member etcd. kube-apiserver asks the first.
type site struct {
	*harness.Cluster
	etcd          *harness.Etcd
	flags         []string
	first, second *harness.Replica
}

func TestReplicasOnAnExternalEtcd(t *testing.T) {
	skipIfRacing(t)
	harness.SkipOnCluster(t, harness.ChoosesBackEnd)
	t.Parallel()
	s := &site{etcd: harness.StartEtcd(t, 3)}

	// The site begins on an embedded etcd, and is moved.
	release := filepath.Join("testdata", "stores", "format-1")
	embedded := t.TempDir()
	binary := harness.Path("bin", names.Server)
	unpackStore(t, release, embedded)
	dataDir := filepath.Join(embedded, "server-data")
	backup := harness.Run(exec.Command(binary, "backup", "--data-dir", dataDir), "").Succeeded(t)
	harness.Run(exec.Command(binary, append([]string{"restore"}, s.etcd.Flags...)...), backup).Succeeded(t)

	s.flags = append(slices.Clone(s.etcd.Flags), "--certificate-lifetime=1m")
	s.Cluster = harness.Start(t, append(harness.ServerArgs(s.flags...), "--nodes", "60")...)
	assertHasJobsOf(t, release, s.Cluster)
	s.first = s.Server(t)
	s.second = s.StartReplica(t, s.flags...)
	firstExpiry := s.second.Metric(t, `ascendjob_certificate_expiry_timestamp_seconds{certificate="api"}`)

	t.Run("both serve the same table", s.sameTable)
	t.Run("a certificate is renewed in time", func(t *testing.T) {
		harness.Eventually(t, func(t *assert.CollectT) {
			expiry := s.second.Metric(t, `ascendjob_certificate_expiry_timestamp_seconds{certificate="api"}`)
			assert.Greater(t, expiry, firstExpiry)
		})
	})
	t.Run("CAs rotate unnoticed", s.rotation)
	t.Run("a leader that stops gives the Lease up, and supervisors follow it", s.handOverUnderSupervisors)
	t.Run("the leader and an etcd member are killed", s.failOver)
	t.Run("logs are JSON and have no secrets", s.logs)
	t.Run("an etcd that is emptied under running servers costs no pod", s.emptied)
}

func (s *site) sameTable(t *testing.T) {
	ns := s.NewNamespace(t)
	ns.Create(Job())
	table := string(ns.AwaitTable("j", "").HCCL.Raw)
	for _, replica := range []*harness.Replica{s.first, s.second} {
		harness.Eventually(t, func(t *assert.CollectT) {
			client := replica.MindxdlV1().RESTClient().(*rest.RESTClient)
			url := client.Get().Namespace(ns.Name).Resource("ascendjobs").Name("j").SubResource("hccl").URL()
			answer, err := client.Client.Get(url.String())
			require.NoError(t, err)
			var file json.RawMessage
			require.NoError(t, json.NewDecoder(answer.Body).Decode(&file))
			require.NoError(t, answer.Body.Close())
			assert.Equal(t, table, string(file))
			assert.Equal(t, tablefile.ETag([]byte(table)), answer.Header.Get("ETag"))
		})
	}
	assert.EqualValues(t, 1, s.first.Metric(t, "ascendjob_leader")+s.second.Metric(t, "ascendjob_leader"))
}

func (s *site) rotation(t *testing.T) {
	ns := s.NewNamespace(t)
	system := s.Namespace(t, names.DefaultNamespace)
	ns.Create(Job(Named("before"), Delivered(briefly)))
	ns.AwaitTable("before", "")
	stop := harness.Repeatedly(t, func(ctx context.Context) {
		list := s.Ascend.MindxdlV1().RESTClient().Get().Namespace(ns.Name).Resource("ascendjobs")
		assert.NoError(t, list.MaxRetries(0).Do(ctx).Error())
	})
	secret := func(name, key string) string {
		return system.Try("", "get", "secret", name, "-o", `go-template={{index .data "`+key+`"}}`).Stdout
	}
	for range 2 {
		for _, name := range []string{names.APISecret, names.AgentSecret} {
			before := secret(name, "tls.crt")
			system.Kubectl("annotate", "secret", name, certs.AnnotationRotate+"=true")
			harness.Eventually(t, func(t *assert.CollectT) { assert.NotEqual(t, before, secret(name, "tls.crt")) })
		}
	}
	ca := secret(names.AgentSecret, "tls.crt")
	harness.Eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, secret(names.APISecret, "ca.crt"),
			system.Try("", "get", "apiservice", names.APIService, "-o", "jsonpath={.spec.caBundle}").Stdout)
		assert.Equal(t, ca,
			system.Try("", "get", "configmap", "ranktable-agent", "-o", "jsonpath={.data.RANKTABLE_CA}").Stdout)
	})
	system.Kubectl("delete", "secret", names.AgentSecret, "--wait=false")
	harness.Eventually(t, func(t *assert.CollectT) { assert.Equal(t, ca, secret(names.AgentSecret, "tls.crt")) })

	ns.Create(Job(Named("after"), Delivered(briefly)))
	ns.AwaitTable("after", "")
	for _, pod := range []string{"before-master-0", "after-master-0"} {
		agent := prepareAgent(t, ns, pod, ascend.AgentContainer)
		assert.NoError(t, agent.Run(), agent.read("log"))
		assert.Equal(t, pod == "after-master-0", slices.Contains(agent.Env, tablefile.EnvCA+"="+ca))
	}
	stop()
}

// handOver leaves the second server leading.
func (s *site) handOver(t *testing.T) {
	leases := s.Kube.CoordinationV1().Leases(names.DefaultNamespace)
	for s.second.Metric(t, "ascendjob_leader") == 0 {
		history, err := leases.Watch(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		stopped := s.ServerPID(t)
		began := time.Now()
		require.NoError(t, syscall.Kill(stopped, syscall.SIGTERM))
		holder := func(event watch.Event) string { return *event.Object.(*coordinationv1.Lease).Spec.HolderIdentity }
		waitCtx, cancel := context.WithTimeout(t.Context(), harness.Timeout)
		_, err = watchtools.UntilWithoutRetry(waitCtx, history,
			func(event watch.Event) (bool, error) { return holder(event) == "", nil },
			func(event watch.Event) (bool, error) { return holder(event) != "", nil })
		cancel()
		require.NoError(t, err)
		t.Log("handed over in", time.Since(began))
		harness.Eventually(t, func(t *assert.CollectT) {
			require.NotEqual(t, stopped, s.ServerPID(t))
			assert.EqualValues(t, 1, s.first.Metric(t, "ascendjob_leader")+s.second.Metric(t, "ascendjob_leader"))
		})
		s.AwaitServing(t)
	}
	harness.Eventually(t, func(ct *assert.CollectT) {
		for replica, leads := range map[*harness.Replica]bool{s.first: false, s.second: true} {
			exported, err := replica.Get(t.Context(), "/metrics")
			require.NoError(ct, err)
			assert.Equal(ct, leads, strings.Contains(exported, "ascendjob_npu_seconds_total{"), "only one counts")
		}
	})
}

func (s *site) failOver(t *testing.T) {
	ns := s.NewNamespace(t)
	written := s.NewNamespace(t)
	var acknowledged []*v1.AscendJob
	tries := 0
	stop := harness.Repeatedly(t, func(ctx context.Context) {
		if tries++; tries%4 == 0 {
			replica := []*harness.Replica{s.first, s.second}[tries/4%2]
			job := Job(Named(fmt.Sprint("written-", tries)), Scheduling(v1.SchedulingPolicy{Queue: "absent"}))
			jobs := replica.MindxdlV1().AscendJobs(written.Name)
			if job, err := jobs.Create(ctx, job, metav1.CreateOptions{}); err == nil {
				acknowledged = append(acknowledged, job)
			}
		}
	})

	// A candidate must see the last renewal, let the Lease run out, and look again. Each look takes up to 2.2 seconds.
	leases := s.Kube.CoordinationV1().Leases(names.DefaultNamespace)
	lease, err := leases.Get(t.Context(), names.Server, metav1.GetOptions{})
	require.NoError(t, err)
	assert.Less(t, float64(*lease.Spec.LeaseDurationSeconds)+2*2.2, 20.0)

	const pods = 200
	var killed time.Time
	job := Job(Size(pods-1, 2), Backoff(1))
	ns.WatchCreation(job, pods, func(created int) {
		if created == 10 {
			require.NoError(t, s.second.Process.Kill())
			killed = time.Now()
			s.etcd.KillLeader(t)
		}
	})
	t.Log("from the kill to the last pod:", time.Since(killed))
	assert.Zero(t, ns.AwaitReady("j", pods).Status.Restarts)
	assert.EqualValues(t, 1, s.first.Metric(t, "ascendjob_leader"))
	stop()

	require.NotEmpty(t, acknowledged)
	for _, job := range acknowledged {
		assert.Equal(t, job.UID, written.AwaitJob(job.Name, func(*assert.CollectT, v1.AscendJobStatus) {}).UID)
	}
}

func (s *site) logs(t *testing.T) {
	ns := s.NewNamespace(t)
	ns.Create(Job())
	ns.AwaitTable("j", "")
	replica := s.StartReplica(t, append(slices.Clone(s.flags), "--logging-format=json", "-v=10")...)
	token := tokenFor(t, ns, ns.AwaitPod("j-master-0", nil), tablefile.Audience)
	code, _ := newEndpoint(t, ns).ask(token) // The last to start has published its address.
	require.Equal(t, http.StatusOK, code)
	require.NoError(t, replica.Process.Kill())

	log, err := os.ReadFile(replica.Log)
	require.NoError(t, err)
	lines := strings.Split(string(log), "\n")
	for _, line := range lines[:len(lines)-1] {
		require.True(t, json.Valid([]byte(line)) || strings.Contains(line, "Data race detection enabled"),
			"%.300s", line)
	}
	own, err := os.ReadFile(filepath.Join(s.Dir, "pki", "server.kubeconfig"))
	require.NoError(t, err)
	assert.False(t, strings.Contains(string(log), strings.TrimSpace(string(own[len(own)-40:]))),
		"the server's own token is logged")

	// Bodies are logged at this verbosity, binary ones as a hex dump. Read that back.
	var bodies []byte
	for _, row := range regexp.MustCompile(`[0-9a-f]{8}  ([0-9a-f ]{48}) `).FindAllSubmatch(log, -1) {
		bodies, err = hex.AppendDecode(bodies, bytes.ReplaceAll(row[1], []byte(" "), nil))
		require.NoError(t, err)
	}
	require.True(t, bytes.Contains(bodies, []byte("j-master-0")))
	for _, secret := range []string{token[len(token)-40:], "PRIVATE KEY"} {
		assert.False(t, bytes.Contains(bodies, []byte(secret)) || bytes.Contains(log, []byte(secret)),
			"%q is logged", secret)
	}
}

func (s *site) emptied(t *testing.T) {
	ns := s.Namespace(t, "default")
	ns.Create(Job())
	ns.AwaitReady("j", 3)
	pods := ns.LivePods()
	_, err := s.etcd.Delete(t.Context(), "/", clientv3.WithPrefix())
	require.NoError(t, err)
	s.AwaitUnavailable(t, "The store is empty")
	ns.AwaitCollector(pods)
	assert.Equal(t, pods, ns.LivePods())
}
