{{/*
Names are fixed, because a cluster has room for one server of an API group. What a cluster has is
judged by its version, which `helm template --kube-version` can be told and its list of APIs cannot.
*/}}

{{- define "ascendjob.labels" -}}
{app.kubernetes.io/name: ascendjob-apiserver}
{{- end }}

{{- define "ascendjob.host" -}}
ascendjob-apiserver.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "ascendjob.tag" -}}
{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* Service and APIService both carry this: `migrate` copies it from the one to the other. */}}
{{- define "ascendjob.injectCA" -}}
cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/ascendjob-apiserver
{{- end }}

{{/* Not empty if the cluster sends AscendJobs to us already. */}}
{{- define "ascendjob.registered" -}}
{{- $live := lookup "apiregistration.k8s.io/v1" "APIService" "" "v1.mindxdl.gitee.com" }}
{{- $service := dig "spec" "service" dict $live | default dict }}
{{- if eq (get $service "name") "ascendjob-apiserver" }}true{{ end }}
{{- end }}

{{- define "ascendjob.migrationSteps" -}}
{{ "  " }}ascendjob-apiserver migrate --namespace {{ .Release.Namespace }} --dry-run
  ascendjob-apiserver migrate --namespace {{ .Release.Namespace }}
  helm upgrade {{ .Release.Name }} CHART --namespace {{ .Release.Namespace }} --reuse-values --set migration=false
{{- end }}
