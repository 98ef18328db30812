# Rendered from artifacts/chart by `make generate`. For Kubernetes 1.29 and later.
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: ascendjob-pods
spec:
  matchingPrecedence: 950
  priorityLevelConfiguration: {name: ascendjob-pods}
  distinguisherMethod: {type: ByNamespace}
  rules:
  - subjects:
    - kind: ServiceAccount
      serviceAccount:
        name: ascendjob-apiserver
        namespace: ascendjob-system
    resourceRules:
    - {apiGroups: [""], resources: [pods, services, configmaps, events], verbs: [create, patch, delete], namespaces: ["*"]}
    - {apiGroups: [scheduling.volcano.sh], resources: [podgroups], verbs: [create, patch, delete], namespaces: ["*"]}
---
# A late renewal would cost the controller its Lease.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: ascendjob-lease
spec:
  matchingPrecedence: 250
  priorityLevelConfiguration: {name: leader-election}
  distinguisherMethod: {type: ByUser}
  rules:
  - subjects:
    - kind: ServiceAccount
      serviceAccount:
        name: ascendjob-apiserver
        namespace: ascendjob-system
    resourceRules:
    - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: ["*"], namespaces: ["*"]}
---
# The rest, such as watches and the reviews on which users' requests wait, goes with the cluster's own
# controllers and not with every workload's ServiceAccount.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: ascendjob-apiserver
spec:
  matchingPrecedence: 960
  priorityLevelConfiguration: {name: workload-high}
  distinguisherMethod: {type: ByUser}
  rules:
  - subjects:
    - kind: ServiceAccount
      serviceAccount:
        name: ascendjob-apiserver
        namespace: ascendjob-system
    resourceRules:
    - {apiGroups: ["*"], resources: ["*"], verbs: ["*"], namespaces: ["*"], clusterScope: true}
    nonResourceRules:
    - {nonResourceURLs: ["*"], verbs: ["*"]}
---
# Writes in tenants' namespaces wait in a level of their own. So a large job neither starves the cluster nor is
# starved, and requests that hang in a tenant's webhook hold no seat that others need. A queue holds all that the
# server has in flight for one namespace, so none is rejected for want of room.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  name: ascendjob-pods
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 50
    limitResponse:
      type: Queue
      queuing: {queues: 32, handSize: 4, queueLengthLimit: 128}
