# Two A5 nodes in one super pod. The rank table has format 2.0. Sandbox: --hardware a5
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: a5-super-pod
  labels:
    framework: pytorch
    scaleout-type: roce
  annotations:
    huawei.com/schedule_policy: chip8-node8-sp
    sp-block: "16"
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
                huawei.com/npu: 8
          volumes:
          - {name: shm, emptyDir: {medium: Memory}}
          - {name: checkpoints, persistentVolumeClaim: {claimName: checkpoints}}
    Worker:
      replicas: 1
      template: *pod
