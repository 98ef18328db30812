{{- define "ascendjob.flowSubjects" -}}
- kind: ServiceAccount
  serviceAccount:
    name: ascendjob-apiserver
    namespace: {{ .Release.Namespace }}
{{- end }}

{{- $api := "" }}
{{- range $since, $version := dict "1.20" "v1beta1" "1.23" "v1beta2" "1.26" "v1beta3" "1.29" "v1" }}
{{- if semverCompare (printf ">=%s-0" $since) $.Capabilities.KubeVersion.Version }}
{{- $api = $version }}
{{- end }}
{{- end }}

{{- if and $api .Values.flowControl.enabled -}}
# Writes in tenants' namespaces wait in a level of their own. So a large job neither starves the cluster nor is
# starved, and requests that hang in a tenant's webhook hold no seat that others need. A queue holds all that the
# server has in flight for one namespace, so none is rejected for want of room.
apiVersion: flowcontrol.apiserver.k8s.io/{{ $api }}
kind: PriorityLevelConfiguration
metadata:
  name: ascendjob-pods
spec:
  type: Limited
  limited:
    {{ has $api (list "v1beta1" "v1beta2") | ternary "assured" "nominal" }}ConcurrencyShares: {{ int .Values.flowControl.podShares }}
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
# A late renewal would cost the controller its Lease.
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
# The rest, such as watches and the reviews on which users' requests wait, goes with the cluster's own
# controllers and not with every workload's ServiceAccount.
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
