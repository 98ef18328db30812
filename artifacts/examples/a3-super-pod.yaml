# Four A3 nodes as two logical super pods of 32 NPUs. The rank table has format 1.2. Sandbox: --hardware a3
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: a3-super-pod
  labels:
    framework: pytorch
  annotations:
    huawei.com/schedule_policy: chip2-node16-sp
    sp-block: "32"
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
                huawei.com/Ascend910: 16
          volumes:
          - {name: shm, emptyDir: {medium: Memory}}
          - {name: checkpoints, persistentVolumeClaim: {claimName: checkpoints}}
    Worker:
      replicas: 3
      template: *pod
