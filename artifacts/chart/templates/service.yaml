apiVersion: v1
kind: Service
metadata:
  name: ascendjob-apiserver
  namespace: {{ .Release.Namespace }}
  labels: {{ include "ascendjob.labels" . }}
  {{- if eq .Values.certificate.source "cert-manager" }}
  annotations: {{- include "ascendjob.injectCA" . | nindent 4 }}
  {{- end }}
spec:
  selector: {{ include "ascendjob.labels" . }}
  ports:
  - {name: api, port: 443, targetPort: api}
  - {name: agent, port: 8444, targetPort: agent}
