# The supervisor reports progress and hangs. After a crash or a hang, it starts the command again in the same pods.
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: supervised
  labels: {framework: pytorch}
spec:
  launcher: Torchrun
  rankTable: {}
  supervisor:
    stepPattern: 'step (?P<step>\d+)/(?P<total>\d+)'   # Leave this out for Megatron, tqdm and MindSpore.
    pipefail: true                                     # Otherwise tee would hide a crash.
  failurePolicy:
    inPlaceRestarts: 2
    rules:
    - {action: Restart, onCauses: [Hung]}              # Without this rule, a hang is only reported.
  replicaSpecs:
    Master:
      template: &pod
        spec:
          containers:
          - name: ascend
            image: example.com/train:1
            command: [bash, -c]
            args: [torchrun train.py --checkpoint-dir=/checkpoints | tee -a /checkpoints/log-$NODE_RANK]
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
