// Package artifacts embeds the shipped manifests for the sandbox. It is not for use outside this module.
package artifacts

import _ "embed"

// RBAC has the server's namespace, ServiceAccount and roles. It also has the roles for users, and the PriorityClass
// of capacity probes.
//
//go:embed deploy/rbac.yaml
var RBAC []byte

// FlowControl configures priority and fairness for the server's requests, on Kubernetes 1.29 and later.
//
//go:embed deploy/flowcontrol.yaml
var FlowControl []byte

// ClusterStore has the CRD and the roles that --storage cluster needs.
//
//go:embed clusterstore/store.yaml
var ClusterStore []byte

// ClusterStoreFlowControl has the priority level of --storage cluster, for Kubernetes 1.29 and later.
//
//go:embed clusterstore/flowcontrol.yaml
var ClusterStoreFlowControl []byte

// KueueRBAC has the role that --enable-kueue needs.
//
//go:embed kueue/rbac.yaml
var KueueRBAC []byte
