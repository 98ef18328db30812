package inventory_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	it "github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory/inventorytest"
)

// serve answers with a list for each path and continue token, and forbids everything else.
func serve(t *testing.T, pages map[string]any) *client.Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.NotEmpty(t, r.URL.Query().Get("limit"))
		assert.Contains(t, r.Header.Get("Accept"), "protobuf")
		page, ok := pages[r.URL.Path+r.URL.Query().Get("continue")]
		if !ok {
			http.Error(w, "no", http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		assert.NoError(t, json.NewEncoder(w).Encode(page))
	}))
	t.Cleanup(server.Close)
	core, err := coreclient.NewForConfig(&rest.Config{Host: server.URL, QPS: -1})
	require.NoError(t, err)
	return &client.Client{Core: core, Namespace: "mine"}
}

func TestReadFallsBackToTheCallersNamespace(t *testing.T) {
	request := inventory.Request{Parts: []inventory.Part{inventory.Nodes, inventory.Pods, inventory.Health}}
	c, err := inventory.Read(t.Context(), serve(t, map[string]any{
		"/api/v1/nodes": corev1.NodeList{
			ListMeta: metav1.ListMeta{Continue: "#2"}, Items: []corev1.Node{*it.Node("a", 2)},
		},
		"/api/v1/nodes#2":              corev1.NodeList{Items: []corev1.Node{*it.Node("b", 2)}},
		"/api/v1/namespaces/mine/pods": corev1.PodList{Items: []corev1.Pod{*it.BarePod("mine", "p", "b", 0)}},
	}), request)
	require.NoError(t, err)
	require.Len(t, c.Nodes, 2)
	assert.Equal(t, "0:held+p 1:unknown", states(c.Node("b")))
	require.Len(t, c.Gaps, 2)
	assert.Contains(t, c.Gaps[0].String(), "pods outside the namespace mine: ")
	assert.Contains(t, c.Gaps[1].String(), "the health reports: ")
	assert.True(t, c.Has(inventory.Nodes))
	assert.False(t, c.Has(inventory.Pods))
	assert.False(t, c.Has(inventory.Jobs), "it was not asked for")

	_, err = inventory.Read(t.Context(), serve(t, nil), request)
	assert.ErrorContains(t, err, "get nodes")
}
