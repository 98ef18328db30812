package storetest

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

// RunConformance checks that an empty store behaves as store.Interface says.
func RunConformance(t *testing.T, backend store.Interface) {
	ctx := t.Context()
	identity, _, err := backend.Identity(ctx)
	require.NoError(t, err)
	assert.Zero(t, identity)

	first := store.Entry{Key: "a/first", Data: []byte("{}")}
	damaged := store.Entry{Key: "b/damaged", Data: []byte("\x00\xff")}
	require.NoError(t, backend.Write(ctx, []store.Entry{damaged, {Key: "a/deleted", Data: first.Data}}, nil))
	require.NoError(t, backend.Write(ctx, []store.Entry{first}, []string{"a/deleted", "a/absent"}))
	revisions, err := backend.Revisions(ctx)
	require.NoError(t, err)
	assert.Len(t, revisions, 2)
	assert.Greater(t, revisions[first.Key], revisions[damaged.Key])

	want := store.NewIdentity()
	identity, revision, err := backend.UpdateIdentity(ctx, func(identity *store.Identity) error {
		*identity = want
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, want, identity)
	assert.Greater(t, revision, revisions[first.Key])

	failure := errors.New("the update has failed")
	err = backend.WithLock(ctx, func(ctx context.Context) error {
		_, _, err := backend.UpdateIdentity(ctx, func(identity *store.Identity) error {
			identity.Sequence++
			return failure
		})
		return err
	})
	assert.ErrorIs(t, err, failure)

	identity, entries, err := backend.ReadAll(ctx)
	require.NoError(t, err)
	assert.Equal(t, want, identity, "a failed update writes nothing")
	assert.Equal(t, []store.Entry{first, damaged}, entries)
}
