package cluster

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

const storeID = "the-store"

type handlerTransport http.HandlerFunc

func (h handlerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response := httptest.NewRecorder()
	h(response, request)
	return response.Result(), nil
}

// fakeClient gets its responses from a function, which returns an object or an API error. For nil, the response is that
// of a path that is not served.
func fakeClient(t *testing.T, respond func(*http.Request) any) client {
	handle := func(w http.ResponseWriter, request *http.Request) {
		body := respond(request)
		if body == nil {
			http.NotFound(w, request)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if err, failed := body.(*apierrors.StatusError); failed {
			status := err.ErrStatus
			status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
			w.WriteHeader(int(status.Code))
			body = status
		}
		require.NoError(t, json.NewEncoder(w).Encode(body))
	}
	envelopes, err := newClient(&rest.Config{Transport: handlerTransport(handle), QPS: -1})
	require.NoError(t, err)
	return envelopes
}

func absent(name string) *apierrors.StatusError {
	return apierrors.NewNotFound(names.Envelopes.GroupResource(), name)
}

func at(revision int64, e *envelope) *envelope {
	e.ResourceVersion = versionOf(revision)
	return e
}

func buried(e *envelope) *envelope {
	metav1.SetMetaDataAnnotation(&e.ObjectMeta, annotationTombstone, "true")
	return e
}

func terminating(e *envelope) *envelope {
	e.DeletionTimestamp = ptr.To(metav1.Now())
	return e
}

func anchorAt(revision int64, identity store.Identity) *envelope {
	encoded, _ := json.Marshal(identity)
	return at(revision, newEnvelope(names.Anchor, pack(encoded)))
}

func ownAnchor(revision int64, sequence uint64) *envelope {
	return anchorAt(revision, store.Identity{ID: storeID, Sequence: sequence})
}

func listAt(revision int64, items ...envelope) *envelopeList {
	return &envelopeList{ListMeta: metav1.ListMeta{ResourceVersion: versionOf(revision)}, Items: items}
}

// newMonitor also returns the causes for which the monitor stops.
func newMonitor() (*monitor, chan error) {
	causes := make(chan error, 2)
	return &monitor{id: storeID, onStop: func(cause error) { causes <- cause }}, causes
}
