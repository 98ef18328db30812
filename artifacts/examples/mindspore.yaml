# MindSpore on two nodes of 8 NPUs. msrun starts one process for each NPU. It also starts MindSpore's scheduler in the
# pod whose own address is MS_SCHED_HOST, which is the Scheduler.
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: mindspore
  labels:
    framework: mindspore
spec:
  replicaSpecs:
    Scheduler:
      template: &pod
        spec:
          containers:
          - name: ascend
            image: example.com/train:1
            command:
            - msrun
            - --worker_num=$(MS_WORKER_NUM)
            - --local_worker_num=$(MS_LOCAL_WORKER)
            - --node_rank=$(MS_NODE_RANK)
            - --master_addr=$(MS_SCHED_HOST)
            - --master_port=$(MS_SCHED_PORT)
            - --join=True   # Otherwise msrun exits at once, and the container ends with it.
            - --log_dir=/checkpoints/logs
            - train.py
            - --checkpoint-dir=/checkpoints
            volumeMounts:
            - {name: shm, mountPath: /dev/shm}
            - {name: checkpoints, mountPath: /checkpoints}
            resources:
              limits:
                huawei.com/Ascend910: 8
          volumes:
          - {name: shm, emptyDir: {medium: Memory}}
          - {name: checkpoints, persistentVolumeClaim: {claimName: checkpoints}}
    Worker:
      replicas: 1
      template: *pod
