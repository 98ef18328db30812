{{/*
Object names are fixed, because a cluster can have only one server for an API group.
The templates test the cluster's version instead of its list of APIs, so that `helm template --kube-version` works.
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

{{/* The Service also has this annotation, because `migrate` copies it from there to the APIService. */}}
{{- define "ascendjob.injectCA" -}}
cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/ascendjob-apiserver
{{- end }}

{{/* This is not empty if the APIService already points to this server. */}}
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
