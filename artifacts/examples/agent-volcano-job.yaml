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
  # These give each pod VC_TASK_INDEX, VC_WORKER_NUM and a name in the cluster's DNS.
  plugins: {env: [], svc: []}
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
          command: [torchrun, --nnodes=$(VC_WORKER_NUM), --node-rank=$(VC_TASK_INDEX), --nproc-per-node=8,
                    --master-addr=volcano-job-worker-0.volcano-job, train.py, --checkpoint-dir=/checkpoints]
          env:
          - {name: RANK_TABLE_FILE, value: /user/serverid/devindex/config/hccl.json}
          volumeMounts:
          - {name: table, mountPath: /user/serverid/devindex/config}
          - {name: shm, mountPath: /dev/shm}
          - {name: checkpoints, mountPath: /checkpoints}
          resources:
            limits:
              huawei.com/Ascend910: 8
        volumes:
        - {name: shm, emptyDir: {medium: Memory}}
        - {name: checkpoints, persistentVolumeClaim: {claimName: checkpoints}}
        - name: table
          emptyDir: {}
        - name: token
          projected:
            sources:
            - serviceAccountToken: {audience: ranktable.mindxdl.gitee.com, path: token}
