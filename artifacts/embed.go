// Package artifacts gives the sandbox the manifests that we ship. It is not for use outside this
// module.
package artifacts

import _ "embed"

// RBAC is the server's namespace, ServiceAccount and roles, the roles for users, and the probes' PriorityClass.
//
//go:embed deploy/rbac.yaml
var RBAC []byte

// FlowControl is the priority and fairness of the server's requests, for Kubernetes 1.29 and later.
//
//go:embed deploy/flowcontrol.yaml
var FlowControl []byte
