# Checks a new installation. One pod with one NPU prints its rank table and ends. The image needs only sh and cat.
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: first-job
  labels:
    framework: pytorch
spec:
  rankTable: {}
  replicaSpecs:
    Master:
      template:
        spec:
          containers:
          - name: ascend
            image: example.com/train:1
            command: [sh, -c, 'cat "$RANK_TABLE_FILE"']
            resources:
              limits:
                huawei.com/Ascend910: 1
