# One virtual NPU that an administrator created in advance. Sandbox: --hardware static-vnpu
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: static-vnpu
  labels:
    framework: pytorch
spec:
  replicaSpecs:
    Master:
      template:
        spec:
          containers:
          - name: ascend
            image: example.com/train:1
            command: [python, train.py]
            resources:
              limits:
                huawei.com/Ascend910-4c: 1
