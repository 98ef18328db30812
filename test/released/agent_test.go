package released

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// A pod keeps its agent for weeks, so an old agent meets a new server, and after a rollback a new agent meets an old
// server. These tests play the released side of each pair, and spell out the protocol instead of importing it.
const (
	// audience is also the name in the server's certificate.
	audience     = "ranktable.mindxdl.gitee.com"
	tablePath    = "/v1/table"
	initializing = `{"status":"initializing"}`
)

func etagOf(table string) string { return fmt.Sprintf(`"%.16x"`, sha256.Sum256([]byte(table))) }

func TestAgentSpeaksToAReleasedServer(t *testing.T) {
	const table = `{"status":"completed"}`
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey(audience, nil, nil)
	require.NoError(t, err)
	certificate, err := tls.X509KeyPair(certPEM, keyPEM)
	require.NoError(t, err)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		assert.Equal(t, "GET "+tablePath, request.Method+" "+request.URL.Path)
		assert.Equal(t, "Bearer secret", request.Header.Get("Authorization"))
		assert.Equal(t, "ns/j", request.URL.Query().Get("table"))
		assert.Regexp(t, `^\d+$`, request.URL.Query().Get("wait"))
		w.Header().Set("ETag", etagOf(table))
		_, err := io.WriteString(w, table)
		assert.NoError(t, err)
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	defer server.Close()

	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "token"), []byte("secret"), 0o600))
	agent := exec.CommandContext(t.Context(), harness.Path("bin", "ranktable-agent"),
		"--table=ns/j", "--mode=0640", "--timeout=20s", "--dir="+dir, "--token-file=token", "--termination-log=log")
	agent.Dir = dir
	agent.Env = []string{
		"RANKTABLE_SERVERS=" + server.Listener.Addr().String(),
		"RANKTABLE_CA=" + base64.StdEncoding.EncodeToString(certPEM),
	}
	harness.Run(agent, "").Succeeded(t)

	written, err := os.ReadFile(filepath.Join(dir, "hccl.json"))
	require.NoError(t, err)
	assert.Equal(t, table, string(written))
	assert.FileExists(t, filepath.Join(dir, "version"))
}

// releasedAgent sends the requests that the released agent sends.
type releasedAgent struct {
	client *http.Client
	url    string
	token  string
}

type response struct {
	code       int
	etag, body string
}

// newReleasedAgent reads its settings from the pod's spec, and checks them.
func newReleasedAgent(t *testing.T, ns *harness.Namespace, pod *corev1.Pod) releasedAgent {
	container := pod.Spec.InitContainers[0]
	assert.Equal(t, []string{"--table=" + ns.Name + "/j", "--mode=0644", "--timeout=1800s"}, container.Args)
	var mounts []string
	for _, mount := range container.VolumeMounts {
		mounts = append(mounts, mount.MountPath)
	}
	assert.Subset(t, mounts, []string{"/ranktable", "/var/run/secrets/ranktable"})
	assert.Equal(t, audience+" token", ns.Kubectl("get", "pod", pod.Name, "-o",
		`jsonpath={.spec.volumes[*].projected.sources[?(@.serviceAccountToken.audience)].*['audience','path']}`))

	configMaps := ns.Kube.CoreV1().ConfigMaps("ascendjob-system")
	settings, err := configMaps.Get(t.Context(), "ranktable-agent", metav1.GetOptions{})
	require.NoError(t, err)
	for _, name := range []string{"RANKTABLE_SERVERS", "RANKTABLE_CA"} {
		require.Contains(t, container.Env, corev1.EnvVar{Name: name, Value: settings.Data[name]})
	}
	ca, err := base64.StdEncoding.DecodeString(settings.Data["RANKTABLE_CA"])
	require.NoError(t, err)
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: audience, MinVersion: tls.VersionTLS13}
	require.True(t, config.RootCAs.AppendCertsFromPEM(ca))

	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences:      []string{audience},
		BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name},
	}}
	accounts := ns.Kube.CoreV1().ServiceAccounts(ns.Name)
	issued, err := accounts.CreateToken(t.Context(), "default", request, metav1.CreateOptions{})
	require.NoError(t, err)
	return releasedAgent{
		client: &http.Client{Transport: &http.Transport{TLSClientConfig: config}},
		url:    "https://" + settings.Data["RANKTABLE_SERVERS"] + tablePath,
		token:  issued.Status.Token,
	}
}

func (a releasedAgent) get(t require.TestingT, query, seenETag string) response {
	request, err := http.NewRequest(http.MethodGet, a.url+"?"+query, nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+a.token)
	request.Header.Set("If-None-Match", seenETag)
	answer, err := a.client.Do(request)
	require.NoError(t, err)
	body, err := io.ReadAll(answer.Body)
	require.NoError(t, err)
	require.NoError(t, answer.Body.Close())
	return response{code: answer.StatusCode, etag: answer.Header.Get("ETag"), body: string(body)}
}

func testAgentListener(t *testing.T, cluster *harness.Cluster) {
	ns := cluster.NewNamespace(t)
	ns.Admit(onePodJob(fixture.Delivered(v1.RankTableDelivery{})))
	agent := newReleasedAgent(t, ns, ns.AwaitPod(podName, nil))
	query := "table=" + ns.Name + "/j&wait="
	harness.Eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, http.StatusAccepted, agent.get(t, query+"0", "").code)
	})
	start := time.Now()
	assert.Equal(t, http.StatusAccepted, agent.get(t, query+"1", etagOf(initializing)).code)
	assert.GreaterOrEqual(t, time.Since(start), time.Second/2, "the server holds a request for a table that is known")

	ns.RunPods(1)
	table := string(ns.AwaitTable("j", "").HCCL.Raw)
	want := response{code: http.StatusOK, etag: etagOf(table), body: table}
	assert.Equal(t, want, agent.get(t, query+"30", etagOf(initializing)))
	assert.Equal(t, want, agent.get(t, "wait=0", ""))
	assert.Equal(t, http.StatusNotModified, agent.get(t, query+"0", want.etag).code)
	assert.Equal(t, http.StatusForbidden, agent.get(t, "table="+ns.Name+"/other&wait=0", "").code)
}
