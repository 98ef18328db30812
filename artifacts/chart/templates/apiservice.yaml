{{- $registered := include "ascendjob.registered" . }}

{{- if not (or $registered .Values.migration) }}
{{- $crd := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "ascendjobs.mindxdl.gitee.com" }}
{{- range dig "spec" "versions" list $crd }}
{{- if .served }}
{{- fail (printf "Ascend Operator's CRD serves this cluster's AscendJobs. To take them over with their pods running, repeat this command with --set migration=true and without --wait, and then run:\n%s" (include "ascendjob.migrationSteps" $)) }}
{{- end }}
{{- end }}
{{- end }}

{{- /* Once the APIService points to this server, it is rendered even if migration is true. Otherwise Helm would delete it. */}}
{{- if or $registered (not .Values.migration) }}
{{- $live := lookup "apiregistration.k8s.io/v1" "APIService" "" "v1.mindxdl.gitee.com" }}
{{- $migrated := and $registered (dig "metadata" "ownerReferences" list $live) }}
{{- $injected := eq .Values.certificate.source "cert-manager" -}}
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.mindxdl.gitee.com
  {{- if or $injected $migrated }}
  annotations:
    {{- if $injected }}
    {{- include "ascendjob.injectCA" . | nindent 4 }}
    {{- end }}
    {{- if $migrated }}
    # The APIService must survive a rollback to the revision that did not have it.
    # On uninstall, the garbage collector deletes it together with its owner, the server's ClusterRole.
    helm.sh/resource-policy: keep
    {{- end }}
  {{- end }}
spec:
  group: mindxdl.gitee.com
  version: v1
  groupPriorityMinimum: 1000
  versionPriority: 15
  service:
    name: ascendjob-apiserver
    namespace: {{ .Release.Namespace }}
    port: 443
  {{- /* Without this value, the server or cert-manager sets caBundle. An upgrade keeps fields that the chart omits. */}}
  {{- with .Values.certificate.caBundle }}
  caBundle: {{ b64enc . }}
  {{- end }}
{{- end }}
