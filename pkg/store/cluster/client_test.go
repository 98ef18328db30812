package cluster

import (
	"net/http"
	"path"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	etcd "go.etcd.io/etcd/client/v3/kubernetes"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

func TestTheTwoKindsOf404(t *testing.T) {
	for name, c := range map[string]struct {
		response   any
		get, write error
	}{
		"the envelope is absent":        {absent("a.b"), nil, errChanged},
		"the path is not served":        {nil, errNoCRD, errNoCRD},
		"a status that names no object": {absent(""), errNoCRD, errNoCRD},
		"a status that names the CRD":   {absent(names.EnvelopeCRD), errNoCRD, errNoCRD},
	} {
		envelopes := fakeClient(t, func(*http.Request) any { return c.response })
		found, err := envelopes.get(t.Context(), "a.b")
		assert.Nil(t, found, name)
		assert.ErrorIs(t, err, c.get, name)
		_, err = envelopes.bury(t.Context(), "a.b", "1")
		assert.ErrorIs(t, err, c.write, name)
		_, err = envelopes.list(t.Context(), 0)
		assert.ErrorIs(t, err, errNoCRD, name)
	}
}

func TestAJobIsAbsentOnlyFromItsOwnStore(t *testing.T) {
	for name, c := range map[string]struct {
		anchor    any
		available bool
	}{
		"own":         {ownAnchor(1, 0), true},
		"foreign":     {anchorAt(1, store.Identity{ID: "other"}), false},
		"terminating": {terminating(ownAnchor(1, 0)), false},
		"missing":     {absent(names.Anchor), false},
		"not served":  {nil, false},
		"unreadable":  {apierrors.NewUnauthorized(""), false},
	} {
		envelopes := fakeClient(t, func(request *http.Request) any {
			if path.Base(request.URL.Path) == names.Anchor {
				return c.anchor
			}
			return absent("a.b")
		})
		monitor, _ := newMonitor()
		keys := newKeyValues(newStore(envelopes, kube.Clients{}, ""), monitor, nil, "/jobs/")
		response, err := keys.Get(t.Context(), "/jobs/a/b", etcd.GetOptions{})
		assert.Nil(t, response.KV, name)
		if c.available {
			assert.NoError(t, err, name)
		} else {
			assert.True(t, apierrors.IsServiceUnavailable(err), "%s: %v", name, err)
		}
	}
}

func TestAListStartsAgainIfItsSecondPageHasExpired(t *testing.T) {
	firstPage := func(revision int64, name string) *envelopeList {
		page := listAt(revision, *newEnvelope(name, ""))
		page.Continue = "more"
		return page
	}
	responses := []any{
		firstPage(1, "a.old"), apierrors.NewResourceExpired(""),
		firstPage(2, "a.new"), listAt(2, *newEnvelope("b.last", "")),
	}
	envelopes := fakeClient(t, func(*http.Request) (next any) {
		next, responses = responses[0], responses[1:]
		return next
	})
	all, err := envelopes.list(t.Context(), 0)
	require.NoError(t, err)
	assert.EqualValues(t, 2, all.revision())
	assert.Equal(t, []envelope{*newEnvelope("a.new", ""), *newEnvelope("b.last", "")}, all.Items)
}

func TestACreateFailsIfATombstoneCannotBeDeleted(t *testing.T) {
	deletions := 0
	envelopes := fakeClient(t, func(request *http.Request) any {
		switch request.Method {
		case http.MethodPost:
			return apierrors.NewAlreadyExists(names.Envelopes.GroupResource(), "a.b")
		case http.MethodDelete:
			deletions++
			require.Equal(t, 1, deletions, "the create must not try again and again")
			return apierrors.NewBadRequest("denied by a webhook")
		}
		return buried(at(1, newEnvelope("a.b", "")))
	})
	_, err := (&Store{envelopes: envelopes}).put(t.Context(), store.Entry{Key: "a/b"}, 0)
	assert.ErrorContains(t, err, "denied by a webhook")
}

func TestOnlyAFewListsOfEarlierRevisionsRunAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lists = maxPastLists + 1
		started := make(chan struct{}, lists)
		finish := make(chan struct{})
		envelopes := fakeClient(t, func(*http.Request) any {
			started <- struct{}{}
			<-finish
			return listAt(1, *ownAnchor(1, 0))
		})
		monitor, _ := newMonitor()
		keys := newKeyValues(newStore(envelopes, kube.Clients{}, ""), monitor, nil, "/jobs/")
		for range lists {
			go func() {
				_, err := keys.List(t.Context(), "/jobs/", etcd.ListOptions{Revision: 1})
				assert.NoError(t, err)
			}()
		}
		synctest.Wait()
		assert.Len(t, started, maxPastLists)
		close(finish)
		synctest.Wait()
		assert.Len(t, started, lists)
	})
}
