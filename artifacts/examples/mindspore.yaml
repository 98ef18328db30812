# MindSpore. The Scheduler needs no NPUs, so the first Worker has rank 0.
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: mindspore
  labels:
    framework: mindspore
spec:
  replicaSpecs:
    Scheduler:
      template:
        spec:
          containers:
          - name: ascend
            image: example.com/train:1
            command: [python, train.py]
    Worker:
      replicas: 2
      template:
        spec:
          containers:
          - name: ascend
            image: example.com/train:1
            command: [python, train.py]
            resources:
              limits:
                huawei.com/Ascend910: 8
