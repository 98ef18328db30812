package cluster_test

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/storage/etcd3"

	"github.com/ascendjob/ascendjob-apiserver/artifacts"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/cluster"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// sandbox is a real control plane whose envelopes belong to the test. Its own server uses the embedded etcd.
type sandbox struct {
	dir     string
	clients kube.Clients
	store   *cluster.Store
}

func startSandbox(t *testing.T) *sandbox {
	if testing.Short() {
		t.Skip("It needs a control plane.")
	}
	// In a longer directory, such as that of t.TempDir, etcd may put its socket elsewhere.
	dir, err := os.MkdirTemp("/tmp", "envelopes")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	running := harness.StartIn(t, dir, harness.OnEmbedded, "--simulate=none")
	running.Kubectl(t.Context(), string(artifacts.ClusterStore), "create", "--validate=false", "-f-").Succeeded(t)

	s := &sandbox{dir: dir}
	s.clients, err = kube.NewClients(running.Config)
	require.NoError(t, err)
	s.store, err = cluster.New(s.clients, names.DefaultNamespace)
	require.NoError(t, err)
	s.empty(t)
	return s
}

// empty also waits for the CRD, and for a barrier that the last test may still be writing.
func (s *sandbox) empty(t *testing.T) {
	harness.Eventually(t, func(ct *assert.CollectT) { assert.NoError(ct, s.store.Empty(t.Context())) })
}

// increaseRevision writes something that is not an envelope.
func (s *sandbox) increaseRevision(ctx context.Context, t *testing.T) int64 {
	response, err := s.etcd(t).Put(ctx, "unrelated", "")
	require.NoError(t, err)
	return response.Header.Revision
}

// compact compacts the cluster's etcd as kube-apiserver does, and waits until kube-apiserver's cache has followed.
func (s *sandbox) compact(ctx context.Context, t *testing.T, version string) {
	revision, err := strconv.ParseInt(version, 10, 64)
	require.NoError(t, err)
	client := s.etcd(t)
	var compactions, compacted int64
	for compacted < revision {
		compactions, _, compacted, err = etcd3.Compact(ctx, client, compactions, revision)
		require.NoError(t, err)
	}
	before := metav1.ListOptions{ResourceVersion: strconv.FormatInt(revision-1, 10), Limit: 1}
	harness.Eventually(t, func(ct *assert.CollectT) {
		_, err := s.clients.Metadata.Resource(names.Envelopes).List(ctx, before)
		assert.True(ct, apierrors.IsResourceExpired(err), "%v", err)
	})
}

func (s *sandbox) etcd(t *testing.T) *clientv3.Client {
	socket := filepath.Join(s.dir, "cluster-data", "run", "etcd.sock")
	require.FileExists(t, socket)
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{"unix://" + socket}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	return client
}

// writeBarrier makes a watch report its progress.
func (s *sandbox) writeBarrier(ctx context.Context, t *testing.T) int64 {
	revision, err := s.store.WriteBarrier(ctx)
	require.NoError(t, err)
	return revision
}
