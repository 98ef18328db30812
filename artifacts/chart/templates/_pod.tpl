{{/* The server's pod template, for the StatefulSet or the Deployment. */}}
{{- define "ascendjob.pod" -}}
{{- $storage := include "ascendjob.storage" . }}
{{- $apiPort := include "ascendjob.apiPort" . }}
{{- $agentPort := include "ascendjob.agentPort" . }}
{{- if eq $apiPort $agentPort }}
{{- fail (printf "ports.api and ports.agent must differ, but both are %s." $apiPort) }}
{{- end }}
{{- $ownCertificate := eq .Values.certificate.source "server" -}}
metadata:
  labels: {{ include "ascendjob.labels" . }}
  {{- with .Values.podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: ascendjob-apiserver
  {{- if .Values.hostNetwork }}
  hostNetwork: true
  dnsPolicy: ClusterFirstWithHostNet
  {{- end }}
  {{- with .Values.priorityClassName }}
  priorityClassName: {{ . }}
  {{- end }}
  {{- with .Values.image.pullSecrets }}
  imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
  {{- end }}
  {{- with .Values.nodeSelector }}
  nodeSelector: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with .Values.tolerations }}
  tolerations: {{- toYaml . | nindent 2 }}
  {{- end }}
  {{- if .Values.affinity }}
  affinity: {{- toYaml .Values.affinity | nindent 4 }}
  {{- else if ne $storage "embedded" }}
  affinity:
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels: {{ include "ascendjob.labels" . }}
  {{- if and (eq $storage "cluster") (semverCompare ">=1.27-0" .Capabilities.KubeVersion.Version) }}
  # The anti-affinity also counts old pods. So on two nodes, a rolling update could put both new pods on one node.
  topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{ include "ascendjob.labels" . }}
    matchLabelKeys: [pod-template-hash]
  {{- end }}
  {{- end }}
  securityContext:
    runAsNonRoot: {{ ne (int .Values.runAsUser) 0 }}
    runAsUser: {{ int .Values.runAsUser }}
    runAsGroup: {{ int .Values.runAsGroup }}
    fsGroup: {{ int .Values.runAsGroup }}
    {{- if semverCompare ">=1.19-0" .Capabilities.KubeVersion.Version }}
    seccompProfile: {type: RuntimeDefault}
    {{- end }}
  containers:
  - name: server
    image: {{ .Values.image.registry }}/ascendjob-apiserver:{{ include "ascendjob.tag" . }}
    imagePullPolicy: {{ .Values.image.pullPolicy }}
    args:
    - --agent-image={{ .Values.image.registry }}/ranktable-agent:{{ include "ascendjob.tag" . }}
    - --logging-format={{ .Values.logFormat }}
    {{- if eq (toString (.Values.controller | default dict).enabled) "false" }}
    - --enable-controller=false
    {{- end }}
    {{- if not (include "ascendjob.evidence" .) }}
    - --keep-evidence=false
    {{- end }}
    {{- if (.Values.kueue | default dict).enabled }}
    - --enable-kueue
    {{- end }}
    {{- if ne $apiPort "8443" }}
    - --secure-port={{ $apiPort }}
    {{- end }}
    {{- if ne $agentPort "8444" }}
    - --agent-port={{ $agentPort }}
    {{- end }}
    {{- if $ownCertificate }}
    - --manage-certificates
    {{- else }}
    - --tls-cert-file=/tls/tls.crt
    - --tls-private-key-file=/tls/tls.key
    {{- end }}
    {{- with .Values.storeQuota }}
    - --store-quota={{ . }}
    {{- end }}
    {{- with .Values.namespaceStorageLimit }}
    - --namespace-storage-limit={{ . }}
    {{- end }}
    - --snapshot-interval={{ .Values.snapshots.interval }}
    - --snapshots-kept={{ int .Values.snapshots.kept }}
    {{- if .Values.snapshots.claimName }}
    - --snapshot-dir=/snapshots
    {{- end }}
    {{- if ne $storage "embedded" }}
    # This gives the Service time to switch to the other replicas.
    - --shutdown-delay-duration=5s
    {{- end }}
    {{- range .Values.extraArgs }}
    - {{ quote . }}
    {{- end }}
    # These are variables instead of flags, so that backup and restore find the store when run with `kubectl exec`.
    env:
    - name: ASCENDJOB_NAMESPACE
      value: {{ quote .Release.Namespace }}
    {{- if eq $storage "cluster" }}
    - {name: ASCENDJOB_STORAGE, value: cluster}
    {{- else if eq $storage "external" }}
    - name: ASCENDJOB_ETCD_SERVERS
      value: {{ join "," .Values.externalEtcd.servers | quote }}
    - {name: ASCENDJOB_ETCD_CAFILE, value: /etcd/ca.crt}
    - {name: ASCENDJOB_ETCD_CERTFILE, value: /etcd/tls.crt}
    - {name: ASCENDJOB_ETCD_KEYFILE, value: /etcd/tls.key}
    {{- else }}
    - {name: ASCENDJOB_DATA_DIR, value: /data/store}
    {{- end }}
    ports:
    - {name: api, containerPort: {{ $apiPort }}{{ if .Values.hostNetwork }}, hostPort: {{ $apiPort }}{{ end }}}
    - {name: agent, containerPort: {{ $agentPort }}{{ if .Values.hostNetwork }}, hostPort: {{ $agentPort }}{{ end }}}
    # A server whose store is full must stay in its Service, so that jobs can be deleted.
    readinessProbe:
      httpGet: {scheme: HTTPS, port: api, path: "/readyz?exclude=store-not-full"}
      periodSeconds: 2
      timeoutSeconds: 5
    # The probe excludes etcd, because a restart would not repair it.
    # The high failureThreshold allows a slow start, because Kubernetes 1.17 has no startupProbe.
    livenessProbe:
      httpGet: {scheme: HTTPS, port: api, path: "/livez?exclude=etcd"}
      periodSeconds: 10
      timeoutSeconds: 5
      failureThreshold: 18
    resources: {{- toYaml .Values.resources | nindent 6 }}
    terminationMessagePolicy: FallbackToLogsOnError
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    {{- with include "ascendjob.volumeMounts" . }}
    volumeMounts: {{- trim . | nindent 4 }}
    {{- end }}
  {{- with include "ascendjob.volumes" . }}
  volumes: {{- trim . | nindent 2 }}
  {{- end }}
{{- end }}
