apiVersion: v1
kind: ServiceAccount
metadata:
  name: ascendjob-apiserver
  namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ascendjob-apiserver
rules:
# What any aggregated API server needs for admission, and for priority and fairness. The controller reads quotas too.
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
# Our own APIService, for its caBundle.
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  resourceNames: [v1.mindxdl.gitee.com]
  verbs: [get, list, watch, patch]
# The empty role whose finalizer holds an uninstall up until it is safe.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: ["ascendjob-apiserver:uninstall"]
  verbs: [get, list, watch, create, patch]
# Ascend Operator's CRD and its jobs, which the server copies in a migration.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [ascendjobs.mindxdl.gitee.com]
  verbs: [get]
- apiGroups: [mindxdl.gitee.com]
  resources: [ascendjobs]
  verbs: [list]
# A job's objects.
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [services]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [scheduling.volcano.sh]
  resources: [podgroups]
  verbs: [get, list, watch, create, patch, delete]
# Clusters that enforce the permissions of owner references ask this of whoever sets blockOwnerDeletion.
- apiGroups: [mindxdl.gitee.com]
  resources: [ascendjobs/finalizers]
  verbs: [update]
# Volcano says only in events why a job waits.
- apiGroups: [""]
  resources: [events]
  verbs: [list, watch, create, patch]
- apiGroups: [scheduling.volcano.sh]
  resources: [queues]
  verbs: [list, watch]
# Scaling rules, Volcano's records, the device plugin's reports, and the ConfigMaps that users make for tables.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, patch]
# The other workloads that can have a table.
- apiGroups: [apps]
  resources: [deployments, replicasets, statefulsets]
  verbs: [list, watch]
- apiGroups: [batch.volcano.sh]
  resources: [jobs]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ascendjob-apiserver
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ascendjob-apiserver}
subjects:
- kind: ServiceAccount
  name: ascendjob-apiserver
  namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ascendjob-apiserver:auth-delegator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects:
- kind: ServiceAccount
  name: ascendjob-apiserver
  namespace: {{ .Release.Namespace }}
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
  namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ascendjob-apiserver
  namespace: {{ .Release.Namespace }}
rules:
# Only ever as a dry run, to have the cluster check a job's templates.
- apiGroups: [""]
  resources: [podtemplates]
  verbs: [create]
# Its authorities, the agents' settings, the record of its store, and the controller's Lease. A
# create cannot be limited to a name.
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
# Any user may read the agent's settings: an address and a public certificate.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ranktable-agent-settings
  namespace: {{ .Release.Namespace }}
rules:
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [ranktable-agent]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ranktable-agent-settings
  namespace: {{ .Release.Namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ranktable-agent-settings}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ascendjob-apiserver
  namespace: {{ .Release.Namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ascendjob-apiserver}
subjects:
- kind: ServiceAccount
  name: ascendjob-apiserver
  namespace: {{ .Release.Namespace }}
---
# The cluster adds these two to its roles view, edit and admin. Neither can write a job's status.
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
