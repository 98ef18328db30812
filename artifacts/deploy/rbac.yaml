# Rendered from artifacts/chart by `make generate`. For Kubernetes 1.17 and later.
apiVersion: v1
kind: Namespace
metadata:
  name: ascendjob-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ascendjob-apiserver
  namespace: ascendjob-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ascendjob-apiserver
rules:
# Every aggregated API server needs these rules, for admission and for priority and fairness.
# The controller also reads the ResourceQuotas.
- apiGroups: [""]
  resources: [namespaces, resourcequotas]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [resourcequotas/status]
  verbs: [update]
- apiGroups: [admissionregistration.k8s.io]
  resources:
  - mutatingwebhookconfigurations
  - validatingwebhookconfigurations
  - mutatingadmissionpolicies
  - mutatingadmissionpolicybindings
  - validatingadmissionpolicies
  - validatingadmissionpolicybindings
  verbs: [list, watch]
- apiGroups: [flowcontrol.apiserver.k8s.io]
  resources: [flowschemas, prioritylevelconfigurations]
  verbs: [list, watch]
- apiGroups: [flowcontrol.apiserver.k8s.io]
  resources: [flowschemas/status]
  verbs: [patch]
# The server sets the caBundle of its own APIService.
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  resourceNames: [v1.mindxdl.gitee.com]
  verbs: [get, list, watch, patch]
# The server keeps a finalizer on this empty role, to delay an uninstall until it is safe.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: ["ascendjob-apiserver:uninstall"]
  verbs: [get, list, watch, create, patch]
# In a migration, the server reads Ascend Operator's CRD and copies its jobs.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [ascendjobs.mindxdl.gitee.com]
  verbs: [get]
- apiGroups: [mindxdl.gitee.com]
  resources: [ascendjobs]
  verbs: [list]
# The controller manages the pods, the Service and the PodGroup of each job.
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [services]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [scheduling.volcano.sh]
  resources: [podgroups]
  verbs: [get, list, watch, create, patch, delete]
# With the admission plugin OwnerReferencesPermissionEnforcement, setting blockOwnerDeletion needs this rule.
- apiGroups: [mindxdl.gitee.com]
  resources: [ascendjobs/finalizers]
  verbs: [update]
# The server records events. It also reads them, because Volcano reports some reasons for waiting only in events.
- apiGroups: [""]
  resources: [events]
  verbs: [list, watch, create, patch]
- apiGroups: [scheduling.volcano.sh]
  resources: [queues]
  verbs: [list, watch]
# The server reads scaling rules, Volcano's records and the device plugin's reports.
# It writes rank tables into the ConfigMaps that users create for them.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, patch]
# The controller keeps the end of a failed container's log in a ConfigMap that the job owns.
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create]
# These workloads can also have a rank table.
- apiGroups: [apps]
  resources: [deployments, replicasets, statefulsets]
  verbs: [list, watch]
- apiGroups: [batch.volcano.sh]
  resources: [jobs]
  verbs: [list, watch]
---
# The cluster aggregates these two roles into view, edit and admin. Neither role can write a job's status.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ascendjob-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [mindxdl.gitee.com]
  resources: [ascendjobs, ranktables]
  verbs: [get, list, watch]
- apiGroups: [mindxdl.gitee.com]
  resources: [ascendjobs/status, ascendjobs/scale, ascendjobs/ranktable, ascendjobs/hccl, ranktables/hccl]
  verbs: [get]
# `kubectl acjob run` reads a site's defaults from a PodTemplate, which the built-in roles do not cover.
- apiGroups: [""]
  resources: [podtemplates]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ascendjob-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [mindxdl.gitee.com]
  resources: [ascendjobs]
  verbs: [create, update, patch, delete, deletecollection]
- apiGroups: [mindxdl.gitee.com]
  resources: [ascendjobs/scale]
  verbs: [update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ascendjob-apiserver
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ascendjob-apiserver}
subjects:
- kind: ServiceAccount
  name: ascendjob-apiserver
  namespace: ascendjob-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ascendjob-apiserver:auth-delegator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects:
- kind: ServiceAccount
  name: ascendjob-apiserver
  namespace: ascendjob-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ascendjob-apiserver
  namespace: ascendjob-system
rules:
# The server creates PodTemplates only as a dry run, so that kube-apiserver validates a job's templates.
- apiGroups: [""]
  resources: [podtemplates]
  verbs: [create]
# The server manages its CAs, the agents' settings, the ConfigMap that identifies its store, and the controller's Lease.
# RBAC cannot restrict the verb create to a name.
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [create]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [ascendjob-apiserver-ca, ranktable-agent-ca]
  verbs: [get, list, watch, update]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [ascendjob-store]
  verbs: [update]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [ascendjob-apiserver]
  verbs: [get, update]
---
# Any authenticated user may read the agent's settings. They are an address and a public certificate.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ranktable-agent-settings
  namespace: ascendjob-system
rules:
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [ranktable-agent]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ascendjob-apiserver:auth-reader
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects:
- kind: ServiceAccount
  name: ascendjob-apiserver
  namespace: ascendjob-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ranktable-agent-settings
  namespace: ascendjob-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ranktable-agent-settings}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ascendjob-apiserver
  namespace: ascendjob-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ascendjob-apiserver}
subjects:
- kind: ServiceAccount
  name: ascendjob-apiserver
  namespace: ascendjob-system
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: ascendjob-probe
value: -1000000000
preemptionPolicy: Never
description: For the placeholder pods that check whether an elastic AscendJob can grow. They never preempt another pod.
