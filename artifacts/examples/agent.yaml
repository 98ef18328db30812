# With spec.rankTable, each pod has a complete hccl.json when its container starts.
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: agent
  labels:
    framework: pytorch
spec:
  rankTable: {}
  replicaSpecs:
    Master:
      template: &pod
        spec:
          containers:
          - name: ascend
            image: example.com/train:1
            command: [python, train.py, --rank-table, $(RANK_TABLE_FILE)]
            resources:
              limits:
                huawei.com/Ascend910: 8
    Worker:
      replicas: 1
      template: *pod
