package ranktable

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// placement has one character for each pod: a digit, or "-" where the pod says nothing.
type placement struct {
	// rank and id are the annotations super-pod-rank and super-pod-id. reported is from the device annotation.
	rank, id, reported string
}

// placedGang has pods of 2 NPUs.
func placedGang(p placement, options ...Option) *gang {
	pods := max(len(p.rank), len(p.id), len(p.reported))
	digit := func(digits string, pod int) string {
		if digits == "" {
			return ""
		}
		return strings.Trim(digits[pod:pod+1], "-")
	}
	g := newGang(append([]Option{Size(int32(pods-1), 2)}, options...)...)
	for i, pod := range g.pods {
		pod.Annotations[ascend.AnnotationSuperPodRank] = digit(p.rank, i)
		pod.Annotations[ascend.AnnotationSuperPodID] = digit(p.id, i)
		report := Chips(i, 2)
		if id, err := strconv.Atoi(digit(p.reported, i)); err == nil {
			report.SuperPodID = int64(id)
		}
		pod.Annotations[ascend.AnnotationDevices910] = Reported(report)[ascend.AnnotationDevices910]
	}
	return g
}

// superPodsOf joins the super_pod_id of each server, in rank order.
func superPodsOf(t *testing.T, table *Table) string {
	type server struct {
		ID string `json:"server_id"`
	}
	var document struct {
		Servers   []server `json:"server_list"`
		SuperPods []struct {
			ID      string   `json:"super_pod_id"`
			Servers []server `json:"server_list"`
		} `json:"super_pod_list"`
	}
	require.True(t, table.Completed(), table.Message)
	require.NoError(t, json.Unmarshal(table.JSON, &document))
	ids := map[server]string{}
	for _, superPod := range document.SuperPods {
		for _, server := range superPod.Servers {
			ids[server] = superPod.ID
		}
	}
	joined := ""
	for _, server := range document.Servers {
		joined += ids[server]
	}
	return joined
}

var (
	blockOfTwo  = Annotation(ascend.AnnotationSuperPodBlock, "4")
	blockOfFour = Annotation(ascend.AnnotationSuperPodBlock, "8")
	soft        = Label(ascend.LabelSuperPodAffinity, "soft")
)

func TestSoftSuperPodsWithoutRanks(t *testing.T) {
	for name, c := range map[string]struct {
		block     Option
		placement placement
		want      string
	}{
		"no pod has a rank":                  {blockOfTwo, placement{id: "3377"}, "0011"},
		"only the devices know":              {blockOfTwo, placement{reported: "3377"}, "0011"},
		"each pod has one of the sources":    {blockOfTwo, placement{id: "3--7", reported: "-37-"}, "0011"},
		"two blocks in one physical":         {blockOfTwo, placement{id: "3333"}, "0011"},
		"a block was split by the scheduler": {blockOfFour, placement{id: "3337"}, "0001"},
		"ranks stay consecutive":             {blockOfFour, placement{id: "3773"}, "0112"},
		"the last of a block was replaced":   {blockOfTwo, placement{rank: "0-11", id: "3333"}, "0011"},
		"the first of a block was replaced":  {blockOfTwo, placement{rank: "00-1", id: "3333"}, "0011"},
		"a whole block was replaced":         {blockOfTwo, placement{rank: "--11", id: "3333"}, "0011"},
		"most of a block was replaced":       {blockOfFour, placement{rank: "---1", id: "3333"}, "1111"},
		"a replacement landed elsewhere":     {blockOfTwo, placement{rank: "0-11", id: "3577"}, "0211"},
		"a block of one needs no source":     {Annotation("sp-block", "2"), placement{rank: "0--"}, "012"},
	} {
		t.Run(name, func(t *testing.T) {
			table := placedGang(c.placement, soft, c.block).build()
			assert.Equal(t, c.want, superPodsOf(t, table))
			assert.Empty(t, table.SplitSuperPod)
			require.Len(t, table.Status.Warnings, 1)
			assert.Contains(t, table.Status.Warnings[0], "no super-pod-rank")
		})
	}
}

func TestAMissingKeyIsNotSuperPodZero(t *testing.T) {
	g := placedGang(placement{rank: "--"}, soft, blockOfTwo)
	for _, pod := range g.pods {
		report := pod.Annotations[ascend.AnnotationDevices910]
		require.Contains(t, report, `"super_pod_id":-1,`)
		pod.Annotations[ascend.AnnotationDevices910] = strings.Replace(report, `"super_pod_id":-1,`, "", 1)
	}
	assert.Equal(t, ReasonSuperPodInvalid, g.build().Reason)
}

func TestMindIESuperPods(t *testing.T) {
	for want, p := range map[string]placement{
		"0011": {id: "----"},
		"001":  {reported: "333"},
		"3337": {id: "3337"},
		"3377": {id: "3-7-", reported: "3377"},
	} {
		table := placedGang(p, MindIE, blockOfTwo).build()
		assert.Equal(t, want, superPodsOf(t, table))
		assert.Empty(t, table.Status.Warnings)
	}
}

func TestSplitSuperPod(t *testing.T) {
	multilevel := []Option{
		Annotation(ascend.AnnotationSchedulePolicy, ascend.PolicyMultilevel),
		Annotation(ascend.AnnotationAffinityConfig, "level1=2,level2=4"),
	}
	a5 := Resource(ascend.ResourceA5, 2)
	const want = `super pod "1" spans the physical super pods 5 and 7, which CANN does not allow: ` +
		`j-worker-1 is in the first and j-worker-2 in the second`
	for name, c := range map[string]struct {
		job       []Option
		placement placement
		want      string
	}{
		"by the devices":            {[]Option{blockOfTwo}, placement{reported: "3357"}, want},
		"by the scheduler":          {[]Option{blockOfTwo}, placement{id: "3357"}, want},
		"by one of each":            {[]Option{blockOfTwo}, placement{id: "335-", reported: "---7"}, want},
		"the two sources disagree":  {[]Option{blockOfTwo}, placement{id: "3355", reported: "3357"}, want},
		"a pod that does not know":  {[]Option{soft, blockOfFour}, placement{rank: "00111", id: "3357-"}, want},
		"multilevel":                {multilevel, placement{reported: "3357"}, want},
		"soft":                      {[]Option{soft, blockOfFour}, placement{rank: "0011", id: "3357"}, want},
		"MindIE by block":           {[]Option{MindIE, blockOfTwo}, placement{reported: "3357"}, want},
		"A5":                        {[]Option{a5, blockOfTwo}, placement{reported: "3357"}, want},
		"whole blocks":              {[]Option{blockOfTwo}, placement{reported: "3377"}, ""},
		"no super pods in the job":  {nil, placement{reported: "3357"}, ""},
		"no super pods on the node": {multilevel, placement{reported: "----"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			table := placedGang(c.placement, c.job...).build()
			require.True(t, table.Completed(), table.Message)
			assert.Equal(t, c.want, table.SplitSuperPod)
			assert.Equal(t, c.want, strings.Join(table.Status.Warnings, "\n"))
		})
	}
}

func TestSplitSuperPodOfAWithheldTable(t *testing.T) {
	// Each physical super pod numbers its chips anew, so a split one can have an ID twice.
	g := placedGang(placement{id: "3-7"}, blockOfFour)
	inDevice(func(d *ascend.Device) { d.SuperDeviceID = "0" })(g)
	table := g.build()
	assert.Equal(t, ReasonSuperPodInvalid, table.Reason)
	assert.Contains(t, table.SplitSuperPod, "j-master-0 is in the first and j-worker-1 in the second")
}
