# Every option that needs no other software, for hack/verify-chart.sh and the tests.
image: {registry: "registry.example.com:5000/npu", tag: "1.2", pullPolicy: Always, pullSecrets: [registry]}
externalEtcd: {servers: ["https://etcd-0.example.com:2379", "https://etcd-1.example.com:2379"], tlsSecret: etcd-client, replicas: 3}
snapshots: {interval: 30m, kept: 48, claimName: snapshots}
sharedStorage: {enabled: true, claimName: tables}
runAsUser: 1000000
runAsGroup: 1000000
logFormat: json
extraArgs: [--enable-gang-scheduling=false]
resources: {limits: {memory: 2Gi}}
nodeSelector: {masterselector: dls-master-node}
tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
podAnnotations: {example.com/owner: platform}
flowControl: {podShares: 40}
monitoring:
  scrapers: [{namespace: monitoring, name: prometheus}]
  dashboard: {enabled: true}
