package supervision

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/podtoken"
)

// rig is a leading hub with the jobs a and b. The pods a-0, a-1 and b-0 have their names as their UIDs.
type rig struct {
	*Hub
	t           *testing.T
	url         string
	stopLeading func()
	jobs        map[string]*v1.AscendJob
	pods        map[string]*corev1.Pod
	// wakes has a text such as "a true" for each sync that the hub asks for.
	wakes chan string
}

var holding = heartbeat.Directive{Hold: true, Start: true, Interval: 1000}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, jobs: map[string]*v1.AscendJob{}, pods: map[string]*corev1.Pod{}, wakes: make(chan string, 1000)}
	r.Hub = NewHub(func(job types.NamespacedName, urgent bool) { r.wakes <- fmt.Sprint(job.Name, " ", urgent) })
	r.stopLeading = r.Lead()
	t.Cleanup(r.stopLeading)
	for name, pods := range map[string]int{"a": 2, "b": 1} {
		job := &v1.AscendJob{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name)}}
		r.jobs[name] = job
		r.Publish(job, pods, holding)
		owner := metav1.NewControllerRef(job, v1.SchemeGroupVersion.WithKind("AscendJob"))
		for i := range pods {
			pod := fmt.Sprint(name, "-", i)
			r.pods[pod] = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
				Namespace: "ns", Name: pod, UID: types.UID(pod), OwnerReferences: []metav1.OwnerReference{*owner},
			}}
		}
	}

	// The last part of a token is NAME/UID.
	kube := fake.NewClientset()
	kube.PrependReactor("create", "tokenreviews", func(action clienttesting.Action) (bool, runtime.Object, error) {
		review := action.(clienttesting.CreateAction).GetObject().(*authenticationv1.TokenReview)
		name, uid, _ := strings.Cut(strings.Split(review.Spec.Token, ".")[2], "/")
		review.Status = authenticationv1.TokenReviewStatus{Authenticated: name != "", Audiences: review.Spec.Audiences}
		review.Status.User.Username = serviceaccount.MakeUsername("ns", "default")
		review.Status.User.Extra = map[string]authenticationv1.ExtraValue{
			serviceaccount.PodNameKey: {name}, serviceaccount.PodUIDKey: {uid},
		}
		return true, review, nil
	})
	server := httptest.NewServer(Endpoint{
		Hub:    r.Hub,
		Tokens: podtoken.NewReviewer(kube.AuthenticationV1().TokenReviews(), "test"),
		Pod:    func(_, name string) *corev1.Pod { return r.pods[name] },
		Leader: func() string { return "leader:8444" },
	})
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *rig) request(identity string) *http.Response {
	claims := fmt.Appendf(nil, `{"aud":["test"],"exp":%d}`, time.Now().Add(time.Hour).Unix())
	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodGet, r.url+heartbeat.Path, nil)
	require.NoError(r.t, err)
	request.Header.Set("Authorization", "Bearer ."+base64.RawURLEncoding.EncodeToString(claims)+"."+identity)
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", heartbeat.Protocol)
	response, err := http.DefaultClient.Do(request)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

type client struct {
	io.Writer
	t     *testing.T
	lines *bufio.Scanner
}

// connect returns a client that has sent its first report.
func (r *rig) connect(pod string) client {
	response := r.request(pod + "/" + pod)
	require.Equal(r.t, http.StatusSwitchingProtocols, response.StatusCode)
	c := client{Writer: response.Body.(io.Writer), t: r.t, lines: bufio.NewScanner(response.Body)}
	c.report(heartbeat.Report{Phase: heartbeat.Running})
	return c
}

func (c client) next() (directive heartbeat.Directive) {
	require.True(c.t, c.lines.Scan(), "the connection is closed")
	require.NoError(c.t, json.Unmarshal(c.lines.Bytes(), &directive))
	return directive
}

func (c client) report(report heartbeat.Report) heartbeat.Directive {
	require.NoError(c.t, json.NewEncoder(c).Encode(report))
	return c.next()
}

func (r *rig) takeWakes() (wakes []string) {
	for len(r.wakes) > 0 {
		wakes = append(wakes, <-r.wakes)
	}
	return wakes
}

func TestOnlyTheFirstCrashAndTheLastStopAreUrgent(t *testing.T) {
	r := newRig(t)
	first := r.connect("a-0")
	second := r.connect("a-1")
	assert.Equal(t, []string{"a false", "a false"}, r.takeWakes())
	assert.Equal(t, holding, first.report(heartbeat.Report{Phase: heartbeat.Running, Age: 5}))
	assert.Empty(t, r.takeWakes(), "a routine report costs no sync")

	crash := heartbeat.Report{Phase: heartbeat.Stopping, Exit: &heartbeat.Exit{Code: 1}}
	first.report(crash)
	second.report(crash)
	assert.Equal(t, []string{"a true", "a false"}, r.takeWakes())

	stop := heartbeat.Directive{Attempt: 1, Hold: true}
	r.Publish(r.jobs["a"], 2, stop)
	for _, c := range []client{first, second} {
		assert.Equal(t, stop, c.next())
		c.report(heartbeat.Report{Phase: heartbeat.Stopped, Target: 1})
	}
	assert.Equal(t, []string{"a false", "a true"}, r.takeWakes())
}

func TestAPodOfAnEarlierGangIsNeverStarted(t *testing.T) {
	r := newRig(t)
	old := r.connect("b-0")
	r.jobs["b"].Status.GangGeneration++
	r.Publish(r.jobs["b"], 1, heartbeat.Directive{Attempt: 1, Start: true, Hold: true, Interval: 1000})
	assert.Equal(t, heartbeat.Directive{Interval: 1000}, old.next())
}

func TestOnlyAKnownPodConnectsAndOnlyToTheLeader(t *testing.T) {
	r := newRig(t)
	assert.Equal(t, http.StatusUnauthorized, r.request("").StatusCode)
	assert.Equal(t, http.StatusServiceUnavailable, r.request("a-0/an-earlier-pod").StatusCode)
	assert.Equal(t, http.StatusServiceUnavailable, r.request("c-0/c-0").StatusCode)

	replaced := r.connect("a-0")
	deleted := r.connect("a-0")
	assert.False(t, replaced.lines.Scan(), "a pod has one connection")
	r.ForgetPod(r.pods["a-0"])
	assert.False(t, deleted.lines.Scan())
	assert.Empty(t, r.Reports(r.jobs["a"]))

	other := r.connect("b-0")
	r.stopLeading()
	assert.False(t, other.lines.Scan())
	response := r.request("b-0/b-0")
	assert.Equal(t, http.StatusMisdirectedRequest, response.StatusCode)
	assert.Equal(t, "leader:8444", response.Header.Get(heartbeat.HeaderLeader))
}

func TestAReportIsBoundedAndStaysInItsJob(t *testing.T) {
	r := newRig(t)
	operations := make([]heartbeat.Operation, 200)
	operations[0].Group = strings.Repeat("g", 1000)
	r.connect("a-0").report(heartbeat.Report{
		Exit: &heartbeat.Exit{Code: -5, Message: strings.Repeat("m", 10000)},
		Signs: heartbeat.Signs{
			Steps: &heartbeat.Steps{Step: -1}, Collectives: &heartbeat.Collectives{Waiting: operations},
		},
	})
	report := r.Reports(r.jobs["a"])["a-0"]
	assert.Equal(t, heartbeat.Exit{Code: 255, Message: strings.Repeat("m", heartbeat.MaxMessageBytes)}, *report.Exit)
	assert.Zero(t, report.Steps.Step)
	assert.Len(t, report.Collectives.Waiting, heartbeat.MaxGroups)
	assert.Len(t, report.Collectives.Waiting[0].Group, heartbeat.MaxGroupIDBytes)
	assert.Empty(t, r.Reports(r.jobs["b"]))

	for _, text := range []string{"not JSON\n", `{"phase":"` + strings.Repeat("x", heartbeat.MaxLineBytes)} {
		c := r.connect("a-1")
		_, _ = io.WriteString(c, text) // The server may close the connection before the end.
		assert.False(t, c.lines.Scan())
	}
}

func TestReconnectingDoesNotResetTheRateLimit(t *testing.T) {
	r := newRig(t)
	large := heartbeat.Report{Exit: &heartbeat.Exit{Message: strings.Repeat("m", heartbeat.MaxLineBytes-100)}}
	began := time.Now()
	c := r.connect("b-0")
	c.report(large)
	c.report(large) // Its answer shows that the first has been charged.
	r.connect("b-0")
	job := r.jobOf(r.pods["b-0"])
	job.mu.Lock()
	defer job.mu.Unlock()
	refilled := time.Since(began).Seconds() * reportBytesPerSecond
	assert.Less(t, job.pods["b-0"].limiter.Tokens(), heartbeat.MaxLineBytes+refilled)
}
