package archive

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func entryOf(attempt int32, logBytes, ranksBytes int) Entry {
	return Entry{
		Attempt: attempt,
		EndTime: metav1.Unix(int64(1000+attempt), 0),
		Log:     make([]byte, logBytes),
		Ranks:   make([]byte, ranksBytes),
	}
}

func TestAnArchiveIsBounded(t *testing.T) {
	fill := func(logBytes, ranksBytes int) (entries Archive) {
		for attempt := range int32(25) {
			entries = entries.With(entryOf(attempt, logBytes, ranksBytes), MaxBytes)
			require.LessOrEqual(t, entries.Bytes(), MaxBytes)
		}
		return entries
	}
	small := fill(100, 100)
	assert.Len(t, small, MaxAttempts)
	assert.EqualValues(t, 15, small[0].Attempt)

	largeLogs := fill(MaxLogBytes, 100)
	assert.Len(t, largeLogs, 7)
	assert.NotNil(t, largeLogs.Find(24))

	largeRanks := fill(5000, maxRanksBytes)
	assert.Len(t, largeRanks, MaxAttempts, "lists of ranks go before logs do")
	assert.NotNil(t, largeRanks.Find(24).Ranks)
	assert.Nil(t, largeRanks.Find(23).Ranks)
	assert.NotEmpty(t, largeRanks.Find(23).RanksProblem)

	assert.Nil(t, small.With(entryOf(30, 5000, 50_000), 10_000)[0].Ranks)
	assert.Nil(t, small.With(entryOf(30, 50_000, 0), 10_000))
}

func TestOnlyTheJobsOwnConfigMapIsRead(t *testing.T) {
	job := fixture.Job()
	job.UID = "first"
	entries := Archive{entryOf(9, 1, 2), entryOf(10, 3, 4)}
	configMap := entries.ConfigMap(job)
	configMap.Data["11.json"] = "not JSON"
	read, err := Read(job, configMap)
	require.NoError(t, err)
	assert.Equal(t, entries, read)

	later := fixture.Job()
	later.UID = "second"
	assert.NotEqual(t, Name(job), Name(later))
	_, err = Read(later, configMap)
	assert.ErrorContains(t, err, "does not belong to the job")
}

func TestDamagedPartsAreErrors(t *testing.T) {
	entry := Entry{Log: compress(make([]byte, MaxLogBytes+1)), Ranks: compress([]byte(`{"pods":["a"]}`))}
	_, err := entry.ReadLog()
	assert.ErrorContains(t, err, "more than 65536 bytes")
	_, err = entry.ReadRanks()
	assert.ErrorContains(t, err, "differ in length")
}

func TestRanksSurviveCompression(t *testing.T) {
	placement := ranktable.Holders{
		{Pod: "unscheduled", Ranks: 8},
		{
			Pod: "p", Node: "n", HostIP: "fd00::1", Ranks: 6, Chips: []int{0, 1, 2, 3, 6, 7},
			ChipIPs: []string{"255.255.255.254", "0.0.0.1", "0.0.0.1", "", "fd00::2", "10.0.0.1"},
		},
	}
	var entry Entry
	entry.SetRanks(placement)
	read, err := entry.ReadRanks()
	require.NoError(t, err)
	assert.Equal(t, placement, read)
}

// scatteredPlacement has pods of 8 chips on nodes in random order.
func scatteredPlacement(pods int, chipIP func(node, chip int) string) (placement ranktable.Holders) {
	for i, node := range rand.New(rand.NewPCG(1, 2)).Perm(pods) {
		holder := ranktable.Holder{
			Pod:    fmt.Sprint("llama-worker-", i),
			Node:   fmt.Sprintf("npu-%05d.cluster.example.com", node),
			HostIP: fmt.Sprintf("192.168.%d.%d", node/256, node%256),
			Ranks:  8,
		}
		for chip := range holder.Ranks {
			holder.Chips = append(holder.Chips, chip)
			holder.ChipIPs = append(holder.ChipIPs, chipIP(node, chip))
		}
		placement = append(placement, holder)
	}
	return placement
}

func TestTheRanksOfTheLargestJobFit(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for name, test := range map[string]struct {
		chipIP         func(node, chip int) string
		keepsAddresses bool
	}{
		"planned addresses": {func(node, chip int) string {
			return fmt.Sprintf("10.%d.%d.%d", chip, node/256, node%256)
		}, true},
		"random addresses": {func(int, int) string {
			return fmt.Sprintf("10.%d.%d.%d", random.IntN(256), random.IntN(256), random.IntN(256))
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			placement := scatteredPlacement(20_000, test.chipIP)
			var entry Entry
			entry.SetRanks(placement)
			t.Log("bytes:", len(entry.Ranks))
			assert.LessOrEqual(t, len(entry.Ranks), maxRanksBytes)
			read, err := entry.ReadRanks()
			require.NoError(t, err)

			want, err := placement.Locate(159_997)
			require.NoError(t, err)
			if !test.keepsAddresses {
				want.HostIP = ""
				want.ChipIP = ""
			}
			got, err := read.Locate(159_997)
			require.NoError(t, err)
			assert.Equal(t, want, got)
		})
	}
}
