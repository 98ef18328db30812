# Any failure restarts all pods, up to five times. Evictions and lost nodes are not counted.
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: gang-restart
  labels: {framework: pytorch}
spec:
  rankTable: {}
  runPolicy:
    cleanPodPolicy: Running
  failurePolicy:
    maxRestarts: 5
    startTimeoutSeconds: 900
    rules:
    - {action: FailJob, onExitCodes: [42]}           # train.py exits with 42 if its configuration is wrong.
    - {action: RestartUncounted, onExitCodes: [75]}  # It exits with 75 to ask for a restart.
  replicaSpecs:
    Master:
      template: &pod
        spec:
          containers:
          - name: ascend
            image: example.com/train:1
            command: [python, train.py, --resume]
            terminationMessagePolicy: FallbackToLogsOnError
            resources:
              limits: {huawei.com/Ascend910: 8}
    Worker:
      replicas: 1
      template: *pod
