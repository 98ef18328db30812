# PyTorch on two nodes of 8 NPUs. The launcher makes the two torchrun commands one group of 16 processes.
# Like the other training examples, it needs a PersistentVolumeClaim "checkpoints" that all its nodes can mount.
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: demo
  labels:
    framework: pytorch
spec:
  launcher: Torchrun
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
          - {name: shm, emptyDir: {medium: Memory}}   # Data loaders need more than the default of 64 MiB.
          - {name: checkpoints, persistentVolumeClaim: {claimName: checkpoints}}
    Worker:
      replicas: 1
      template: *pod
