package ranktable

import (
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/check"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

var rankID = regexp.MustCompile(`"rank_id":"?(\d+)`)

func requireRanksInOrder(t *testing.T, table *Table) {
	found := rankID.FindAllSubmatch(table.JSON, -1)
	require.Len(t, found, int(table.Status.Ranks))
	for rank, match := range found {
		require.Equal(t, strconv.Itoa(rank), string(match[1]))
	}
}

func TestRanksRunFromZeroWhateverTheOrderOfPods(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		resource := ascend.Resource910
		workers := random.Int32N(24)
		if seed%5 == 4 {
			resource = ascend.ResourceA5
		}
		options := [][]Option{format10, format12, soft12, mindIE12, nil}[seed%5]
		leaderChips := 1 + random.Int64N(16)
		workerChips := 1 + random.Int64N(16)
		g := newGang(append([]Option{Size(workers, 1), Resource(resource, workerChips), func(job *v1.AscendJob) {
			job.Spec.ReplicaSpecs["Master"].Template.Spec.Containers[0].Resources = NPUs(resource, leaderChips)
		}}, options...)...)

		want := g.build()
		require.True(t, want.Completed(), "seed %d: %s", seed, want.Message)
		require.EqualValues(t, leaderChips+int64(workers)*workerChips, want.Status.Ranks, "seed %d", seed)
		requireRanksInOrder(t, want)
		require.True(t, check.File(want.JSON).Valid, "seed %d: the checker refuses what the builder wrote", seed)
		require.NotContains(t, string(want.JSON), " ", "a space breaks the start scripts' awk")

		if seed%2 == 0 {
			g.pods[random.IntN(len(g.pods))].Annotations[ascend.AnnotationRankIndex] = "0"
			want = g.build()
		}
		random.Shuffle(len(g.pods), func(i, j int) { g.pods[i], g.pods[j] = g.pods[j], g.pods[i] })
		require.Equal(t, want, g.build(), "seed %d", seed)
	}
}

func FuzzDeviceAnnotation(f *testing.F) {
	for _, seed := range []string{
		Reported(Chips(7, 2))[ascend.AnnotationDevices910], Reported(Chips(0, 2))[ascend.AnnotationDevices910],
		"", "null", `{"devices":[null,null]}`,
		`{"server_id":"\u001b","devices":[{"device_id":"0"},{"device_id":"01","levelList":[{"info":{"":{}}}]}]}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, annotation string) {
		for _, job := range [][]Option{format10, format12, format20} {
			g := newGang(job...)
			annotated(ascend.AnnotationDevices910, annotation)(g)
			table := g.build()
			require.True(t, json.Valid(table.JSON))
			if table.Completed() {
				require.EqualValues(t, 6, table.Status.Ranks)
				requireRanksInOrder(t, table)
				require.True(t, check.File(table.JSON).Valid, "%+v", check.File(table.JSON).Findings)
			} else {
				require.NotEmpty(t, table.Status.WaitingFor)
			}
			said := table.Message + strings.Join(table.Status.Warnings, "")
			assert.False(t, strings.ContainsFunc(said, unicode.IsControl), "%q", said)
			assert.Less(t, len(table.Message), 4096)
		}
	})
}
