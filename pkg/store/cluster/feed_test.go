package cluster

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/value/encrypt/identity"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store/space"
)

type onlyVersioner struct{ storage.Interface }

func (onlyVersioner) Versioner() storage.Versioner { return storage.APIObjectVersioner{} }

func newFeed() *feed {
	monitor, _ := newMonitor()
	return &feed{
		Interface:   onlyVersioner{},
		keys:        &keyValues{},
		monitor:     monitor,
		ledger:      space.NewLedger(space.Limits{}),
		sweeper:     &sweeper{tombstones: map[string]tombstone{}},
		transformer: identity.NewEncryptCheckTransformer(),
		codec:       unstructured.UnstructuredJSONScheme,
		newJob:      func() runtime.Object { return &unstructured.Unstructured{} },
	}
}

func newJob() *envelope {
	return newJobEnvelope("a/b", pack([]byte(`{"kind":"Job","metadata":{"namespace":"a","name":"b"}}`)))
}

func TestFeedTranslatesEachEventIntoOne(t *testing.T) {
	f := newFeed()
	for i, step := range []struct {
		change   watch.EventType
		envelope *envelope
		want     watch.EventType
		jobs     int
	}{
		{watch.Added, newJob(), watch.Added, 1},
		{watch.Modified, newJob(), watch.Modified, 1},
		{watch.Modified, ownAnchor(0, 1), watch.Bookmark, 1},
		{watch.Added, newEnvelope(barrierName, ""), watch.Bookmark, 1},
		{watch.Deleted, newEnvelope(barrierName, ""), watch.Bookmark, 1},
		{watch.Bookmark, &envelope{}, watch.Bookmark, 1},
		// The tombstone is the job's deletion, and the removal of its envelope is not another.
		{watch.Modified, buried(newJob()), watch.Deleted, 0},
		{watch.Deleted, buried(newJob()), watch.Bookmark, 0},
		// A terminating envelope keeps its job. It goes with its finalizer, so no tombstone is stored.
		{watch.Added, newJob(), watch.Added, 1},
		{watch.Modified, terminating(newJob()), watch.Modified, 1},
		{watch.Deleted, terminating(newJob()), watch.Deleted, 0},
	} {
		revision := int64(i + 1)
		event := f.translate(t.Context(), watch.Event{Type: step.change, Object: at(revision, step.envelope)})
		require.Equal(t, step.want, event.Type, "step %d", revision)
		job := event.Object.(metav1.Object)
		assert.Equal(t, versionOf(revision), job.GetResourceVersion())
		assert.Equal(t, step.want != watch.Bookmark, job.GetName() == "b", "step %d", revision)
		assert.Nil(t, job.GetDeletionTimestamp(), "step %d", revision)
		assert.EqualValues(t, step.jobs, f.ledger.Totals().Jobs, "step %d", revision)
		assert.Equal(t, revision, f.monitor.watchedRevision())
	}
}

func TestFeedEndsTheWatch(t *testing.T) {
	newEpoch := ownAnchor(1, 0)
	newEpoch.Epoch = "next"
	for name, c := range map[string]struct {
		change watch.EventType
		object runtime.Object
		code   int32
		stops  bool
	}{
		"a new epoch":            {watch.Modified, newEpoch, http.StatusGone, false},
		"kube-apiserver's error": {watch.Error, &apierrors.NewResourceExpired("").ErrStatus, http.StatusGone, false},
		"an undecodable job":     {watch.Added, at(1, newJobEnvelope("a/b", "")), http.StatusServiceUnavailable, false},
		"a terminating anchor":   {watch.Modified, terminating(ownAnchor(1, 0)), http.StatusServiceUnavailable, true},
		"a deleted anchor":       {watch.Deleted, ownAnchor(1, 0), http.StatusServiceUnavailable, true},
	} {
		f := newFeed()
		event := f.translate(t.Context(), watch.Event{Type: c.change, Object: c.object})
		require.Equal(t, watch.Error, event.Type, name)
		assert.Equal(t, c.code, event.Object.(*metav1.Status).Code, name)
		assert.Equal(t, c.stops, f.monitor.err() != nil, name)
		assert.Zero(t, f.monitor.watchedRevision(), name)
	}
}
