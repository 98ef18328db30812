package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

const (
	year10000      = `"9999-12-31T23:59:59-01:00"`
	plainContainer = `"containers":[{"name":"ascend","image":"i"}]`
)

func TestNoWriteStoresWhatCannotBeRead(t *testing.T) {
	ns := manual(t)
	ns.Create(Job(Suspended(true)))
	ns.AwaitState("j", v1.JobSuspended)
	withMetadata := func(metadata string) string {
		return `{"metadata":{` + metadata + `},"spec":{` + plainContainer + `}}`
	}

	for kind, write := range harness.Writes(withMetadata(`"creationTimestamp":"9999-12-31T23:59:59Z"`)) {
		answer := ns.Send(write)
		assert.Less(t, answer.Code, 300, "%s: %s", kind, answer.Body)
	}
	for field, template := range map[string]string{
		"template.metadata.creationTimestamp":         withMetadata(`"creationTimestamp":` + year10000),
		"template.metadata.managedFields[0].fieldsV1": withMetadata(`"managedFields":[{"fieldsV1":{"a":1e999}}]`),
		"at most 32 levels": withMetadata(
			`"managedFields":[{"fieldsV1":` + Nested(9990) + `}]`),
		"template.spec.overhead[cpu]": `{"spec":{"overhead":{"cpu":"1000E"},` + plainContainer + `}}`,
		"volumeClaimTemplate.metadata.deletionTimestamp": `{"spec":{"volumes":[{"name":"v","ephemeral":` +
			`{"volumeClaimTemplate":` +
			`{"metadata":{"deletionTimestamp":"0000-01-01T00:00:00+01:00"}}}}],` + plainContainer + `}}`,
	} {
		for kind, write := range harness.Writes(template) {
			answer := ns.Send(write)
			assert.Equal(t, 4, answer.Code/100, "%s, %s", field, kind)
			assert.Contains(t, answer.Body, field, kind)
		}
	}
	tooDeepForAList := harness.Writes(withMetadata(`"managedFields":[{"fieldsV1":` + Nested(9991) + `}]`))["create"]
	assert.Contains(t, ns.Send(tooDeepForAList).Body, "template.metadata.managedFields[0].fieldsV1")
	for field, patch := range map[string]struct{ path, body string }{
		"status.startTime": {"/j/status", `{"status":{"startTime":` + year10000 + `}}`},
		"status: Too long": {
			"/j/status", `{"status":{"waitingFor":"` + strings.Repeat("x", 300<<10) + `"}}`,
		},
		"metadata.managedFields[0].time": {"/j", `{"metadata":{"managedFields":[{"time":` + year10000 + `}]}}`},
		"metadata.creationTimestamp":     {"/j/scale", `{"metadata":{"creationTimestamp":` + year10000 + `}}`},
	} {
		answer := ns.Send(harness.Request{
			Method:      http.MethodPatch,
			Path:        patch.path + "?dryRun=All",
			ContentType: string(types.MergePatchType),
			Body:        patch.body,
		})
		assert.Equal(t, http.StatusUnprocessableEntity, answer.Code, field)
		assert.Contains(t, answer.Body, field)
	}
}

func TestAWebhookCannotMakeAJobUnreadable(t *testing.T) {
	ns := manual(t)
	serveWebhook(t, ns, v1.GroupName, "ascendjobs", func(*admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		patch := `[{"op":"add","path":"/spec/replicaSpecs/Worker/template/metadata",` +
			`"value":{"creationTimestamp":` + year10000 + `}}]`
		return admissionv1.AdmissionResponse{
			Allowed: true, PatchType: ptr.To(admissionv1.PatchTypeJSONPatch), Patch: []byte(patch),
		}
	})
	harness.Eventually(t, func(ct *assert.CollectT) {
		_, err := ns.Jobs.Create(t.Context(), Job(), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		assert.True(ct, apierrors.IsInvalid(err), "%v", err)
		assert.ErrorContains(ct, err, "spec.replicaSpecs[Worker].template.metadata.creationTimestamp")
	})
}

func TestConcurrentJSONPatchesAllLand(t *testing.T) {
	const writers = 8
	ns := manual(t)
	ns.Create(Job())
	var group errgroup.Group
	for i := range writers {
		group.Go(func() error {
			patch := fmt.Appendf(nil, `[{"op":"copy","from":"/metadata/name","path":"/metadata/labels/l%d"}]`, i)
			_, err := ns.Jobs.Patch(t.Context(), "j", types.JSONPatchType, patch, metav1.PatchOptions{})
			return err
		})
	}
	require.NoError(t, group.Wait())
	scale := `[{"op":"test","path":"/kind","value":"Scale"},{"op":"replace","path":"/spec/replicas","value":3}]`
	ns.Kubectl("patch", "acjob", "j", "--subresource=scale", "--type=json", "-p", scale)
	job, err := ns.Jobs.Get(t.Context(), "j", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Len(t, job.Labels, writers+1)
	assert.EqualValues(t, 3, *job.Spec.ReplicaSpecs["Worker"].Replicas)
}

func TestErrorsAreCapped(t *testing.T) {
	ns := manual(t)
	job := Job(Container(func(c *corev1.Container) { c.Ports = make([]corev1.ContainerPort, 100) }))
	_, err := ns.Jobs.Create(t.Context(), job, metav1.CreateOptions{})
	assert.Len(t, invalidFields(t, err), 50)

	ns.Create(Job())
	labels := `{"metadata":{"labels":{` + Repeat(500, `"# `+strings.Repeat("x", 400)+`":""`) + `}}}`
	_, err = ns.Jobs.Patch(t.Context(), "j", types.MergePatchType, []byte(labels), metav1.PatchOptions{})
	assert.Len(t, invalidFields(t, err), 50)
	assert.ErrorContains(t, err, "more errors")
	assert.LessOrEqual(t, len(err.Error()), 16<<10)
}

func TestRankTablesAreListedInPages(t *testing.T) {
	ns := manual(t)
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		ns.Create(Job(Named(name), Label("wanted", fmt.Sprint(name != "b"))))
		_, err := ns.Tables.Get(t.Context(), name, metav1.GetOptions{})
		require.NoError(t, err)
	}
	options := metav1.ListOptions{Limit: 2, LabelSelector: "wanted=true"}
	first, err := ns.Tables.List(t.Context(), options)
	require.NoError(t, err)
	require.Len(t, first.Items, 2)
	ns.Create(Job(Named("a2"), Label("wanted", "false")))

	options.Continue = first.Continue
	second, err := ns.Tables.List(t.Context(), options)
	require.NoError(t, err)
	require.Len(t, second.Items, 2)
	assert.Equal(t, []string{"a", "c", "d", "e"},
		[]string{first.Items[0].Name, first.Items[1].Name, second.Items[0].Name, second.Items[1].Name})
	assert.Empty(t, second.Continue)
	assert.Equal(t, first.ResourceVersion, second.ResourceVersion)

	listed := ns.Kubectl("get", "ranktables", "--chunk-size=1", "-l", "wanted=true", "-o", "name")
	assert.Len(t, strings.Fields(listed), 4)
	_, err = ns.Tables.List(t.Context(), metav1.ListOptions{Continue: "nonsense"})
	assert.True(t, apierrors.IsBadRequest(err), "%v", err)
}
