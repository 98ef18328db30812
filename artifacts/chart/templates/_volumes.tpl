{{- define "ascendjob.volumeMounts" -}}
{{- $storage := include "ascendjob.storage" . }}
{{- if eq $storage "external" }}
- {name: etcd, mountPath: /etcd, readOnly: true}
{{- else if eq $storage "embedded" }}
- {name: data, mountPath: /data}
{{- end }}
{{- if ne .Values.certificate.source "server" }}
- {name: tls, mountPath: /tls, readOnly: true}
{{- end }}
{{- if .Values.snapshots.claimName }}
- {name: snapshots, mountPath: /snapshots}
{{- end }}
{{- if .Values.sharedStorage.enabled }}
- {name: ranktable, mountPath: /user/mindx-dl/ranktable}
{{- end }}
{{- end }}

{{- define "ascendjob.volumes" -}}
{{- if and .Values.embeddedEtcd.claimName (eq (include "ascendjob.storage" .) "embedded") }}
- name: data
  persistentVolumeClaim:
    claimName: {{ quote .Values.embeddedEtcd.claimName }}
{{- end }}
{{- with .Values.externalEtcd.tlsSecret }}
- name: etcd
  secret:
    secretName: {{ quote . }}
{{- end }}
{{- if ne .Values.certificate.source "server" }}
- name: tls
  secret: {secretName: ascendjob-apiserver-tls}
{{- end }}
{{- with .Values.snapshots.claimName }}
- name: snapshots
  persistentVolumeClaim:
    claimName: {{ quote . }}
{{- end }}
{{- if .Values.sharedStorage.enabled }}
- name: ranktable
  {{- with .Values.sharedStorage.claimName }}
  persistentVolumeClaim:
    claimName: {{ quote . }}
  {{- else }}
  hostPath:
    path: {{ quote .Values.sharedStorage.hostPath }}
    # The directory must exist. If the kubelet created it, it would not be shared with other nodes.
    type: Directory
  {{- end }}
{{- end }}
{{- end }}
