# Two A2 nodes, with recovery of a failed process by MindIO. Sandbox: --hardware a2
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: a2
  labels:
    framework: pytorch
  annotations:
    huawei.com/schedule_policy: chip8-node8
    recover-strategy: retry,recover,dump
spec:
  launcher: Torchrun
  replicaSpecs:
    Master:
      template: &pod
        spec:
          nodeSelector:
            accelerator-type: module-910b-8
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
