# Half of an Atlas 800. On this hardware, a pod may have 1, 2, 4 or 8 NPUs. Sandbox: --hardware atlas800
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: atlas800
  labels:
    framework: pytorch
spec:
  launcher: Torchrun
  replicaSpecs:
    Master:
      template:
        spec:
          nodeSelector:
            accelerator-type: module
          containers:
          - name: ascend
            image: example.com/train:1
            command: [torchrun, train.py, --checkpoint-dir=/checkpoints]
            volumeMounts:
            - {name: shm, mountPath: /dev/shm}
            - {name: checkpoints, mountPath: /checkpoints}
            resources:
              limits:
                huawei.com/Ascend910: 4
          volumes:
          - {name: shm, emptyDir: {medium: Memory}}
          - {name: checkpoints, persistentVolumeClaim: {claimName: checkpoints}}
