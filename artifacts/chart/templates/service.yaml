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
  {{- if ne (include "ascendjob.agentPort" .) "8444" }}
  # The server gives new pods its own port number. Older pods still use the one above.
  - {name: agent-custom, port: {{ include "ascendjob.agentPort" . }}, targetPort: agent}
  {{- end }}
