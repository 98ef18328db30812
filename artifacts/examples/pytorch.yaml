# PyTorch on two nodes of 8 NPUs. Each pod finds its peers through MASTER_ADDR, MASTER_PORT and RANK.
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: demo
  labels:
    framework: pytorch
spec:
  replicaSpecs:
    Master:
      template: &pod
        spec:
          containers:
          - name: ascend
            image: example.com/train:1
            command: [sh, -c]
            args:
            - >-
              torchrun --nnodes $((WORLD_SIZE / LOCAL_WORLD_SIZE)) --nproc-per-node $LOCAL_WORLD_SIZE
              --node-rank $RANK --master-addr $MASTER_ADDR --master-port $MASTER_PORT train.py
            resources:
              limits:
                huawei.com/Ascend910: 8
    Worker:
      replicas: 1
      template: *pod
