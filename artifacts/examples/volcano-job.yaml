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
  tasks:
  - name: worker
    replicas: 2
    template:
      spec:
        restartPolicy: Never
        volumes:
        - name: table
          configMap: {name: rings-config-volcano-job}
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
