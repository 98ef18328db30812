{{- include "ascendjob.checkStorage" . }}
{{- include "ascendjob.checkClaim" . }}
{{- $embedded := eq (include "ascendjob.storage" .) "embedded" -}}
apiVersion: apps/v1
kind: {{ $embedded | ternary "StatefulSet" "Deployment" }}
metadata:
  name: ascendjob-apiserver
  namespace: {{ .Release.Namespace }}
  labels: {{ include "ascendjob.labels" . }}
spec:
  replicas: {{ include "ascendjob.replicas" . }}
  {{- if not $embedded }}
  strategy:
    {{- if .Values.hostNetwork }}
    # An old pod stops first, because a new pod may need its node's ports.
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
    {{- else }}
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  {{- else }}
  serviceName: ascendjob-apiserver
  {{- if not .Values.embeddedEtcd.claimName }}
  # The PersistentVolumeClaim is not deleted with the StatefulSet, so an uninstall keeps the jobs.
  volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      accessModes: [ReadWriteOnce]
      {{- if kindIs "string" .Values.embeddedEtcd.storageClassName }}
      storageClassName: {{ quote .Values.embeddedEtcd.storageClassName }}
      {{- end }}
      resources:
        requests:
          storage: {{ .Values.embeddedEtcd.size }}
  {{- end }}
  {{- end }}
  selector:
    matchLabels: {{ include "ascendjob.labels" . }}
  template: {{- include "ascendjob.pod" . | nindent 4 }}
