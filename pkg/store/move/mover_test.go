package move

import (
	"context"
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/storetest"
)

func (s *site) assertMoved(from, to *testStore) {
	s.t.Helper()
	old, want := from.read()
	identity, got := to.read()
	record := s.record()
	assert.Equal(s.t, want, got)
	assert.Equal(s.t, store.Identity{Format: store.Format, ID: record.ID}, identity)
	assert.True(s.t, old.Frozen)
	assert.True(s.t, record.Moved())
	assert.Empty(s.t, record.Migration)
	assert.Equal(s.t, to.kind, record.Storage)
}

func TestAServerMayBeKilledBeforeAnyWrite(t *testing.T) {
	for writes := 0; ; writes++ {
		s := newSite(t, storetest.Backup(3, 0))
		s.source.put("damaged")
		s.begin(s.source, s.target)
		ctx, kill := context.WithCancel(t.Context())
		killed := s.killAfter(writes, kill)
		if s.mover(s.source).Sync(ctx) == nil && s.mover(s.target).Sync(ctx) == nil {
			require.False(t, *killed)
			require.Greater(t, writes, 10)
			s.assertMoved(s.source, s.target)
			return
		}
		require.Equal(t, "a", s.record().ID, "the old store is the cluster's until the last write")

		s.beforeWrite = func() error { return nil }
		s.sync(s.source, s.target)
		s.assertMoved(s.source, s.target)
		configMaps, err := s.configMaps().List(t.Context(), metav1.ListOptions{LabelSelector: PartLabel})
		require.NoError(t, err)
		assert.Len(t, configMaps.Items, 1, "a repeated export uses the same parts")
	}
}

func TestAMoveMayBeAbandonedBeforeAnyWrite(t *testing.T) {
	for writes := 0; ; writes++ {
		s := newSite(t, storetest.Backup(3, 0))
		before, jobs := s.source.read()
		s.begin(s.source, s.target)
		left := writes
		s.beforeWrite = func() error {
			if left--; left == -1 {
				s.update((*state.Record).AbandonMove)
			}
			return nil
		}
		s.sync(s.source, s.target)
		if left >= 0 {
			require.Greater(t, writes, 10)
			return
		}

		s.sync(s.source)
		after, kept := s.source.read()
		require.Equal(t, before, after, "the store is thawed")
		require.Equal(t, jobs, kept)
		require.Equal(t, before.ID, s.record().ID)
		s.begin(s.source, s.target)
		s.sync(s.source, s.target)
		s.assertMoved(s.source, s.target)
	}
}

func TestMovingBackReplacesWhatTheOldStoreHad(t *testing.T) {
	s := newSite(t, storetest.Backup(3, 0))
	s.begin(s.source, s.target)
	s.sync(s.source, s.target, s.source)
	s.assertMoved(s.source, s.target)
	s.target.put("new")
	require.NoError(t, s.target.Write(t.Context(), nil, []string{"n/j0001"}))

	s.begin(s.target, s.source)
	s.sync(s.source, s.target, s.source)
	s.assertMoved(s.target, s.source)
	assert.NotEqual(t, "a", s.record().ID)
}

func TestALateWriteIsExportedToo(t *testing.T) {
	s := newSite(t, storetest.Backup(2, 0))
	s.begin(s.source, s.target)
	s.sync(s.source)
	s.source.put("late")
	s.sync(s.source)
	require.NoError(t, s.source.Write(t.Context(), nil, []string{"n/j0000"}))
	s.sync(s.source, s.target)
	s.assertMoved(s.source, s.target)
}

func TestAStaleStoreIsNotExported(t *testing.T) {
	s := newSite(t, storetest.Backup(2, 0))
	s.update(func(record *state.Record) { record.Sequence++ })
	s.begin(s.source, s.target)
	s.sync(s.source, s.target)
	assert.Equal(t, state.Exporting, s.record().Migration)
}

func TestUnknownJobsAreOverwrittenOnlyOnRequest(t *testing.T) {
	s := newSite(t, storetest.Backup(2, 0))
	s.target.put("theirs")
	_, theirs := s.target.read()
	s.begin(s.source, s.target)
	s.sync(s.source, s.target)
	identity, kept := s.target.read()
	assert.Zero(t, identity)
	assert.Equal(t, theirs, kept)
	assert.True(t, s.record().Move.Occupied)
	assert.Contains(t, s.record().Move.Problem, "--replace-store")

	s.update(func(record *state.Record) { record.Move.Replace = true })
	s.sync(s.target)
	s.assertMoved(s.source, s.target)
}

func TestALargeExportIsCutIntoPartsThatAreChecked(t *testing.T) {
	s := newSite(t, storetest.Backup(1, 0))
	noise := make([]byte, 2*partBytes)
	_, _ = rand.Read(noise)
	require.NoError(t, s.source.Write(t.Context(), []store.Entry{{Key: "n/noise", Data: noise}}, nil))
	s.begin(s.source, s.target)
	s.sync(s.source)
	require.Equal(t, 3, s.record().Move.Export.Parts)

	part, err := s.configMaps().Get(t.Context(), partName(s.record().Move, 1), metav1.GetOptions{})
	require.NoError(t, err)
	flipBit := func() {
		part.BinaryData[partKey][0] ^= 1
		_, err := s.configMaps().Update(t.Context(), part, metav1.UpdateOptions{})
		require.NoError(t, err)
	}
	flipBit()
	s.sync(s.target)
	assert.Contains(t, s.record().Move.Problem, "checksum")
	flipBit()
	s.sync(s.target)
	s.assertMoved(s.source, s.target)
}

func TestAServerThatCannotExportServesAgain(t *testing.T) {
	s := newSite(t, storetest.Backup(2, 0))
	s.begin(s.source, s.target)
	move := s.record().Move
	mover := s.mover(s.source)
	mover.maxExportBytes = 10
	for range exportAttempts + 1 {
		require.NoError(t, mover.Sync(t.Context()))
	}
	identity, _ := s.source.read()
	assert.False(t, identity.Frozen)
	assert.False(t, s.record().Moving())
	assert.ErrorContains(t, checkImported(s.record(), move), "move the jobs with `ascendjob-apiserver backup`")
}

func TestAVersionOfTheOldStoreIsBeforeTheImportOrFarAhead(t *testing.T) {
	for _, oldWrites := range []int{0, 300, maxRevisionGap - 10, 3 * maxRevisionGap} {
		s := newSite(t, storetest.Backup(1, 0))
		for range oldWrites {
			s.source.put("busy")
		}
		s.begin(s.source, s.target)
		s.sync(s.source, s.target)
		_, old, err := s.source.Identity(t.Context())
		require.NoError(t, err)
		revisions, err := s.target.Revisions(t.Context())
		require.NoError(t, err)
		if oldWrites > maxRevisionGap {
			assert.Less(t, revisions["n/j0000"], int64(10))
		} else {
			assert.Greater(t, revisions["n/j0000"], old)
		}
	}
}
