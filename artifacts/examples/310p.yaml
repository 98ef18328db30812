# Inference on two 310P chips. Sandbox: --hardware 310p
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: infer-310p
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
            command: [python, serve.py]
            resources:
              limits:
                huawei.com/Ascend310P: 2
