# A Volcano Job whose pods get their rank table from ranktable-agent. It needs the ConfigMap
# ranktable-agent in its namespace. See docs/reference/agent.md.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: volcano-job
  labels:
    ring-controller.atlas: ascend-910b
spec:
  schedulerName: volcano
  minAvailable: 2
  # Each pod reads the table only once, so all pods must be replaced together.
  policies:
  - {event: PodEvicted, action: RestartJob}
  tasks:
  - name: worker
    replicas: 2
    template:
      spec:
        restartPolicy: Never
        initContainers:
        - name: ranktable-agent
          image: ascendjob.local/ranktable-agent:dev
          envFrom:
          - configMapRef: {name: ranktable-agent}
          volumeMounts:
          - {name: table, mountPath: /ranktable}
          - {name: token, mountPath: /var/run/secrets/ranktable}
        containers:
        - name: ascend
          image: example.com/train:1
          command: [python, train.py]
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
