# TensorFlow. A pod that is killed or evicted is recreated, up to three times.
# TensorFlow has no launcher on Ascend. The script starts one process for each NPU, and they meet through the variables
# CM_*. Do not add spec.rankTable, because RANK_TABLE_FILE must not be set together with those.
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: tensorflow
  labels:
    framework: tensorflow
spec:
  runPolicy:
    backoffLimit: 3
  replicaSpecs:
    Chief:
      restartPolicy: ExitCode
      template: &pod
        spec:
          containers:
          - name: ascend
            image: example.com/train:1
            command: [bash, -c]
            args:
            - |
              for ((device = 0; device < CM_LOCAL_WORKER; device++)); do
                JOB_ID=$MINDX_TASK_ID ASCEND_DEVICE_ID=$device python train.py --checkpoint-dir=/checkpoints &
                pids+=($!)
              done
              for pid in "${pids[@]}"; do wait $pid || exit; done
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
      restartPolicy: ExitCode
      template: *pod
