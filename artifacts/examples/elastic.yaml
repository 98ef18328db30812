# This job runs with 3 Workers. While nodes are missing, it runs with fewer, down to 1.
# Each resize restarts all pods, so train.py must resume from its checkpoint at any size.
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: elastic
  labels: {framework: pytorch}
spec:
  launcher: Torchrun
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
            command: [torchrun, train.py, --checkpoint-dir=/checkpoints]
            volumeMounts:
            - {name: shm, mountPath: /dev/shm}
            - {name: checkpoints, mountPath: /checkpoints}
            resources:
              limits: {huawei.com/Ascend910: 8}
          volumes:
          - {name: shm, emptyDir: {medium: Memory}}
          - {name: checkpoints, persistentVolumeClaim: {claimName: checkpoints}}
    Worker:
      replicas: 3
      template: *pod
