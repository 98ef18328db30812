package render

func tensorflowEnv(env *environment, pod replicaInfo) {
	env.setLeaderAddress("CM_CHIEF_IP", pod)
	if pod.sized {
		env.setInt("CM_LOCAL_WORKER", pod.localSize)
		env.setInt("CM_WORKER_SIZE", pod.worldSize)
	}
	env.setInt("CM_CHIEF_PORT", int64(pod.leaderPort))
	env.setInt("CM_RANK", int64(pod.Rank()))
	env.set("CM_CHIEF_DEVICE", "0")
	env.setFromField("CM_WORKER_IP", "status.podIP")
}
