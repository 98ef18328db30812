# This job runs with 3 Workers. While nodes are missing, it runs with fewer, down to 1.
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: elastic
  labels: {framework: pytorch}
spec:
  failurePolicy:
    terminationTimeoutSeconds: 60
  elastic:
    minWorkers: 1
    shrinkAfterSeconds: 30
  replicaSpecs:
    Master:
      template: &pod
        spec:
          containers:
          - name: ascend
            image: example.com/train:1
            command: [python, train.py, --resume]
            resources:
              limits: {huawei.com/Ascend910: 8}
    Worker:
      replicas: 3
      template: *pod
