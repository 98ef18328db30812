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

{{- define "ascendjob.apiPort" -}}
{{ (.Values.ports | default dict).api | default 8443 | int }}
{{- end }}

{{- define "ascendjob.agentPort" -}}
{{ (.Values.ports | default dict).agent | default 8444 | int }}
{{- end }}

{{/* This is empty if evidence is off. After an upgrade with --reuse-values, the value can be missing. */}}
{{- define "ascendjob.evidence" -}}
{{- if ne (toString (.Values.evidence | default dict).enabled) "false" }}true{{ end }}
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

{{/* This is empty if the cluster has no priority and fairness, or the chart must not configure it. */}}
{{- define "ascendjob.flowControlVersion" -}}
{{- $api := "" }}
{{- range $since, $version := dict "1.20" "v1beta1" "1.23" "v1beta2" "1.26" "v1beta3" "1.29" "v1" }}
{{- if semverCompare (printf ">=%s-0" $since) $.Capabilities.KubeVersion.Version }}
{{- $api = $version }}
{{- end }}
{{- end }}
{{- if .Values.flowControl.enabled }}{{ $api }}{{ end }}
{{- end }}

{{- define "ascendjob.sharesField" -}}
{{ has . (list "v1beta1" "v1beta2") | ternary "assured" "nominal" }}ConcurrencyShares
{{- end }}

{{- define "ascendjob.flowSubjects" -}}
- kind: ServiceAccount
  serviceAccount:
    name: ascendjob-apiserver
    namespace: {{ .Release.Namespace }}
{{- end }}
