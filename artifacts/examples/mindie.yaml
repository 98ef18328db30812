# A MindIE server on two nodes. The labels jobID and app switch the job to MindIE's variables.
# MindIE and ClusterD read the table from the ConfigMap, which the server fills in when the table is complete.
apiVersion: v1
kind: ConfigMap
metadata:
  name: rings-config-mindie
data:
  hccl.json: '{"status":"initializing"}'
---
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: mindie
  labels:
    framework: pytorch
    jobID: llm
    app: mindie-ms-server
spec:
  replicaSpecs:
    Master:
      restartPolicy: Always
      template: &pod
        spec:
          volumes:
          - name: table
            configMap: {name: rings-config-mindie}
          containers:
          - name: ascend
            image: example.com/mindie:1
            command: [mindieservice_daemon]
            env:
            - {name: RANK_TABLE_FILE, value: /user/serverid/devindex/config/hccl.json}
            volumeMounts:
            - {name: table, mountPath: /user/serverid/devindex/config}
            resources:
              limits:
                huawei.com/Ascend910: 8
    Worker:
      replicas: 1
      restartPolicy: Always
      template: *pod
