# A dynamic vNPU with two AI cores. Such a job has no rank table. Sandbox: --hardware dynamic-vnpu
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: dynamic-vnpu
  labels:
    framework: pytorch
    ring-controller.atlas: ascend-310P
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
                huawei.com/npu-core: 2
