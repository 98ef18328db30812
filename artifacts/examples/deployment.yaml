# A Deployment with a rank table, ranktable/deployment:deployment.
# The Deployment needs the label ring-controller.atlas, and its pods need the label deploy-name.
# Each pod is given the lowest free rank index, and keeps it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: rings-config-deployment
data:
  hccl.json: '{"status":"initializing"}'
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: deployment
  labels:
    ring-controller.atlas: ascend-910b
spec:
  replicas: 2
  selector:
    matchLabels:
      deploy-name: deployment
  template:
    metadata:
      labels:
        deploy-name: deployment
    spec:
      schedulerName: volcano
      volumes:
      - name: table
        configMap: {name: rings-config-deployment}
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
