package doctor

import (
	"encoding/json"
	"errors"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inspect"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/pki"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

const day = 24 * time.Hour

func decoded[T any](t *testing.T, text string) (value T) {
	require.NoError(t, json.Unmarshal([]byte(text), &value))
	return value
}

func npuNode(name string) *corev1.Node {
	npus := fixture.NPUs(ascend.Resource910, 8)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}},
		Status: corev1.NodeStatus{
			Capacity:    npus.Limits,
			Allocatable: npus.Requests,
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			NodeInfo: corev1.NodeSystemInfo{
				OSImage:        "openEuler 22.03",
				Architecture:   "arm64",
				KubeletVersion: "v1.34.3",
			},
		},
	}
}

// healthy is a cluster with the server and all other components, where every check is OK.
func healthy(t *testing.T) *snapshot {
	ca, err := pki.NewCA("test", 10*365*24*time.Hour)
	require.NoError(t, err)
	serving, err := ca.IssueServer(100*day, "ascendjob-apiserver.ascendjob-system.svc")
	require.NoError(t, err)
	secret := func(name string) readResult[*corev1.Secret] {
		data := map[string][]byte{corev1.TLSCertKey: ca.CertPEM, names.ServingCertKey: serving.CertPEM}
		return read(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data}, nil)
	}
	s := &snapshot{
		now: time.Now(), version: "v1.34.3+k3s1", namespace: names.DefaultNamespace,
		apiSecret: secret(names.APISecret), agentSecret: secret(names.AgentSecret),
	}
	s.frontProxy.value = &corev1.ConfigMap{Data: map[string]string{"requestheader-client-ca-file": "pem"}}
	s.apiServices.value = decoded[[]apiService](t, `[{"metadata":{"name":"v1.mindxdl.gitee.com"},
		"spec":{"service":{"namespace":"ascendjob-system","name":"ascendjob-apiserver"}}}]`)
	s.apiServices.value[0].Spec.CABundle = ca.CertPEM
	s.record.value = state.Record{ID: "1"}
	s.queues.value = []scheduling.Queue{{
		ObjectMeta: metav1.ObjectMeta{Name: "default"},
		Status:     scheduling.QueueStatus{State: scheduling.QueueStateOpen},
	}}
	s.nodes.value = []*corev1.Node{npuNode("a"), npuNode("b")}
	s.nodes.value[0].Labels["node-role.kubernetes.io/master"] = ""
	s.health.value = inspect.Health{
		ChipsReported: sets.New("a", "b"),
		Faults:        map[string][]ascend.Fault{"a": {{Node: "a", Level: "NotHandleFault"}}},
	}
	s.runtimeLog.value = &runtimeReport{node: "a", inUse: true}
	for image, tag := range map[string]string{
		"ascendjob-apiserver":    "v1.0.0",
		"vc-scheduler":           "v1.9.0-v26.1.0-openeuler24.03",
		"vc-controller-manager":  "v1.9.0",
		"ascend-k8sdeviceplugin": "v26.1.0",
		"clusterd":               "v26.1.0-openeuler24.03",
		"noded":                  "v26.1.0",
		"npu-exporter":           "latest",
		"resilience-controller":  "v26.1.0",
	} {
		s.workloads.value = append(s.workloads.value, workload{
			kind:      "deployment",
			namespace: "ns",
			name:      "my-" + image,
			image:     image,
			tag:       tag,
			wanted:    2,
			ready:     2,
		})
	}
	return s
}

func (s *snapshot) workload(image string) *workload {
	for i := range s.workloads.value {
		if s.workloads.value[i].image == image {
			return &s.workloads.value[i]
		}
	}
	return nil
}

func TestAHealthyClusterIsOK(t *testing.T) {
	for _, finding := range healthy(t).report().Findings {
		assert.Equal(t, OK, finding.Status, "%+v", finding)
	}
}

func TestCAAndServingCertificateHaveTheirOwnExpiry(t *testing.T) {
	s := healthy(t)
	findings := s.checkAPICertificate()
	require.Len(t, findings, 1)
	dates := regexp.MustCompile(`valid until (\S+), and its CA until (\S+)$`).FindStringSubmatch(findings[0].Message)
	require.NotNil(t, dates, findings[0].Message)
	for i, lifetime := range []time.Duration{100 * day, 10 * 365 * day} {
		date, err := time.Parse(time.DateOnly, dates[i+1])
		require.NoError(t, err)
		assert.WithinDuration(t, s.now.Add(lifetime), date, 2*day)
	}
}

func TestFindings(t *testing.T) {
	uninstall := func(s *snapshot) {
		s.apiServices.value = nil
		s.record.value = state.Record{}
	}
	withCRD := func(s *snapshot, served bool) { s.crd.value = kube.CRDState{Exists: true, Served: served} }
	withOperator := func(s *snapshot) {
		s.workloads.value = append(s.workloads.value, workload{
			kind:      "deployment",
			namespace: "mindx-dl",
			name:      names.OperatorDeployment,
			wanted:    1,
		})
	}
	withPolicy := func(s *snapshot, fields string) {
		s.policies.value = decoded[[]policy](t, `[{"metadata":{"name":"cluster"},`+fields+`}]`)
	}
	onStandby := func(migration state.Migration) func(*snapshot) {
		return func(s *snapshot) {
			uninstall(s)
			withCRD(s, true)
			s.record.value = state.Record{Migration: migration, Unavailable: "no"}
			s.workload(names.Server).ready = 0
		}
	}
	const managed = `"spec":{"trainer":{"managed":true}}`

	for _, test := range []struct {
		check    string
		status   Status
		fragment string
		change   func(*snapshot)
	}{
		{"kubernetes", Error, "too old", func(s *snapshot) { s.version = "v1.16.9" }},
		{"kubernetes", Warning, "Volcano", func(s *snapshot) { s.version = "v1.17.5" }},
		{"aggregation", Error, "--requestheader-client-ca-file", func(s *snapshot) { s.frontProxy.value.Data = nil }},
		{"aggregation", Warning, "v1beta1.metrics.k8s.io: no endpoints", func(s *snapshot) {
			s.apiServices.value = append(s.apiServices.value, decoded[apiService](t,
				`{"metadata":{"name":"v1beta1.metrics.k8s.io"},
				"status":{"conditions":[{"type":"Available","status":"False","message":"no endpoints"}]}}`))
		}},
		{"crd", Note, "Leave it", func(s *snapshot) { withCRD(s, false) }},
		{"crd", Error, "served beside", func(s *snapshot) { withCRD(s, true) }},
		{"crd", Warning, "ascendjob-apiserver migrate --dry-run", func(s *snapshot) {
			withCRD(s, true)
			s.apiServices.value[0].Spec.Service = nil
		}},
		{"crd", Error, "nothing serves", func(s *snapshot) {
			withCRD(s, false)
			uninstall(s)
		}},
		{"ascend-operator", Error, "scale deployment/ascend-operator-manager --replicas=0", withOperator},
		{"ascend-operator", Note, "migrate --dry-run", func(s *snapshot) {
			withOperator(s)
			uninstall(s)
		}},
		{"ownerless-pods", Warning, "garbage-collected: a/p", func(s *snapshot) {
			uninstall(s)
			s.ownedPods.value = []string{"a/p"}
		}},
		{"apiservice", Error, "listing jobs fails: x509", func(s *snapshot) { s.servingErr = errors.New("x509") }},
		{"apiservice", Error, "not available: MissingEndpoints", func(s *snapshot) {
			s.apiServices.value[0].Status.Conditions = []condition{{
				Type:   "Available",
				Status: "False",
				Reason: "MissingEndpoints",
			}}
		}},
		{"server", Error, "0 of 2 ready", func(s *snapshot) { s.workload(names.Server).ready = 0 }},
		{"server", Note, "as long as the CRD has the jobs", onStandby("")},
		{"server", Error, "0 of 2 ready", onStandby(state.Importing)},
		{"store", Note, "waits for the CRD's jobs", onStandby("")},
		{"store", Note, "moved back", onStandby(state.Reverted)},
		{"certificates", Warning, "tls.crt in the Secret ascendjob-apiserver-tls is no certificate", func(s *snapshot) {
			s.tlsSecret.value = &corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Name: names.TLSSecret},
				Data:       map[string][]byte{names.BundleKey: s.apiServices.value[0].Spec.CABundle},
			}
		}},
		{"certificates", Warning, "serving.crt in the Secret ascendjob-apiserver-ca expires", func(s *snapshot) {
			s.now = s.now.Add(90 * day)
		}},
		{"certificates", Error, "serving.crt in the Secret ranktable-agent-ca expired", func(s *snapshot) {
			s.now = s.now.Add(101 * day)
		}},
		{"certificates", Error, "does not trust", func(s *snapshot) {
			s.apiServices.value[0].Spec.CABundle = healthy(t).apiServices.value[0].Spec.CABundle
		}},
		{"certificates", Warning, "cert-manager", func(s *snapshot) {
			s.tlsSecret.value = &corev1.Secret{
				Data: map[string][]byte{corev1.TLSCertKey: s.apiSecret.value.Data[names.ServingCertKey]},
			}
			s.apiSecret.value = nil
			s.now = s.now.Add(90 * day)
		}},
		{"certificates", OK, "ascendjob-apiserver-ca is valid", func(s *snapshot) {
			s.tlsSecret.value = &corev1.Secret{
				Data: map[string][]byte{corev1.TLSCertKey: healthy(t).apiSecret.value.Data[names.ServingCertKey]},
			}
		}},
		{"store", Error, "restore it", func(s *snapshot) {
			s.record.value.Unavailable = "the store is empty; restore it"
		}},
		{"store", Warning, "unfinished", func(s *snapshot) { s.record.value.Migration = state.Switching }},
		{"store", Note, "refuses any other", func(s *snapshot) { s.apiServices.value = nil }},
		{"queue", Error, "Volcano is not installed", func(s *snapshot) { s.queues.value = nil }},
		{"queue", Warning, "no queue", func(s *snapshot) { s.queues.value = []scheduling.Queue{} }},
		{"queue", Warning, "Closed", func(s *snapshot) {
			s.queues.value[0].Status.State = scheduling.QueueStateClosed
		}},
		{"device-plugin", Warning, "1 of 2 ready", func(s *snapshot) {
			s.workload("ascend-k8sdeviceplugin").ready = 1
		}},
		{"device-plugin", Note, "service of the hosts", func(s *snapshot) { s.workloads.value = nil }},
		{"device-plugin", Error, "not found", func(s *snapshot) {
			s.workloads.value = nil
			s.nodes.value = nil
		}},
		{"component-versions", Warning, "v6.0.RC1 (my-noded)", func(s *snapshot) {
			s.workload("noded").tag = "v6.0.rc1"
		}},
		{"ascend-docker-runtime", Warning, "does not use it", func(s *snapshot) { s.runtimeLog.value.inUse = false }},
		{"ascend-docker-runtime", Note, "RuntimeClass", func(s *snapshot) {
			s.runtimeLog.value = nil
			s.runtimeClass.value = &nodev1.RuntimeClass{}
		}},
		{"ascend-docker-runtime", Unknown, "default runtime", func(s *snapshot) { s.runtimeLog.value = nil }},
		{"npu-operator", Error, "spec.trainer.managed", func(s *snapshot) { withPolicy(s, managed) }},
		{"npu-operator", Warning, "spec.trainer.managed", func(s *snapshot) {
			withPolicy(s, managed)
			uninstall(s)
		}},
		{"npu-operator", Warning, "cluster, noded is deploying (Reconciling)", func(s *snapshot) {
			withPolicy(s, `"status":{"componentStatuses":[
				{"name":"/c/tft","state":{"type":"unmanaged"}},
				{"name":"/c/noded","state":{"type":"deploying","reason":"Reconciling"}}]}`)
		}},
		{"control-plane", Warning, "even", func(s *snapshot) {
			s.nodes.value[1].Labels["node-role.kubernetes.io/control-plane"] = ""
		}},
		{"nodes", Warning, "disk pressure: b", func(s *snapshot) {
			s.nodes.value[1].Status.Conditions[0].Type = corev1.NodeDiskPressure
		}},
		{"nodes", Unknown, "keeps failing: forbidden", func(s *snapshot) { s.suspects.err = errors.New("forbidden") }},
		{"platforms", Warning, "amd64 (b); arm64 (a)", func(s *snapshot) {
			s.nodes.value[1].Status.NodeInfo.Architecture = "amd64"
		}},
		{"platforms", Warning, "operating systems", func(s *snapshot) {
			s.nodes.value[1].Status.NodeInfo.OSImage = "Ubuntu 22.04"
		}},
		{"chips", Warning, "npu-3 on b", func(s *snapshot) {
			s.health.value.Faults["b"] = []ascend.Fault{{Node: "b", Device: "npu-3"}}
		}},
		{"chips", Warning, "switch on b: UnHealthy", func(s *snapshot) {
			s.health.value.Faults["b"] = []ascend.Fault{
				{Node: "b", Device: ascend.DeviceSwitch, Kind: "UnHealthy", Level: "Separate"},
			}
		}},
		{"chips", Warning, "held but not used: npu-3 on b: NotHandleFault, code 200001002", func(s *snapshot) {
			s.health.value.Faults["b"] = []ascend.Fault{
				{Node: "b", Device: "npu-3", Level: "NotHandleFault", Codes: []string{"200001002"}},
			}
		}},
		{"chips", Warning, "b withholds 1", func(s *snapshot) {
			s.nodes.value[1].Status.Allocatable = fixture.NPUs(ascend.Resource910, 7).Limits
		}},
		{"chips", Unknown, "for: b", func(s *snapshot) { s.health.value.ChipsReported.Delete("b") }},
	} {
		t.Run(test.check+" "+test.fragment, func(t *testing.T) {
			s := healthy(t)
			test.change(s)
			var reported string
			for _, finding := range s.report().Findings {
				assert.Equal(t, finding.Status == OK, finding.Advice == "", "%+v", finding)
				if finding.Check == test.check && finding.Status == test.status {
					reported += finding.Message + " " + finding.Advice + "\n"
				}
			}
			assert.Contains(t, reported, test.fragment)
		})
	}
}
