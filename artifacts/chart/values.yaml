image:
  # Holds the repositories ascendjob-apiserver and ranktable-agent.
  registry: ascendjob.local
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets, for the server's pod. The agent is pulled with those of each job's own pods.
  pullSecrets: []

# Install beside Ascend Operator's CRD, and leave the APIService to `ascendjob-apiserver migrate`.
migration: false

controller:
  # false serves the API, but creates and deletes no pod. It is for repairs.
  enabled: true

# One replica, with the store on a volume. Kubernetes lets neither value change after the install.
embeddedEtcd:
  size: 8Gi
  # null is the cluster's default class, and "" is none.
  storageClassName: null

# Giving servers replaces the above with several replicas and no volume.
externalEtcd:
  # For example https://etcd-0.example.com:2379
  servers: []
  # A Secret with etcd's authority as ca.crt, and our client certificate as tls.crt and tls.key.
  tlsSecret: ""
  replicas: 2

# The size that the embedded etcd's database may reach. "" is 2Gi. Give the volume at least three times as much. Set it
# too for an external etcd older than 3.6 whose quota is not 2Gi.
storeQuota: ""
# How many bytes of jobs one namespace may store, such as 512Mi. "" is an eighth of the store's capacity.
namespaceStorageLimit: ""

snapshots:
  interval: 1h
  kept: 24
  # A PersistentVolumeClaim of your own. Without one, snapshots share the embedded etcd's volume, and
  # an external etcd has none. Several replicas need it to be ReadWriteMany.
  claimName: ""

# The certificate that kube-apiserver checks. The agents' is always the server's own.
certificate:
  # server: it makes and rotates its own. cert-manager: from issuerRef. secret: you keep the Secret
  # ascendjob-apiserver-tls, with tls.crt, tls.key and ca.crt.
  source: server
  # For cert-manager. Without it, the chart adds an issuer.
  issuerRef: {}
  # For secret: the authority's certificate, as PEM.
  caBundle: ""

# For workloads that read their table from a volume named ranktable.
sharedStorage:
  enabled: false
  # The folder on the node. A hostPath needs the Pod Security level "privileged".
  hostPath: /user/mindx-dl/ranktable
  # A PersistentVolumeClaim to use instead.
  claimName: ""

# The server's user and group. Change them if shared storage is closed to these.
runAsUser: 65532
runAsGroup: 65532

# text or json.
logFormat: text
# More flags for the server, such as --enable-gang-scheduling=false.
extraArgs: []

resources:
  requests: {cpu: 200m, memory: 256Mi}
# While the server is down, no namespace in the cluster finishes deleting.
priorityClassName: system-cluster-critical
nodeSelector: {}
tolerations: []
# Replaces the preference of several replicas for different nodes.
affinity: {}
podAnnotations: {}

# Priority and fairness for the server's requests to the cluster, from Kubernetes 1.20 on.
flowControl:
  enabled: true
  # The weight of writes in tenants' namespaces among the cluster's priority levels, which have 245 by default.
  # With fewer, a large job starts more slowly, and others' requests are answered sooner meanwhile.
  podShares: 50

monitoring:
  # ServiceAccounts that may read /metrics, as {namespace, name}.
  scrapers: []
  # These two need Prometheus Operator. Give the labels that your Prometheus selects.
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
