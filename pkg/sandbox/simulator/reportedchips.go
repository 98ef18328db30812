package simulator

import (
	"encoding/json"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// reportedChips holds the dead chips that the device plugin's ConfigMaps list, whoever wrote them.
type reportedChips struct {
	mu     sync.Mutex
	byNode map[string]string
}

// watchReportedChips calls changed when a node's dead chips change.
func watchReportedChips(c *cluster, changed func()) *reportedChips {
	r := &reportedChips{byNode: map[string]string{}}
	configMaps := c.system.Core().V1().ConfigMaps()
	onAnyChange(configMaps.Informer(), func(name cache.ObjectName) {
		node, ok := strings.CutPrefix(name.Name, ascend.DeviceHealthPrefix)
		if !ok {
			return
		}
		dead := ""
		if configMap, err := configMaps.Lister().ConfigMaps(name.Namespace).Get(name.Name); err == nil {
			dead = unhealthyList(configMap)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.byNode[node] != dead {
			r.byNode[node] = dead
			changed()
		}
	})
	return r
}

// unhealthyList is empty for a report that cannot be read, which the real plugin ignores too.
func unhealthyList(configMap *corev1.ConfigMap) string {
	var report deviceInfoReport
	if err := json.Unmarshal([]byte(configMap.Data[deviceInfoKey]), &report); err != nil {
		return ""
	}
	for key, chips := range report.DeviceInfo.DeviceList {
		if strings.HasSuffix(key, "-Unhealthy") && chips != "" {
			return chips
		}
	}
	return ""
}

// namesOn returns the names of a node's dead chips, such as Ascend910-3.
func (r *reportedChips) namesOn(node string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byNode[node] == "" {
		return nil
	}
	return strings.Split(r.byNode[node], ",")
}

func (r *reportedChips) deadOn(node string) []int {
	return parseChipList(strings.Join(r.namesOn(node), ","))
}
