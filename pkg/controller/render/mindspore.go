package render

import (
	"strconv"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

var mindsporeRecovery = recovery{
	variable: "MS_ENABLE_TFT",
	open:     "{",
	close:    "}",
	tokens: map[ascend.RecoverStrategy][]string{
		ascend.StrategyRecover:        {"ARF:1"},
		ascend.StrategyExit:           {"ARF:1"},
		ascend.StrategyRecoverInPlace: {"ARF:1"},
		ascend.StrategyRetry:          {"UCE:1", "HCCE:1"},
		ascend.StrategyDump:           {"TTP:1"},
	},
}

func mindsporeEnv(env *environment, pod replicaInfo) {
	env.setLeaderAddress("MS_SCHED_HOST", pod)
	if pod.sized {
		env.setInt("MS_LOCAL_WORKER", pod.localSize)
		env.setInt("MS_WORKER_NUM", pod.worldSize)
	}
	env.setInt("MS_NODE_RANK", int64(pod.Rank()))
	env.setInt("MS_SCHED_PORT", int64(pod.leaderPort))
	env.set("MS_SERVER_NUM", "0")
	env.set("MS_ROLE", "MS_WORKER")
	if pod.Role.IsLeader() {
		env.set("MS_ROLE", "MS_SCHED")
	}
	env.set("NPU_POD", strconv.FormatBool(pod.Role.NPUs.Count > 0))

	strategies := pod.Strategies()
	_, userChose := env.lookup(mindsporeRecovery.variable)
	if len(strategies) > 0 {
		mindsporeRecovery.replace(env, strategies)
		env.set("MINDIO_FOR_MINDSPORE", "1")
		env.set("MS_ENABLE_THM", "{HCCL_WATCHDOG:0}")
	}
	if pod.PodRescheduling() && (len(strategies) > 0 || !userChose) {
		mindsporeRecovery.addTokens(env, "RSC:1")
	}
	if pod.HotSwitch() {
		mindsporeRecovery.extend(env, ascend.StrategyRecover)
		env.set("MINDIO_FOR_MINDSPORE", "1")
	}
}
