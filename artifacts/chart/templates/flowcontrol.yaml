{{- $api := include "ascendjob.flowControlVersion" . }}
{{- if $api -}}
# The server's writes in tenants' namespaces have their own priority level. So a large job and the cluster's other
# clients do not starve each other. Requests that hang in a tenant's webhook also use only this level's seats.
# Each queue is long enough for all of the server's concurrent requests for one namespace, so none is rejected.
apiVersion: flowcontrol.apiserver.k8s.io/{{ $api }}
kind: PriorityLevelConfiguration
metadata:
  name: ascendjob-pods
spec:
  type: Limited
  limited:
    {{ include "ascendjob.sharesField" $api }}: {{ int .Values.flowControl.podShares }}
    limitResponse:
      type: Queue
      queuing: {queues: 32, handSize: 4, queueLengthLimit: 128}
---
apiVersion: flowcontrol.apiserver.k8s.io/{{ $api }}
kind: FlowSchema
metadata:
  name: ascendjob-pods
spec:
  matchingPrecedence: 950
  priorityLevelConfiguration: {name: ascendjob-pods}
  distinguisherMethod: {type: ByNamespace}
  rules:
  - subjects: {{- include "ascendjob.flowSubjects" . | nindent 4 }}
    resourceRules:
    - {apiGroups: [""], resources: [pods, services, configmaps, events], verbs: [create, patch, delete], namespaces: ["*"]}
    - {apiGroups: [scheduling.volcano.sh], resources: [podgroups], verbs: [create, patch, delete], namespaces: ["*"]}
---
# The controller would lose its Lease if a renewal were delayed.
apiVersion: flowcontrol.apiserver.k8s.io/{{ $api }}
kind: FlowSchema
metadata:
  name: ascendjob-lease
spec:
  matchingPrecedence: 250
  priorityLevelConfiguration: {name: leader-election}
  distinguisherMethod: {type: ByUser}
  rules:
  - subjects: {{- include "ascendjob.flowSubjects" . | nindent 4 }}
    resourceRules:
    - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: ["*"], namespaces: ["*"]}
---
# All other requests share a priority level with the cluster's own controllers, instead of with ordinary
# ServiceAccounts. They include watches, and the token and access reviews that users' requests wait for.
apiVersion: flowcontrol.apiserver.k8s.io/{{ $api }}
kind: FlowSchema
metadata:
  name: ascendjob-apiserver
spec:
  matchingPrecedence: 960
  priorityLevelConfiguration: {name: workload-high}
  distinguisherMethod: {type: ByUser}
  rules:
  - subjects: {{- include "ascendjob.flowSubjects" . | nindent 4 }}
    resourceRules:
    - {apiGroups: ["*"], resources: ["*"], verbs: ["*"], namespaces: ["*"], clusterScope: true}
    nonResourceRules:
    - {nonResourceURLs: ["*"], verbs: ["*"]}
{{- end }}
