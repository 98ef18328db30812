package integration

import (
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/certs"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// externalEtcd runs an etcd that asks for client certificates. It returns a client, and the flags
// that point a server at it.
func externalEtcd(t *testing.T) (*clientv3.Client, []string) {
	dir := t.TempDir()
	file := func(name string, data []byte) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		return filepath.Join(dir, name)
	}
	ca, err := certs.NewAuthority("etcd")
	require.NoError(t, err)
	serving, err := ca.IssueServer(time.Hour, "127.0.0.1")
	require.NoError(t, err)
	user, err := ca.IssueClient(time.Hour, "ascendjob-apiserver")
	require.NoError(t, err)
	asUser := transport.TLSInfo{TrustedCAFile: file("ca.crt", ca.CertPEM), CertFile: file("user.crt", user.CertPEM), KeyFile: file("user.key", user.KeyPEM)}

	config := embed.NewConfig()
	config.Dir, config.LogLevel, config.ListenPeerUrls, config.EnableGRPCGateway = filepath.Join(dir, "data"), "fatal", nil, false
	config.ListenClientUrls = []url.URL{{Scheme: "https", Host: "127.0.0.1:0"}}
	config.AdvertiseClientUrls = config.ListenClientUrls
	config.ClientTLSInfo = transport.TLSInfo{
		TrustedCAFile: asUser.TrustedCAFile, ClientCertAuth: true, CertFile: file("etcd.crt", serving.CertPEM), KeyFile: file("etcd.key", serving.KeyPEM),
	}
	etcd, err := embed.StartEtcd(config)
	require.NoError(t, err)
	t.Cleanup(etcd.Close)
	<-etcd.Server.ReadyNotify()
	endpoint := "https://" + etcd.Clients[0].Addr().String()

	tlsConfig, err := asUser.ClientConfig()
	require.NoError(t, err)
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, TLS: tlsConfig})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	return client, []string{"--etcd-servers=" + endpoint, "--etcd-cafile=" + asUser.TrustedCAFile, "--etcd-certfile=" + asUser.CertFile, "--etcd-keyfile=" + asUser.KeyFile}
}

func TestServerFlags(t *testing.T) {
	t.Parallel()
	etcd, flags := externalEtcd(t)
	args := []string{"--simulate", "none"}
	for _, flag := range append(flags, "--lenient-validation", "--enable-gang-scheduling=false") {
		args = append(args, "--server-arg", flag)
	}
	cluster := harness.Start(t, args...)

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
	t.Run("lenient validation only warns of templates and counts", func(t *testing.T) {
		ns := cluster.NewNamespace(t)
		toVolcano := Pod(func(pod *corev1.PodSpec) { pod.SchedulerName = "volcano" })
		created := ns.Try(asYAML(t, Job(Size(1, 3), Accelerator("module"), toVolcano, unknownVolume)), "create", "-f", "-")
		require.NoError(t, created.Err, created.Stderr)
		assert.Contains(t, created.Stderr, "1, 2, 4 or 8")
		assert.Contains(t, created.Stderr, `Not found: "data"`)
		ns.AwaitWaitingFor("j", `volumeMounts[0].name: Not found: "data"`)
		assert.Error(t, ns.Try(asYAML(t, Job(Named("two-masters"), Role("Master", 2, 8))), "create", "-f", "-").Err)
	})
}
