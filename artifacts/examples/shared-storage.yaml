# If a pod has a volume named ranktable, the server writes hccl.json to shared storage, in the directory NAMESPACE.NAME.
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: shared-storage
  labels:
    framework: pytorch
spec:
  launcher: Torchrun
  replicaSpecs:
    Master:
      template: &pod
        spec:
          volumes:
          - {name: shm, emptyDir: {medium: Memory}}
          - {name: checkpoints, persistentVolumeClaim: {claimName: checkpoints}}
          - name: ranktable
            nfs: {server: nfs.example.com, path: /user/mindx-dl/ranktable/default.shared-storage}
          containers:
          - name: ascend
            image: example.com/train:1
            command: [torchrun, train.py, --checkpoint-dir=/checkpoints]
            env:
            - {name: RANK_TABLE_FILE, value: /user/serverid/devindex/config/hccl.json}
            volumeMounts:
            - {name: ranktable, mountPath: /user/serverid/devindex/config}
            - {name: shm, mountPath: /dev/shm}
            - {name: checkpoints, mountPath: /checkpoints}
            resources:
              limits:
                huawei.com/Ascend910: 8
    Worker:
      replicas: 1
      template: *pod
