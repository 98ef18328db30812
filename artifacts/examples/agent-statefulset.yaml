# A StatefulSet whose pods get their rank table from ranktable-agent. It needs the ConfigMap
# ranktable-agent in its namespace. See docs/reference/agent.md.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: statefulset
  labels:
    ring-controller.atlas: ascend-910b
spec:
  replicas: 2
  serviceName: statefulset
  # With OrderedReady, the first pod would wait for the second, which is not created until the first is ready.
  podManagementPolicy: Parallel
  # A rolling update would put pods of two versions in one table.
  updateStrategy: {type: OnDelete}
  selector:
    matchLabels:
      deploy-name: statefulset
  template:
    metadata:
      labels:
        deploy-name: statefulset
    spec:
      schedulerName: volcano
      initContainers:
      - name: ranktable-agent
        image: ascendjob.local/ranktable-agent:dev
        envFrom:
        - configMapRef: {name: ranktable-agent}
        volumeMounts:
        - {name: table, mountPath: /ranktable}
        - {name: token, mountPath: /var/run/secrets/ranktable}
      # This sidecar updates the file when another pod is replaced. It needs Kubernetes 1.29.
      - name: ranktable-refresh
        image: ascendjob.local/ranktable-agent:dev
        args: [--refresh]
        restartPolicy: Always
        envFrom:
        - configMapRef: {name: ranktable-agent}
        volumeMounts:
        - {name: table, mountPath: /ranktable}
        - {name: token, mountPath: /var/run/secrets/ranktable}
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
      volumes:
      - name: table
        emptyDir: {}
      - name: token
        projected:
          sources:
          - serviceAccountToken: {audience: ranktable.mindxdl.gitee.com, path: token}
