{{- $version := .Capabilities.KubeVersion.Version }}
{{- $evictsUnready := semverCompare ">=1.27-0" $version }}
{{- $several := and .Values.externalEtcd.servers (gt (int .Values.externalEtcd.replicas) 1) }}
{{- /* On older clusters, the budget of a lone replica that is not ready would block a drain for ever. */}}
{{- if or $several $evictsUnready -}}
apiVersion: policy/{{ semverCompare ">=1.21-0" $version | ternary "v1" "v1beta1" }}
kind: PodDisruptionBudget
metadata:
  name: ascendjob-apiserver
  namespace: {{ .Release.Namespace }}
spec:
  maxUnavailable: 1
  {{- if $evictsUnready }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  {{- end }}
  selector:
    matchLabels: {{ include "ascendjob.labels" . }}
{{- end }}
