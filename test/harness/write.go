package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// Request is sent as it is written, so it can be what no typed client would send.
type Request struct {
	Method string
	// Path follows the namespace's "ascendjobs", and may have a query.
	Path        string
	ContentType string
	Body        string
}

// Answer is the response to a Request.
type Answer struct {
	Code int
	Body string
}

// currentVersion stands for the resourceVersion of the job "j" in the body of an update.
const currentVersion = "CURRENT-VERSION"

// Send makes a request through kube-apiserver. An update is repeated if the job changes meanwhile.
func (n *Namespace) Send(request Request) Answer {
	n.t.Helper()
	for request.Method == http.MethodPut {
		job, err := n.Jobs.Get(n.ctx, "j", metav1.GetOptions{})
		require.NoError(n.t, err)
		update := request
		update.Body = strings.Replace(request.Body, currentVersion, job.ResourceVersion, 1)
		if answer := n.send(update); answer.Code != http.StatusConflict {
			return answer
		}
	}
	return n.send(request)
}

func (n *Namespace) send(request Request) Answer {
	n.t.Helper()
	client, err := rest.HTTPClientFor(n.Config)
	require.NoError(n.t, err)
	url := fmt.Sprintf("%s/apis/mindxdl.gitee.com/v1/namespaces/%s/ascendjobs%s", n.Config.Host, n.Name, request.Path)
	sent, err := http.NewRequestWithContext(n.ctx, request.Method, url, strings.NewReader(request.Body))
	require.NoError(n.t, err)
	sent.Header.Set("Content-Type", request.ContentType)
	response, err := client.Do(sent)
	require.NoError(n.t, err)
	defer func() { _ = response.Body.Close() }() // The body has been read.
	body, err := io.ReadAll(response.Body)
	require.NoError(n.t, err)
	return Answer{Code: response.StatusCode, Body: string(body)}
}

// Writes returns a request of each kind that gives the job "j" a Worker with this template, which is JSON. All are dry
// runs.
func Writes(template string) map[string]Request {
	master, _ := json.Marshal(fixture.Job().Spec.ReplicaSpecs["Master"]) // The fixture can be encoded.
	job := func(metadata string) string {
		return fmt.Sprintf(`{"apiVersion":"mindxdl.gitee.com/v1","kind":"AscendJob",`+
			`"metadata":{%s,"labels":{"framework":"pytorch"}},`+
			`"spec":{"replicaSpecs":{"Master":%s,"Worker":{"template":%s}}}}`, metadata, master, template)
	}
	patch := `{"spec":{"replicaSpecs":{"Worker":{"template":` + template + `}}}}`
	// The patch first puts the template in a place where it has no meaning.
	operations := `[{"op":"add","path":"/x","value":` + template + `},` +
		`{"op":"move","from":"/x","path":"/spec/replicaSpecs/Worker/template"}]`
	updated := job(fmt.Sprintf(`"name":"j","resourceVersion":%q`, currentVersion))
	const dryRun, apply = "?dryRun=All", "?dryRun=All&fieldManager=test&force=true"
	return map[string]Request{
		"create":          {http.MethodPost, dryRun, "application/json", job(`"name":"new"`)},
		"create as YAML":  {http.MethodPost, dryRun, "application/yaml", "---\n" + job(`"name":"new"`)},
		"create by apply": {http.MethodPatch, "/new" + apply, "application/apply-patch+yaml", job(`"name":"new"`)},
		"update":          {http.MethodPut, "/j" + dryRun, "application/json", updated},
		"apply":           {http.MethodPatch, "/j" + apply, "application/apply-patch+yaml", job(`"name":"j"`)},
		"merge patch":     {http.MethodPatch, "/j" + dryRun, "application/merge-patch+json", patch},
		"strategic patch": {http.MethodPatch, "/j" + dryRun, "application/strategic-merge-patch+json", patch},
		"JSON patch":      {http.MethodPatch, "/j" + dryRun, "application/json-patch+json", operations},
	}
}
