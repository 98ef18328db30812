package move

import (
	"context"
	"errors"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/backup"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/storetest"
)

// site has a record, a store with jobs, and an empty store.
type site struct {
	t              *testing.T
	kube           *fake.Clientset
	source, target *testStore
	// beforeWrite is called before each write of a server. If it fails, so does the write.
	beforeWrite func() error
}

func newSite(t *testing.T, jobs *backup.Backup) *site {
	// The fake client assigns no UIDs, so the ConfigMap exists from the start.
	empty := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "n", Name: state.RecordName, UID: "u"}}
	s := &site{t: t, kube: fake.NewClientset(empty), beforeWrite: func() error { return nil }}
	s.source = &testStore{site: s, kind: store.Embedded}
	s.target = &testStore{site: s, kind: store.Cluster}
	require.NoError(t, backup.Restore(t.Context(), s.source, jobs, false))
	s.update(func(record *state.Record) {
		*record = state.Record{ID: jobs.Store.ID, Sequence: jobs.Store.Sequence, Storage: store.Embedded}
	})
	return s
}

func (s *site) configMaps() coreclient.ConfigMapInterface { return s.kube.CoreV1().ConfigMaps("n") }

func (s *site) record() state.Record {
	record, err := state.ReadRecord(s.t.Context(), s.configMaps())
	require.NoError(s.t, err)
	return record
}

func (s *site) update(change func(*state.Record)) {
	require.NoError(s.t, state.UpdateRecord(s.t.Context(), s.configMaps(), func(record *state.Record) error {
		change(record)
		return nil
	}))
}

func (s *site) begin(from, to *testStore) {
	s.update(func(record *state.Record) {
		record.Migration = state.Exporting
		record.Move = state.Move{ID: store.NewIdentity().ID, From: from.kind, To: to.kind}
	})
}

func (s *site) mover(backend *testStore) *Mover {
	mover := NewMover(backend, testConfigMaps{s.configMaps(), s})
	mover.freezeDelay = 0
	return mover
}

// sync lets a newly started server on each store do its part.
func (s *site) sync(backends ...*testStore) {
	for _, backend := range backends {
		require.NoError(s.t, s.mover(backend).Sync(s.t.Context()))
	}
}

// killAfter makes every write fail after some have succeeded. It returns whether that has happened.
func (s *site) killAfter(writes int, kill func()) (killed *bool) {
	killed = new(bool)
	s.beforeWrite = func() error {
		if writes--; writes >= 0 {
			return nil
		}
		*killed = true
		kill()
		return errors.New("killed")
	}
	return killed
}

type testStore struct {
	storetest.Memory
	site *site
	kind store.Kind
}

func (s *testStore) Kind() store.Kind { return s.kind }

func (s *testStore) UpdateIdentity(ctx context.Context,
	update func(*store.Identity) error) (store.Identity, int64, error) {
	if err := s.site.beforeWrite(); err != nil {
		return store.Identity{}, 0, err
	}
	return s.Memory.UpdateIdentity(ctx, update)
}

// Write is not atomic, like that of the real back ends.
func (s *testStore) Write(ctx context.Context, entries []store.Entry, deleteKeys []string) error {
	for _, entry := range entries {
		if err := s.site.beforeWrite(); err != nil {
			return err
		}
		require.NoError(s.site.t, s.Memory.Write(ctx, []store.Entry{entry}, nil))
	}
	return s.Memory.Write(ctx, nil, deleteKeys)
}

func (s *testStore) read() (store.Identity, []store.Entry) {
	identity, entries, err := s.ReadAll(s.site.t.Context())
	require.NoError(s.site.t, err)
	return identity, entries
}

// put writes a job that cannot be read, which a move must keep like any other.
func (s *testStore) put(name string) {
	entry := store.Entry{Key: "n/" + name, Data: []byte("\x00\xff" + strconv.Quote(name))}
	require.NoError(s.site.t, s.Memory.Write(s.site.t.Context(), []store.Entry{entry}, nil))
}

type testConfigMaps struct {
	coreclient.ConfigMapInterface
	site *site
}

func (c testConfigMaps) Create(ctx context.Context, configMap *corev1.ConfigMap,
	options metav1.CreateOptions) (*corev1.ConfigMap, error) {
	if err := c.site.beforeWrite(); err != nil {
		return nil, err
	}
	return c.ConfigMapInterface.Create(ctx, configMap, options)
}

func (c testConfigMaps) Update(ctx context.Context, configMap *corev1.ConfigMap,
	options metav1.UpdateOptions) (*corev1.ConfigMap, error) {
	before := c.site.record()
	if err := c.site.beforeWrite(); err != nil {
		return nil, err
	}
	if c.site.record() != before { // The fake client has no resource versions.
		return nil, apierrors.NewConflict(corev1.Resource("configmaps"), configMap.Name, nil)
	}
	return c.ConfigMapInterface.Update(ctx, configMap, options)
}
