package guard

import (
	"bytes"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/backup"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/storetest"
)

// storeAfter returns a store that has had so many writes, none of which changed the sequence number.
func storeAfter(t *testing.T, identity store.Identity, writes int) store.Interface {
	backend := &storetest.Memory{}
	for range writes {
		_, _, err := backend.UpdateIdentity(t.Context(), func(stored *store.Identity) error {
			*stored = identity
			return nil
		})
		require.NoError(t, err)
	}
	return backend
}

func TestAStoreThatGoesBackEndsOnlyTheRunningServer(t *testing.T) {
	identity := store.NewIdentity()
	record := state.Record{ID: identity.ID}
	running := &Guard{backend: storeAfter(t, identity, 3), known: record}
	require.NoError(t, running.Verify(t.Context()))

	running.backend = storeAfter(t, identity, 2)
	assert.Equal(t, errRewound, running.Verify(t.Context()))
	fresh := &Guard{backend: running.backend, known: record}
	assert.NoError(t, fresh.Verify(t.Context()))
}

func TestABackupFromBeforeACheckpointIsStale(t *testing.T) {
	ctx := t.Context()
	// The fake client assigns no UIDs, so the ConfigMap exists from the start.
	empty := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "n", Name: state.RecordName, UID: "u"}}
	clients := kube.Clients{
		Kube:    fake.NewClientset(empty),
		Dynamic: dynamicfake.NewSimpleDynamicClient(runtime.NewScheme()),
	}
	restoreAndInit := func(file *bytes.Buffer) error {
		saved, err := backup.Read(file)
		require.NoError(t, err)
		restored := &storetest.Memory{}
		require.NoError(t, backup.Restore(ctx, restored, saved, false))
		return New(restored, clients, "n").Init(ctx)
	}
	backend := &storetest.Memory{}
	guard := New(backend, clients, "n")
	require.NoError(t, guard.Init(ctx))

	var before, after bytes.Buffer
	_, err := backup.Dump(ctx, backend, &before)
	require.NoError(t, err)
	require.NoError(t, backend.Write(ctx, []store.Entry{{Key: "n/j0000", Data: storetest.Backup(1, 0).Jobs[0]}}, nil))
	revisions, err := backend.Revisions(ctx)
	require.NoError(t, err)
	require.NoError(t, guard.Checkpoint(ctx, strconv.FormatInt(revisions["n/j0000"], 10)))
	_, err = backup.Dump(ctx, backend, &after)
	require.NoError(t, err)

	assert.ErrorContains(t, New(&storetest.Memory{}, clients, "n").Init(ctx), "The store is empty")
	assert.ErrorContains(t, restoreAndInit(&before), "The store is stale")
	assert.NoError(t, restoreAndInit(&after))
}
