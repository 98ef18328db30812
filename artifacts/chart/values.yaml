image:
  # The registry that has the images ascendjob-apiserver and ranktable-agent.
  registry: ascendjob.local
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of pull secrets for the server. The agent's image is pulled with the pull secrets of the job's pod.
  pullSecrets: []

# Set this to true if the cluster has Ascend Operator's CRD. The chart then does not create the APIService.
# `ascendjob-apiserver migrate` does that. See docs/guides/migration.md.
migration: false

controller:
  # If false, the server serves the API, but does not create or delete pods. Use this during repairs.
  enabled: true

evidence:
  # When an attempt fails, the server keeps the end of the failed container's log in a ConfigMap in the job's namespace.
  # Anyone who can read ConfigMaps there can read those lines. If false, the server gets no permission to read logs.
  enabled: true

kueue:
  # If true, Kueue admits the jobs that have the label kueue.x-k8s.io/queue-name. See docs/guides/kueue.md.
  enabled: false

# Set this to cluster for a new installation. The jobs are then kept in the cluster's own etcd, and need no volume.
# "" means the embedded or an external etcd. To change it later, use `ascendjob-apiserver move-store`.
storage: ""

clusterStorage:
  replicas: 2

# By default, one replica stores the jobs on a volume. See docs/reference/chart.md before you change these values in an
# upgrade.
embeddedEtcd:
  size: 8Gi
  # null means the cluster's default StorageClass. "" means no StorageClass.
  storageClassName: null
  # An existing PersistentVolumeClaim in the release's namespace. The two values above are then ignored.
  claimName: ""
  # An existing directory, and the label kubernetes.io/hostname of its node. The chart creates a PersistentVolume for it.
  hostPath: ""
  nodeName: ""

# If you set servers, the chart runs several replicas without a volume, and ignores embeddedEtcd.
externalEtcd:
  # For example https://etcd-0.example.com:2379
  servers: []
  # A Secret with etcd's CA in ca.crt, and the server's client certificate in tls.crt and tls.key.
  tlsSecret: ""
  replicas: 2

# The maximum size of the embedded etcd's database. "" means 2Gi. The volume should be at least three times as large.
# Also set this value for an external etcd before 3.6, if its quota is not 2Gi. For cluster storage, "" means 1Gi.
storeQuota: ""
# How many bytes of jobs one namespace may store, such as 512Mi. "" means an eighth of the store's capacity.
namespaceStorageLimit: ""

snapshots:
  interval: 1h
  kept: 24
  # An existing PersistentVolumeClaim for snapshots. With several replicas, it must be ReadWriteMany.
  # Without one, snapshots are on the embedded etcd's volume, and the other back ends get no snapshots.
  claimName: ""

# The API's certificate, which kube-apiserver verifies. The server always manages the agent endpoint's certificate.
certificate:
  # server: the server creates and rotates the certificate.
  # cert-manager: cert-manager issues it.
  # secret: you provide the Secret ascendjob-apiserver-tls, with tls.crt, tls.key and ca.crt.
  source: server
  # For the source cert-manager. If this is empty, the chart creates an Issuer.
  issuerRef: {}
  # For the source secret: the CA's certificate, in PEM format.
  caBundle: ""

# For workloads that read their rank table from a volume named ranktable.
sharedStorage:
  enabled: false
  # The directory on the node. A hostPath needs the Pod Security level "privileged".
  hostPath: /user/mindx-dl/ranktable
  # A PersistentVolumeClaim to use instead of hostPath.
  claimName: ""

# The server's user and group. Change them if they cannot write to the shared storage.
runAsUser: 65532
runAsGroup: 65532

# Set this to true if kube-apiserver cannot reach pods. It needs the Pod Security level "privileged", and a node for
# each replica.
hostNetwork: false
# The ports on which the server listens. On the host network, they must be free on the node.
ports:
  api: 8443
  agent: 8444

# text or json.
logFormat: text
# More flags for the server, such as --enable-gang-scheduling=false.
extraArgs: []

resources:
  requests: {cpu: 200m, memory: 256Mi}
# The priority is high because no namespace in the cluster finishes deleting while the server is down.
priorityClassName: system-cluster-critical
nodeSelector: {}
tolerations: []
# By default, several replicas prefer different nodes. This value replaces that preference.
affinity: {}
podAnnotations: {}

# Priority and fairness for the server's requests to the cluster, from Kubernetes 1.20 on.
flowControl:
  enabled: true
  # The concurrency shares for the server's writes in tenants' namespaces. The cluster's default priority levels have
  # 245 shares in total. With fewer shares, a large job starts more slowly, and delays other clients less.
  podShares: 50

monitoring:
  # ServiceAccounts that may read /metrics, as {namespace, name}.
  scrapers: []
  # serviceMonitor and alerts need Prometheus Operator. Set the labels that your Prometheus selects.
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
    # A Secret in the release's namespace with a token that may read /metrics. Without one, Prometheus sends its own
    # token with bearerTokenFile.
    tokenSecret:
      # If true, the chart creates the Secret, and a ServiceAccount that may only read /metrics.
      create: false
      name: ""
      key: token
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
