{{- $values := .Values.embeddedEtcd }}
{{- if and $values.hostPath (eq (include "ascendjob.storage" .) "embedded") }}
{{- $claim := "data-ascendjob-apiserver-0" }}
{{- $name := "ascendjob-apiserver-data" }}
{{- $bound := dig "spec" "volumeName" "" (lookup "v1" "PersistentVolumeClaim" .Release.Namespace $claim) }}
{{- if and $bound (ne $bound $name) }}
{{- fail (printf "embeddedEtcd.hostPath would have no effect, because the PersistentVolumeClaim %s is already bound to the volume %s. Remove the value, or see \"Change the volume\" in docs/reference/chart.md." $claim $bound) }}
{{- end -}}
# Unlike a hostPath in the pod, a local volume meets the Pod Security level "restricted" and keeps the pod on its node.
# The kubelet also lets the pod's fsGroup write to it.
apiVersion: v1
kind: PersistentVolume
metadata:
  name: {{ $name }}
  annotations:
    # An uninstall keeps the jobs.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  capacity:
    storage: {{ $values.size }}
  persistentVolumeReclaimPolicy: Retain
  # A reserved volume is bound whatever the claim's StorageClass is. So the StatefulSet needs no change.
  claimRef:
    namespace: {{ quote .Release.Namespace }}
    name: {{ $claim }}
  local:
    path: {{ quote $values.hostPath }}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions:
        - key: kubernetes.io/hostname
          operator: In
          values: [{{ quote $values.nodeName }}]
{{- end }}
