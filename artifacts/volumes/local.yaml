# A volume for the embedded etcd on a cluster without a StorageClass. With Helm, embeddedEtcd.hostPath does the same.
# Replace node-1 with the node's label kubernetes.io/hostname. Then create the directory on that node:
#   sudo install -d -o 65532 -g 65532 -m 0700 /var/lib/ascendjob
apiVersion: v1
kind: PersistentVolume
metadata:
  name: ascendjob-local
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 8Gi}
  persistentVolumeReclaimPolicy: Retain
  # This reserves the volume for the server.
  claimRef: {namespace: ascendjob-system, name: data-ascendjob-apiserver-0}
  local: {path: /var/lib/ascendjob}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions:
        - {key: kubernetes.io/hostname, operator: In, values: [node-1]}
