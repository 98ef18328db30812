package doctor

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestKueueSetup(t *testing.T) {
	const active = `[{"spec": {"resourceGroups": [{"coveredResources": ["huawei.com/Ascend910"]}]},
		"status": {"conditions": [{"type": "Active", "status": "True"}]}}]`
	for want, change := range map[string]func(*snapshot, *kueueSetup){
		"queues are active": func(*snapshot, *kueueSetup) {},
		"does not use it":   func(_ *snapshot, k *kueueSetup) { k.isOn = false },
		"does not serve":    func(_ *snapshot, k *kueueSetup) { k.isInstalled = false },
		"but not the flag":  func(s *snapshot, _ *kueueSetup) { s.workload("ascendjob-apiserver").args = nil },
		"no ClusterQueue":   func(_ *snapshot, k *kueueSetup) { k.clusterQueues = nil },
		"no LocalQueue":     func(_ *snapshot, k *kueueSetup) { k.localQueues = nil },
		"admit nothing":     func(_ *snapshot, k *kueueSetup) { k.localQueues[0].Status.Conditions = nil },
		"does not know":     func(_ *snapshot, k *kueueSetup) { k.config.Integrations.ExternalFrameworks = nil },
	} {
		s := healthy(t)
		s.workload("ascendjob-apiserver").args = []string{kueueFlag}
		s.kueue.value = &kueueSetup{
			isInstalled: true, isOn: true,
			clusterQueues: decoded[[]kueueQueue](t, active), localQueues: decoded[[]kueueQueue](t, active),
			config: decoded[kueueConfig](t,
				`{"integrations": {"frameworks": ["pod"], "externalFrameworks": ["AscendJob.v1.mindxdl.gitee.com"]}}`),
		}
		assert.NotContains(t, fmt.Sprint(checkKueue(s)), "does not know")
		change(s, s.kueue.value)
		assert.Contains(t, fmt.Sprint(checkKueue(s)), want)
	}
}
