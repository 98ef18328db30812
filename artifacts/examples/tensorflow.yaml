# TensorFlow. A pod that is killed or evicted is recreated, up to three times.
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: tensorflow
  labels:
    framework: tensorflow
spec:
  runPolicy:
    backoffLimit: 3
  replicaSpecs:
    Chief:
      restartPolicy: ExitCode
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
      restartPolicy: ExitCode
      template: *pod
