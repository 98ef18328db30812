# A job for another scheduler gets its pods at once, with no PodGroup. It needs no Volcano.
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: other-scheduler
  labels:
    framework: pytorch
spec:
  schedulerName: default-scheduler
  replicaSpecs:
    Master:
      template: &pod
        spec:
          containers:
          - name: ascend
            image: example.com/train:1
            command: [python, train.py]
            resources:
              limits:
                huawei.com/Ascend910: 8
    Worker:
      replicas: 1
      template: *pod
