{{- $scrapers := .Values.monitoring.scrapers | default list }}
{{- $token := .Values.monitoring.serviceMonitor.tokenSecret | default dict }}
{{- $tokenName := $token.name }}
{{- if $token.create }}
{{- $tokenName = $token.name | default "ascendjob-metrics-token" }}
{{- $scrapers = append $scrapers (dict "namespace" .Release.Namespace "name" "ascendjob-metrics") }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ascendjob-metrics
  namespace: {{ .Release.Namespace }}
automountServiceAccountToken: false
---
# kube-controller-manager puts a token into this Secret, under the key token.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: {{ quote $tokenName }}
  namespace: {{ .Release.Namespace }}
  annotations: {kubernetes.io/service-account.name: ascendjob-metrics}
{{- end }}

{{- with $scrapers }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ascendjob-metrics
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ascendjob-metrics
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ascendjob-metrics}
subjects:
{{- range . }}
- kind: ServiceAccount
  name: {{ quote .name }}
  namespace: {{ quote .namespace }}
{{- end }}
{{- end }}

{{- if .Values.monitoring.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: ascendjob-apiserver
  namespace: {{ .Release.Namespace }}
  labels: {{- toYaml .Values.monitoring.serviceMonitor.labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{ include "ascendjob.labels" . }}
  endpoints:
  - port: api
    scheme: https
    interval: {{ .Values.monitoring.serviceMonitor.interval }}
    {{- if $tokenName }}
    authorization:
      credentials:
        name: {{ quote $tokenName }}
        key: {{ $token.key | default "token" | quote }}
    {{- else }}
    bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    {{- end }}
    tlsConfig:
      serverName: {{ include "ascendjob.host" . }}
      ca:
        secret:
          name: ascendjob-apiserver-{{ eq .Values.certificate.source "server" | ternary "ca" "tls" }}
          key: ca.crt
{{- end }}

{{- if .Values.monitoring.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: ascendjob-apiserver
  namespace: {{ .Release.Namespace }}
  labels: {{- toYaml .Values.monitoring.alerts.labels | nindent 4 }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | trim | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ascendjob-dashboard
  namespace: {{ .Release.Namespace }}
  labels: {{- toYaml .Values.monitoring.dashboard.labels | nindent 4 }}
data:
  ascendjob.json: | {{- .Files.Get "monitoring/dashboard.json" | trim | nindent 4 }}
{{- end }}
