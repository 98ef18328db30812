# If a pod has a volume named ranktable, the server writes hccl.json to shared storage, in the directory NAMESPACE.NAME.
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: shared-storage
  labels:
    framework: pytorch
spec:
  replicaSpecs:
    Master:
      template: &pod
        spec:
          volumes:
          - name: ranktable
            nfs: {server: nfs.example.com, path: /user/mindx-dl/ranktable/default.shared-storage}
          containers:
          - name: ascend
            image: example.com/train:1
            command: [python, train.py]
            env:
            - {name: RANK_TABLE_FILE, value: /user/serverid/devindex/config/hccl.json}
            volumeMounts:
            - {name: ranktable, mountPath: /user/serverid/devindex/config}
            resources:
              limits:
                huawei.com/Ascend910: 8
    Worker:
      replicas: 1
      template: *pod
