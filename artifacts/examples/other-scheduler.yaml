# A job for another scheduler gets its pods at once, with no PodGroup. It needs no Volcano.
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: other-scheduler
  labels:
    framework: pytorch
spec:
  launcher: Torchrun
  schedulerName: default-scheduler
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
