# With spec.rankTable, each pod has a complete hccl.json when its container starts. RANK_TABLE_FILE has its path.
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: agent
  labels:
    framework: pytorch
spec:
  launcher: Torchrun
  rankTable: {}
  replicaSpecs:
    Master:
      template: &pod
        spec:
          containers:
          - name: ascend
            image: example.com/train:1
            command: [torchrun, train.py, --checkpoint-dir=/checkpoints]
            volumeMounts:
            - {name: shm, mountPath: /dev/shm}
            - {name: checkpoints, mountPath: /checkpoints}
            resources:
              limits:
                huawei.com/Ascend910: 8
          volumes:
          - {name: shm, emptyDir: {medium: Memory}}
          - {name: checkpoints, persistentVolumeClaim: {claimName: checkpoints}}
    Worker:
      replicas: 1
      template: *pod
