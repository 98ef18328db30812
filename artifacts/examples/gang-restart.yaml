# Any failure restarts all pods, up to five times. Evictions and lost nodes are not counted.
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: gang-restart
  labels: {framework: pytorch}
spec:
  launcher: Torchrun
  rankTable: {}
  runPolicy:
    cleanPodPolicy: Running
  failurePolicy:
    maxRestarts: 5
    startTimeoutSeconds: 900
    rules:
    - {action: FailJob, onExitCodes: [42]}   # No restart would repair a wrong configuration.
  replicaSpecs:
    Master:
      template: &pod
        spec:
          containers:
          - name: ascend
            image: example.com/train:1
            command: [sh, -c]
            args:
            # torchrun exits with 1 after any crash, so the rule's exit code must come from outside it.
            - python check_config.py || exit 42; exec torchrun train.py --checkpoint-dir=/checkpoints
            terminationMessagePolicy: FallbackToLogsOnError
            volumeMounts:
            - {name: shm, mountPath: /dev/shm}
            - {name: checkpoints, mountPath: /checkpoints}
            resources:
              limits: {huawei.com/Ascend910: 8}
          volumes:
          - {name: shm, emptyDir: {medium: Memory}}
          - {name: checkpoints, persistentVolumeClaim: {claimName: checkpoints}}
    Worker:
      replicas: 1
      template: *pod
