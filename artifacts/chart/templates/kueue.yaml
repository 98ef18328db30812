{{- if (.Values.kueue | default dict).enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ascendjob-apiserver:kueue
rules:
# The controller manages the Workload of each job, and gives its quota back after an eviction.
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads/status]
  verbs: [patch]
- apiGroups: [kueue.x-k8s.io]
  resources: [resourceflavors, workloadpriorityclasses]
  verbs: [list, watch]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]
# An uninstall of Kueue deletes every Workload. The controller sees that in the CRD, and keeps the pods.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [workloads.kueue.x-k8s.io]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ascendjob-apiserver:kueue
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "ascendjob-apiserver:kueue"}
subjects:
- kind: ServiceAccount
  name: ascendjob-apiserver
  namespace: {{ .Release.Namespace }}
{{- end }}
