# One virtual NPU that an administrator created in advance. Sandbox: --hardware static-vnpu
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: static-vnpu
  labels:
    framework: pytorch
spec:
  launcher: Torchrun
  replicaSpecs:
    Master:
      template:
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
                huawei.com/Ascend910-4c: 1
          volumes:
          - {name: shm, emptyDir: {medium: Memory}}
          - {name: checkpoints, persistentVolumeClaim: {claimName: checkpoints}}
