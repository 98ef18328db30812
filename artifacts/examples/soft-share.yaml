# 30% of one NPU. Sandbox: --hardware soft-share
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: soft-share
  labels:
    framework: pytorch
    huawei.com/scheduler.softShareDev.aicoreQuota: "30"
    huawei.com/scheduler.softShareDev.hbmQuota: "8192"
    huawei.com/scheduler.softShareDev.policy: fixed-share
  annotations:
    huawei.com/schedule_policy: chip1-softShareDev
spec:
  replicaSpecs:
    Master:
      template:
        spec:
          containers:
          - name: ascend
            image: example.com/train:1
            command: [python, serve.py]
            resources:
              limits:
                huawei.com/Ascend910: 30
