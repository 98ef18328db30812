// Package names has the names of the objects that the chart and the server create, and those of Ascend Operator's
// objects. It is not for use outside this module.
package names

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

const (
	// Server is the name of the server's binary, Service, workload, ServiceAccount, roles and Lease.
	Server           = "ascendjob-apiserver"
	DefaultNamespace = "ascendjob-system"
	APIService       = "v1." + v1.GroupName
	// UninstallRole is the ClusterRole whose deletion is the first step of an uninstall.
	UninstallRole = Server + ":uninstall"

	// EnvelopeGroup and EnvelopeCRD name the private resource of the cluster back end.
	EnvelopeGroup = "store." + v1.GroupName
	EnvelopeCRD   = "envelopes." + EnvelopeGroup
	// Anchor is the envelope with the store's identity.
	Anchor = "anchor"

	// APISecret and AgentSecret hold the CAs that kube-apiserver and the agents trust.
	APISecret   = "ascendjob-apiserver-ca"
	AgentSecret = "ranktable-agent-ca"
	// BundleKey is the key of the CAs to trust, in any of these Secrets.
	BundleKey = "ca.crt"
	// ServingCertKey is the key of the certificate in use, in either Secret.
	ServingCertKey = "serving.crt"
	// TLSSecret holds the API's certificate if cert-manager or the administrator issues it, not the server.
	TLSSecret = Server + "-tls"
)

const (
	// StoreFullCheck is the check of /readyz that fails while the store is full.
	StoreFullCheck = "store-not-full"
	// ReasonStoreFull is the reason of the errors and events that report a full store.
	ReasonStoreFull = "StoreFull"
)

// AnnotationEvidenceBytes is on the ConfigMap with the evidence of a job's attempts. Its value is the size of the data.
const AnnotationEvidenceBytes = v1.GroupName + "/evidence-bytes"

// Ascend Operator, as MindCluster ships it.
const (
	CRD                = "ascendjobs." + v1.GroupName
	OperatorNamespace  = "mindx-dl"
	OperatorDeployment = "ascend-operator-manager"
)

// The resources for which this module has no typed client.
var (
	APIServices = schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}
	CRDs        = schema.GroupVersionResource{
		Group:    "apiextensions.k8s.io",
		Version:  "v1",
		Resource: "customresourcedefinitions",
	}
	Envelopes = schema.GroupVersionResource{Group: EnvelopeGroup, Version: "v1", Resource: "envelopes"}
	// NPUClusterPolicies are NPU Operator's, which can install Ascend Operator and keep it running.
	NPUClusterPolicies = schema.GroupVersionResource{
		Group:    "npu.openfuyao.com",
		Version:  "v1",
		Resource: "npuclusterpolicies",
	}
)

// ControllerOffWarning is on every response of a server that runs without its controller.
const ControllerOffWarning = Server + " runs with --enable-controller=false: " +
	"no pod is created or replaced, and no job's status is updated"
