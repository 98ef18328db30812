# verl's GRPO on a Ray cluster of two nodes with 8 NPUs each. The command runs only in the Master, once the Worker has
# joined. The claim "checkpoints" also has the model and the data, and every node must be able to mount it.
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata: {name: grpo, labels: {framework: pytorch}}
spec:
  launcher: Ray
  failurePolicy: {}                      # After a failure, start again. verl resumes from its last checkpoint.
  runPolicy: {cleanPodPolicy: Running}   # Free the NPUs of a job that has failed.
  replicaSpecs:
    Master:
      template: &pod
        spec:
          containers:
          - name: ascend
            image: example.com/verl:1
            command: [python3, -m, verl.trainer.main_ppo]
            args: [trainer.nnodes=$(NNODES), trainer.n_gpus_per_node=$(NPUS_PER_NODE), trainer.device=npu,
              trainer.default_local_dir=/checkpoints/grpo, trainer.save_freq=20, trainer.logger=console,
              data.train_files=/checkpoints/gsm8k/train.parquet, data.val_files=/checkpoints/gsm8k/test.parquet,
              algorithm.adv_estimator=grpo, actor_rollout_ref.model.path=/checkpoints/Qwen2.5-0.5B-Instruct,
              actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu=20, actor_rollout_ref.rollout.name=vllm,
              actor_rollout_ref.rollout.n=5, actor_rollout_ref.rollout.log_prob_micro_batch_size_per_gpu=40]
            resources:
              limits: {huawei.com/Ascend910: 8}
            volumeMounts: [{name: shm, mountPath: /dev/shm}, {name: checkpoints, mountPath: /checkpoints}]
          volumes:
          - {name: shm, emptyDir: {medium: Memory}}
          - {name: checkpoints, persistentVolumeClaim: {claimName: checkpoints}}
    Worker:
      replicas: 1
      template: *pod
