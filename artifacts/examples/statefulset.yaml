# A StatefulSet with a rank table, ranktable/statefulset:statefulset.
# The StatefulSet needs the label ring-controller.atlas, and its pods need the label deploy-name.
# Pods are ranked by their ordinal.
apiVersion: v1
kind: ConfigMap
metadata:
  name: rings-config-statefulset
data:
  hccl.json: '{"status":"initializing"}'
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: statefulset
  labels:
    ring-controller.atlas: ascend-910b
spec:
  replicas: 2
  serviceName: statefulset
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      deploy-name: statefulset
  template:
    metadata:
      labels:
        deploy-name: statefulset
    spec:
      schedulerName: volcano
      volumes:
      - name: table
        configMap: {name: rings-config-statefulset}
      containers:
      - name: ascend
        image: example.com/train:1
        command: [python, serve.py]
        env:
        - {name: RANK_TABLE_FILE, value: /user/serverid/devindex/config/hccl.json}
        volumeMounts:
        - {name: table, mountPath: /user/serverid/devindex/config}
        resources:
          limits:
            huawei.com/Ascend910: 8
