package cluster

import (
	"encoding/json"
	"net/http"
	"path"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

func TestSweeperDeletesOnlyTombstonesThatAreLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var deletions []string
		response := apierrors.NewServiceUnavailable("")
		envelopes := fakeClient(t, func(request *http.Request) any {
			var options metav1.DeleteOptions
			require.NoError(t, json.NewDecoder(request.Body).Decode(&options))
			deletions = append(deletions, path.Base(request.URL.Path)+"@"+*options.Preconditions.ResourceVersion)
			return response
		})
		s := &sweeper{envelopes: envelopes, tombstones: map[string]tombstone{}}
		s.observe(watch.Added, at(1, newEnvelope("a.job", "")))
		s.observe(watch.Modified, buried(at(2, newEnvelope("a.left", ""))))
		s.observe(watch.Modified, buried(at(3, newEnvelope("a.gone", ""))))
		s.observe(watch.Deleted, buried(at(4, newEnvelope("a.gone", ""))))
		s.observe(watch.Modified, buried(at(5, newEnvelope("a.again", ""))))
		s.observe(watch.Added, at(6, newEnvelope("a.again", "")))

		require.NoError(t, s.sweep(t.Context()))
		assert.Empty(t, deletions, "the request that wrote the tombstone goes first")
		time.Sleep(sweepDelay)
		require.Error(t, s.sweep(t.Context()))
		response = absent("a.left")
		require.NoError(t, s.sweep(t.Context()))
		require.NoError(t, s.sweep(t.Context()))
		assert.Equal(t, []string{"a.left@2", "a.left@2"}, deletions, "it tries again until the tombstone is gone")
	})
}
