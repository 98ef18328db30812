package render

import (
	"strconv"
	"strings"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

var pytorchRecovery = recovery{
	variable: "HIGH_AVAILABILITY",
	tokens: map[ascend.RecoverStrategy][]string{
		ascend.StrategyRecover:         {"recover"},
		ascend.StrategyExit:            {"recover"},
		ascend.StrategyRecoverInPlace:  {"recover"},
		ascend.StrategyRetry:           {"retry"},
		ascend.StrategyDump:            {"dump"},
		ascend.StrategyElasticTraining: {"elastic-training"},
	},
}

func pytorchEnv(env *environment, pod replicaInfo) {
	if pod.sized {
		env.setInt("LOCAL_WORLD_SIZE", pod.localSize)
		env.setInt("WORLD_SIZE", pod.worldSize)
		env.set("LOCAL_RANK", localRanks(pod.localSize))
	}
	env.set("MASTER_ADDR", pod.leaderIP)
	env.setInt("MASTER_PORT", int64(pod.leaderPort))
	env.setInt("RANK", int64(pod.Rank()))

	if strategies := pod.Strategies(); len(strategies) > 0 {
		pytorchRecovery.replace(env, strategies)
		env.set("HCCL_ASYNC_ERROR_HANDLING", "0")
	}
	if pod.HotSwitch() {
		pytorchRecovery.extend(env, ascend.StrategyRecover)
	}
}

// localRanks is "0,1,2,3" for 4.
func localRanks(size int64) string {
	ranks := make([]string, size)
	for i := range ranks {
		ranks[i] = strconv.Itoa(i)
	}
	return strings.Join(ranks, ",")
}
