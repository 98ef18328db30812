package integration

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// serveWebhook has review called for each create of a resource in the namespace, from soon on.
func serveWebhook(t *testing.T, ns *harness.Namespace, group, resource string,
	review func(*admissionv1.AdmissionRequest) admissionv1.AdmissionResponse) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var message admissionv1.AdmissionReview
		if assert.NoError(t, json.NewDecoder(r.Body).Decode(&message)) {
			response := review(message.Request)
			response.UID = message.Request.UID
			message.Response = &response
			_ = json.NewEncoder(w).Encode(message) // The caller may have given up.
		}
	}))
	t.Cleanup(server.Close)
	configurations := ns.Kube.AdmissionregistrationV1().MutatingWebhookConfigurations()
	_, err := configurations.Create(t.Context(), &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: ns.Name},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name: "test.example.com",
			ClientConfig: registrationv1.WebhookClientConfig{
				URL:      &server.URL,
				CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule: registrationv1.Rule{
					APIGroups:   []string{group},
					APIVersions: []string{"v1"},
					Resources:   []string{resource},
				},
			}},
			NamespaceSelector: &metav1.LabelSelector{
				MatchLabels: map[string]string{corev1.LabelMetadataName: ns.Name},
			},
			SideEffects:             ptr.To(registrationv1.SideEffectClassNone),
			TimeoutSeconds:          ptr.To[int32](30),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
}

// interceptPods returns once review sees every pod that is really created in the namespace.
func interceptPods(t *testing.T, ns *harness.Namespace, review func(name string) (rejection metav1.Status)) {
	serveWebhook(t, ns, "", "pods", func(request *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		rejection := metav1.Status{Message: "probe seen"}
		if !*request.DryRun {
			rejection = review(request.Name)
		}
		return admissionv1.AdmissionResponse{Allowed: rejection.Message == "", Result: &rejection}
	})
	probe := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "probe"},
		Spec:       Job().Spec.ReplicaSpecs["Master"].Template.Spec,
	}
	harness.Eventually(t, func(ct *assert.CollectT) {
		_, err := ns.Pods.Create(t.Context(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		assert.ErrorContains(ct, err, "probe seen")
	})
}

func TestWebhookChangesAJob(t *testing.T) {
	ns := manual(t)
	serveWebhook(t, ns, v1.GroupName, "ascendjobs", func(*admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		patch := []byte(`[{"op":"add","path":"/spec/schedulerName","value":"from-webhook"}]`)
		return admissionv1.AdmissionResponse{
			Allowed: true, PatchType: ptr.To(admissionv1.PatchTypeJSONPatch), Patch: patch,
		}
	})
	harness.Eventually(t, func(ct *assert.CollectT) {
		job, err := ns.Jobs.Create(t.Context(), Job(), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		require.NoError(ct, err)
		assert.Equal(ct, "from-webhook", job.Spec.SchedulerName)
	})
}

func TestRefusedPodIsShownAndRetriedAlone(t *testing.T) {
	ns := manual(t)
	var allow atomic.Bool
	var firstTries, otherTries atomic.Int32
	interceptPods(t, ns, func(name string) metav1.Status {
		switch {
		case allow.Load():
			return metav1.Status{}
		case name == "j-master-0":
			firstTries.Add(1)
		default:
			otherTries.Add(1)
		}
		return metav1.Status{Message: "not\x1b[2J today"}
	})

	ns.Admit(Job(Size(20, 8)))
	job := ns.AwaitWaitingFor("j", "not [2J today")
	assert.Equal(t, "PodCreateFailed", job.Status.Conditions[0].Reason)
	harness.Eventually(t, func(t *assert.CollectT) { assert.GreaterOrEqual(t, firstTries.Load(), int32(3)) })
	assert.Zero(t, otherTries.Load(), "a rejection costs one request, however large the job")

	allow.Store(true)
	ns.AwaitPods(21)
	ns.AwaitJob("j", func(t *assert.CollectT, status v1.AscendJobStatus) {
		assert.Equal(t, "JobCreated", status.Conditions[0].Reason)
	})
}

func TestAJobYieldsWhenToldToSlowDown(t *testing.T) {
	const pods, acceptedFirst = 120, 32
	ns := manual(t)
	var mu sync.Mutex
	accepted := 0
	rejections := map[string]int{}
	insisted := false
	interceptPods(t, ns, func(name string) metav1.Status {
		mu.Lock()
		defer mu.Unlock()
		if insisted || accepted < acceptedFirst {
			accepted++
			return metav1.Status{}
		}
		rejections[name]++
		insisted = rejections[name] == 3
		return apierrors.NewTooManyRequests("busy", 1).ErrStatus
	})

	ns.Admit(Job(Size(pods-1, 1)))
	ns.AwaitPods(pods)
	mu.Lock()
	defer mu.Unlock()
	assert.True(t, insisted)
	assert.LessOrEqual(t, len(rejections), acceptedFirst+1,
		"each success allows one more request, and no other pod is tried while those wait")
	assert.Equal(t, pods, accepted)
	for _, event := range ns.Events(t) {
		assert.NotEqual(t, corev1.EventTypeWarning, event.Type, event.Message)
	}
}

func TestAHangingWebhookBlocksNoOtherNamespace(t *testing.T) {
	const workers, jobs = 32, 70
	stuck := manual(t)
	webhook := stuck.Hang(registrationv1.Create, "pods")
	for i := range jobs {
		stuck.Create(Job(Named("j"+strconv.Itoa(i)), Scheduler(corev1.DefaultSchedulerName)))
	}
	require.NoError(t, webhook.AwaitRequests(t.Context(), workers))

	healthy := stuck.NewNamespace(t)
	healthy.Admit(Job(Restart(v1.RestartPolicyExitCode)))
	healthy.RunPods(3)
	healthy.Exit("j-worker-0", 137)
	healthy.AwaitPod("j-worker-0", hasVersion("1"))
	assert.Less(t, webhook.Requests(), jobs, "the healthy job has not waited for each of the others to have its turn")
}
