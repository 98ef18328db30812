package render

import "github.com/ascendjob/ascendjob-apiserver/pkg/ascend"

// mindieEnv stands in for both the common variables and the framework's.
func mindieEnv(env *environment, job ascend.Settings, options PodOptions) {
	env.set("MINDX_TASK_ID", job.Labels[ascend.LabelJobID])
	env.set("APP_TYPE", job.Labels[ascend.LabelApp])
	clusterDEnv(env, options)
}
