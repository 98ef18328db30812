{{- $version := .Capabilities.KubeVersion.Version }}
{{- $evictsUnready := semverCompare ">=1.27-0" $version }}
{{- $several := gt (include "ascendjob.replicas" . | int) 1 }}
{{- /* On older clusters, a budget would block a drain forever if the only replica is not ready. */}}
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
