# Rendered from artifacts/chart by `make generate`. For Kubernetes 1.17 and later.
---
# Each envelope holds one job. Envelopes are cluster-scoped, so no role in a tenant's namespace can reach them.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: envelopes.store.mindxdl.gitee.com
  annotations:
    # An uninstall keeps the jobs.
    helm.sh/resource-policy: keep
spec:
  group: store.mindxdl.gitee.com
  scope: Cluster
  names: {kind: Envelope, listKind: EnvelopeList, plural: envelopes, singular: envelope}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        description: Private storage of ascendjob-apiserver. Do not edit or delete. Use AscendJobs instead.
        type: object
        properties:
          data: {type: string, description: "The contents, compressed with gzip and encoded in base64."}
          epoch: {type: string, description: "On the anchor. A change makes every client of the server list again."}
          nonce: {type: string, description: "A random value that turns an update into a write."}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ascendjob-apiserver:store
rules:
- apiGroups: [store.mindxdl.gitee.com]
  resources: [envelopes]
  verbs: [get, list, watch, create, patch, delete]
# The server recreates this CRD if it was deleted by mistake.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [envelopes.store.mindxdl.gitee.com]
  verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ascendjob-apiserver:store
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "ascendjob-apiserver:store"}
subjects:
- kind: ServiceAccount
  name: ascendjob-apiserver
  namespace: ascendjob-system
---
# This Lease keeps restores and imports apart.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ascendjob-apiserver:store
  namespace: ascendjob-system
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [ascendjob-store]
  verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ascendjob-apiserver:store
  namespace: ascendjob-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "ascendjob-apiserver:store"}
subjects:
- kind: ServiceAccount
  name: ascendjob-apiserver
  namespace: ascendjob-system
