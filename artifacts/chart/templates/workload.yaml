{{- include "ascendjob.checkStorage" . }}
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
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  {{- else }}
  serviceName: ascendjob-apiserver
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
  selector:
    matchLabels: {{ include "ascendjob.labels" . }}
  template: {{- include "ascendjob.pod" . | nindent 4 }}
