package neighbours

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
)

// table is the part of hccl.json that the server's tables and ClusterD's share.
type table struct {
	Status  string `json:"status"`
	Servers []struct {
		ID      string `json:"server_id"`
		Devices []struct {
			ID   string `json:"device_id"`
			IP   string `json:"device_ip"`
			Rank string `json:"rank_id"`
		} `json:"device"`
	} `json:"server_list"`
	SuperPods []struct {
		ID      string `json:"super_pod_id"`
		Servers []struct {
			ID string `json:"server_id"`
		} `json:"server_list"`
	} `json:"super_pod_list"`
}

// rank is a chip's place in a table.
type rank struct{ server, chip, ip string }

// ranks returns the table's ranks by rank_id.
func (t table) ranks() map[string]rank {
	ranks := map[string]rank{}
	for _, server := range t.Servers {
		for _, device := range server.Devices {
			ranks[device.Rank] = rank{server: server.ID, chip: device.ID, ip: device.IP}
		}
	}
	return ranks
}

func (s *site) table(t require.TestingT) table {
	stored, err := s.Tables.Get(s.t.Context(), "j", metav1.GetOptions{})
	require.NoError(t, err)
	require.Equal(t, v1.RankTableCompleted, stored.Status.State, "%+v", stored.Status)
	for _, warning := range stored.Status.Warnings {
		require.Contains(t, warning, "have virtual NPUs", "no other warning is expected")
	}
	var parsed table
	require.NoError(t, json.Unmarshal(stored.HCCL.Raw, &parsed))
	return parsed
}

// checkTable compares the job's table with the chips that its pods were given and the addresses that their nodes
// publish. It does not read the device annotation, from which the table is built.
func (s *site) checkTable(t *assert.CollectT, job *v1.AscendJob, pods []corev1.Pod) {
	want := map[string]rank{}
	shareNodes := sets.New(nodeNames(pods)...).Len() < len(pods)
	for i, pod := range pods {
		server := pod.Status.HostIP
		if shareNodes {
			server = string(pod.UID)
		}
		require.Equal(t, strconv.Itoa(i), pod.Annotations[ascend.AnnotationRankIndex], pod.Name)
		var published map[string]struct{ IP string }
		require.NoError(t, json.Unmarshal([]byte(s.node(pod.Spec.NodeName).Annotations["baseDeviceInfos"]), &published))
		names := strings.Split(pod.Annotations[ascend.AnnotationRealDevices], ",")
		require.Len(t, names, int(ascend.PodNPUs(&pod.Spec).Count), pod.Name)
		slices.SortFunc(names, func(a, b string) int { return chipNumber(a) - chipNumber(b) })
		for _, name := range names {
			want[strconv.Itoa(len(want))] = rank{
				server: server,
				chip:   strconv.Itoa(chipNumber(name)),
				ip:     published[name].IP,
			}
		}
	}
	got := s.table(t)
	assert.Equal(t, want, got.ranks())
	for _, pod := range pods {
		assert.Equal(t, strconv.Itoa(len(want)), variable(&pod, "WORLD_SIZE"), pod.Name)
	}
	if job.Annotations[ascend.AnnotationSuperPodBlock] != "" || job.Annotations[ascend.AnnotationAffinityConfig] != "" {
		s.checkSuperPods(t, got, pods)
	}
}

// checkSuperPods checks that each logical super pod is within one physical one, and that each pod knows its own.
func (s *site) checkSuperPods(t *assert.CollectT, got table, pods []corev1.Pod) {
	logical := map[string]string{}
	for _, superPod := range got.SuperPods {
		for _, server := range superPod.Servers {
			logical[server.ID] = superPod.ID
		}
	}
	physical := map[string]string{}
	for _, pod := range pods {
		id := logical[pod.Status.HostIP]
		assert.NotEmpty(t, id, "%s is in no super pod of the table", pod.Name)
		assert.Equal(t, id, variable(&pod, "HCCL_LOGIC_SUPERPOD_ID"), pod.Name)
		own := s.node(pod.Spec.NodeName).Labels[simulator.LabelSuperPod]
		if first, ok := physical[id]; ok {
			assert.Equal(t, first, own, "the logical super pod %s spans two physical ones", id)
		}
		physical[id] = own
	}
}

func chipNumber(name string) int {
	number, _ := strconv.Atoi(name[strings.LastIndex(name, "-")+1:]) // A bad name has no address, and fails the check.
	return number
}

// variable returns what a kubelet would give the pod's first container.
func variable(pod *corev1.Pod, name string) string {
	for _, env := range pod.Spec.Containers[0].Env {
		if env.Name != name {
			continue
		}
		if env.ValueFrom == nil {
			return env.Value
		}
		for key, value := range pod.Annotations {
			if env.ValueFrom.FieldRef.FieldPath == fmt.Sprintf("metadata.annotations['%s']", key) {
				return value
			}
		}
	}
	return ""
}
