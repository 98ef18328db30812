package integration

import (
	"context"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/keyutil"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// endpoint is a client of the agents' listener, set up from the ConfigMap that users can read.
type endpoint struct {
	*http.Client
	t   *testing.T
	url string
}

func newEndpoint(t *testing.T, ns *harness.Namespace) endpoint {
	setting := func(key string) string {
		return ns.Cluster.Namespace(t, "ascendjob-system").
			Kubectl("--as=anyone", "get", "configmap", "ranktable-agent", "-o", "jsonpath={.data."+key+"}")
	}
	ca, err := base64.StdEncoding.DecodeString(setting(tablefile.EnvCA))
	require.NoError(t, err)
	trusted := x509.NewCertPool()
	require.True(t, trusted.AppendCertsFromPEM(ca))
	transport := &http.Transport{
		TLSClientConfig:    &tls.Config{RootCAs: trusted, ServerName: tablefile.ServerName},
		DisableCompression: true,
	}
	address := "https://" + setting(tablefile.EnvServers) + tablefile.Path + "?table=" + ns.Name + "/j"
	return endpoint{&http.Client{Transport: transport}, t, address}
}

func (e endpoint) request(ctx context.Context, token string) *http.Request {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.url, nil)
	require.NoError(e.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	return request
}

func (e endpoint) send(request *http.Request) (code int, body string) {
	response, err := e.Do(request)
	require.NoError(e.t, err)
	text, err := io.ReadAll(response.Body)
	require.NoError(e.t, err)
	require.NoError(e.t, response.Body.Close())
	return response.StatusCode, string(text)
}

func (e endpoint) ask(token string) (code int, body string) {
	return e.send(e.request(e.t.Context(), token))
}

// expiringAt returns a token with another expiry, signed with the sandbox's own key. The cluster
// issues none that lasts less than ten minutes.
func expiringAt(t *testing.T, ns *harness.Namespace, token string, expiry time.Time) string {
	parts := strings.Split(token, ".")
	encoding := base64.RawURLEncoding
	claims, err := encoding.DecodeString(parts[1])
	require.NoError(t, err)
	expiring := regexp.MustCompile(`"exp":\d+`).ReplaceAll(claims, fmt.Appendf(nil, `"exp":%d`, expiry.Unix()))
	signed := parts[0] + "." + encoding.EncodeToString(expiring)
	key, err := keyutil.PrivateKeyFromFile(filepath.Join(ns.Dir, "pki", "tokens.key"))
	require.NoError(t, err)
	digest := sha256.Sum256([]byte(signed))
	r, s, err := ecdsa.Sign(rand.Reader, key.(*ecdsa.PrivateKey), digest[:])
	require.NoError(t, err)
	signature := append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...)
	return signed + "." + encoding.EncodeToString(signature)
}

func TestOnlyAJobsPodsGetItsTable(t *testing.T) {
	ns := manual(t)
	ns.Admit(Job())
	ns.Admit(Job(Named("other")))
	ns.RunPods(6)
	table := string(ns.AwaitTable("j", "").HCCL.Raw)
	server := newEndpoint(t, ns)
	member := ns.AwaitPod("j-worker-0", nil)
	good := tokenFor(t, ns, member, tablefile.Audience)
	for _, token := range []string{good, expiringAt(t, ns, good, time.Now().Add(time.Hour))} {
		code, body := server.ask(token)
		require.Equal(t, http.StatusOK, code, body)
		require.Equal(t, table, body)
	}
	refused := func(why, token string, want int) {
		code, body := server.ask(token)
		assert.Equal(t, want, code, why)
		assert.NotRegexp(t, `rank_id|j-\w+-\d`, body, why)
	}
	lookalike := func(name string, owners []metav1.OwnerReference) string {
		pod, err := ns.Pods.Create(t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Name: name, Labels: member.Labels, Annotations: member.Annotations, OwnerReferences: owners,
			},
			Spec: member.Spec,
		}, metav1.CreateOptions{})
		require.NoError(t, err)
		return tokenFor(t, ns, pod, tablefile.Audience)
	}

	refused("no token", "", http.StatusUnauthorized)
	refused("another audience", tokenFor(t, ns, member, "https://kubernetes.default.svc"), http.StatusUnauthorized)
	refused("no pod", tokenFor(t, ns, nil, tablefile.Audience), http.StatusUnauthorized)
	refused("expired", expiringAt(t, ns, good, time.Now().Add(-time.Second)), http.StatusUnauthorized)
	refused("a wrong signature", good[:strings.LastIndex(good, ".")]+".AAAA", http.StatusUnauthorized)
	otherToken := tokenFor(t, ns, ns.AwaitPod("other-worker-0", nil), tablefile.Audience)
	refused("another job's pod", otherToken, http.StatusForbidden)
	refused("copied labels", lookalike("copy", nil), http.StatusForbidden)
	refused("a copied owner", lookalike("intruder", member.OwnerReferences), http.StatusForbidden)
	assert.Equal(t, table, string(ns.AwaitTable("j", "").HCCL.Raw))

	ns.DeletePod(member.Name)
	ns.RunPod(member.Name, Place(member, 9))
	harness.Eventually(t, func(t *assert.CollectT) {
		assert.Contains(t, string(ns.AwaitTable("j", "").HCCL.Raw), "192.168.0.9")
	})
	refused("a deleted pod, though its review is cached", good, http.StatusForbidden)
}

func TestRequestsAreBounded(t *testing.T) {
	ns := manual(t)
	ns.Admit(Job())
	pods := ns.AwaitPods(3)
	server := newEndpoint(t, ns)
	token := tokenFor(t, ns, &pods[0], tablefile.Audience)
	harness.Eventually(t, func(t *assert.CollectT) {
		code, _ := server.ask(token)
		assert.Equal(t, http.StatusAccepted, code)
	})

	code, _ := server.ask(strings.Repeat("x", 24<<10))
	assert.Equal(t, http.StatusRequestHeaderFieldsTooLarge, code)
	withBody := server.request(t.Context(), token)
	withBody.Body = io.NopCloser(strings.NewReader("x"))
	withBody.ContentLength = 1
	code, _ = server.send(withBody)
	assert.Equal(t, http.StatusBadRequest, code)

	// One of five waiting requests exceeds the limit and gets a response at once. The others get theirs with the table.
	codes := make(chan int)
	for range 5 {
		request := server.request(t.Context(), token)
		request.URL.RawQuery += "&wait=30"
		request.Header.Set("If-None-Match", tablefile.ETag([]byte(tablefile.Initializing)))
		go func() {
			response, err := server.Do(request)
			if assert.NoError(t, err) && assert.NoError(t, response.Body.Close()) {
				codes <- response.StatusCode
			}
		}()
	}
	assert.Equal(t, http.StatusTooManyRequests, <-codes)
	ns.RunPods(3)
	assert.Equal(t, slices.Repeat([]int{http.StatusOK}, 4), []int{<-codes, <-codes, <-codes, <-codes})
}

func TestLargeTableHoldsUpNobodyAndFitsTheAgent(t *testing.T) {
	ns := manual(t)
	const pods = 40
	ns.Admit(Job(Size(pods-1, 8), Resource(ascend.ResourceA5, 8), Delivered(v1.RankTableDelivery{Refresh: true})))
	for node, pod := range ns.AwaitPods(pods) {
		report := Chips(node, 8)
		place := Place(&pod, node)
		for _, device := range report.Devices {
			network := device.Levels[0].Networks[ascend.NetworkUB]
			network.Addresses[0].PlaneID = strings.Repeat("0", 1024)
			network.Addresses = slices.Repeat(network.Addresses, 24)
			device.Levels[0].Networks[ascend.NetworkUB] = network
		}
		place.Annotations = Reported(report)
		ns.RunPod(pod.Name, place)
	}
	ns.AwaitReady("j", pods)

	// The table is larger than the socket buffers, and this client reads none of it.
	server := newEndpoint(t, ns)
	token := tokenFor(t, ns, ns.AwaitPod("j-worker-0", nil), tablefile.Audience)
	stalled, err := server.Do(server.request(t.Context(), token))
	require.NoError(t, err)
	defer func() { assert.NoError(t, stalled.Body.Close()) }()
	require.Greater(t, stalled.ContentLength, int64(8e6))

	agent := startAgent(t, ns, "j-master-0", ascend.RefreshContainer)
	agent.awaitIn("log", "wrote")
	assert.EqualValues(t, stalled.ContentLength, len(agent.read("hccl.json")))
	if runtime.GOOS == "linux" {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", agent.Process.Pid))
		require.NoError(t, err)
		peakKiB, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
		require.NoError(t, err)
		assert.Less(t, peakKiB, 20<<10)
		t.Logf("the agent's peak memory is %d KiB for a table of %d bytes", peakKiB, stalled.ContentLength)
	}
}
