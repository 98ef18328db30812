package harness

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/ascendjob/ascendjob-apiserver/pkg/pki"
)

// Etcd is a real etcd cluster that asks for client certificates.
type Etcd struct {
	*clientv3.Client
	// Flags configure a server to use this cluster.
	Flags []string
	// User names the files of the client certificate.
	User    transport.TLSInfo
	members []member
}

type member struct {
	*embed.Etcd
	close func()
}

// StartEtcd runs an etcd cluster with a number of members, until the test ends.
func StartEtcd(t *testing.T, size int, options ...func(*embed.Config)) *Etcd {
	return StartEtcdAt(t, "127.0.0.1", size, options...)
}

// StartEtcdAt is StartEtcd for clients that cannot reach loopback.
func StartEtcdAt(t *testing.T, host string, size int, options ...func(*embed.Config)) *Etcd {
	dir := t.TempDir()
	file := func(name string, data []byte) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		return filepath.Join(dir, name)
	}
	ca, err := pki.NewCA("etcd", 10*365*24*time.Hour)
	require.NoError(t, err)
	serving, err := ca.IssueServer(time.Hour, host)
	require.NoError(t, err)
	user, err := ca.IssueClient(time.Hour, "ascendjob-apiserver")
	require.NoError(t, err)
	asUser := transport.TLSInfo{
		TrustedCAFile: file("ca.crt", ca.CertPEM),
		CertFile:      file("user.crt", user.CertPEM),
		KeyFile:       file("user.key", user.KeyPEM),
	}
	asMember := transport.TLSInfo{
		TrustedCAFile:  asUser.TrustedCAFile,
		ClientCertAuth: true,
		CertFile:       file("etcd.crt", serving.CertPEM),
		KeyFile:        file("etcd.key", serving.KeyPEM),
	}

	var configs []*embed.Config
	var peers, endpoints []string
	for i := range size {
		config := embed.NewConfig()
		peer := []url.URL{{Scheme: "http", Host: "127.0.0.1:" + FreePort(t)}}
		config.Name = fmt.Sprint("member-", i)
		config.ListenPeerUrls = peer
		config.AdvertisePeerUrls = peer
		config.Dir = filepath.Join(dir, config.Name)
		config.LogLevel = "fatal"
		config.EnableGRPCGateway = false
		config.ClientTLSInfo = asMember
		config.ListenClientUrls = []url.URL{{Scheme: "https", Host: host + ":0"}}
		config.AdvertiseClientUrls = config.ListenClientUrls
		configs = append(configs, config)
		peers = append(peers, config.Name+"="+peer[0].String())
	}
	etcd := &Etcd{User: asUser}
	for _, config := range configs {
		config.InitialCluster = strings.Join(peers, ",")
		for _, option := range options {
			option(config)
		}
		server, err := embed.StartEtcd(config)
		require.NoError(t, err)
		member := member{server, sync.OnceFunc(server.Close)}
		t.Cleanup(member.close)
		etcd.members = append(etcd.members, member)
		endpoints = append(endpoints, "https://"+member.Clients[0].Addr().String())
	}
	for _, member := range etcd.members {
		<-member.Server.ReadyNotify()
	}

	tlsConfig, err := asUser.ClientConfig()
	require.NoError(t, err)
	etcd.Client, err = clientv3.New(clientv3.Config{Endpoints: endpoints, TLS: tlsConfig, Logger: zap.NewNop()})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, etcd.Close()) })
	etcd.Flags = []string{
		"--etcd-servers=" + strings.Join(endpoints, ","),
		"--etcd-cafile=" + asUser.TrustedCAFile,
		"--etcd-certfile=" + asUser.CertFile,
		"--etcd-keyfile=" + asUser.KeyFile,
	}
	return etcd
}

// KillLeader stops the leading member without letting it hand over.
func (e *Etcd) KillLeader(t *testing.T) {
	Eventually(t, func(t *assert.CollectT) {
		for _, member := range e.members {
			if member.Server.Leader() == member.Server.MemberID() {
				member.Server.HardStop()
				member.close()
				return
			}
		}
		t.Errorf("etcd has no leader")
	})
}

// ServerArgs turns a server's flags into the sandbox's.
func ServerArgs(flags ...string) (args []string) {
	for _, flag := range flags {
		args = append(args, "--server-arg", flag)
	}
	return args
}
