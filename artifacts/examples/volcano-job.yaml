# A Volcano Job with a rank table, ranktable/vcjob:volcano-job. It needs the label ring-controller.atlas.
apiVersion: v1
kind: ConfigMap
metadata:
  name: rings-config-volcano-job
data:
  hccl.json: '{"status":"initializing"}'
---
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
  tasks:
  - name: worker
    replicas: 2
    template:
      spec:
        restartPolicy: Never
        volumes:
        - {name: shm, emptyDir: {medium: Memory}}
        - {name: checkpoints, persistentVolumeClaim: {claimName: checkpoints}}
        - name: table
          configMap: {name: rings-config-volcano-job}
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
