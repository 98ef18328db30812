# Rendered from artifacts/chart by `make generate`. For Kubernetes 1.29 and later.
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: ascendjob-store
spec:
  matchingPrecedence: 940
  priorityLevelConfiguration: {name: ascendjob-store}
  rules:
  - subjects:
    - kind: ServiceAccount
      serviceAccount:
        name: ascendjob-apiserver
        namespace: ascendjob-system
    resourceRules:
    - {apiGroups: [store.mindxdl.gitee.com], resources: [envelopes], verbs: ["*"], clusterScope: true}
    - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create], clusterScope: true}
    - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create], clusterScope: true}
---
# A client's request for a job holds a seat in kube-apiserver while the server reads the job's envelope. If both
# requests shared a priority level, enough such clients would leave no seat for the server, and all would time out.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  name: ascendjob-store
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 20
    limitResponse:
      type: Queue
      queuing: {queues: 1, handSize: 1, queueLengthLimit: 4096}
