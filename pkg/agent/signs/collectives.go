package signs

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
)

const (
	// While a job makes progress, its operations are of no use to the server.
	minAgeForOperations = 3 * time.Second
	// pointToPoint stands for every send and receive. The ranks of a pipeline perform different numbers of those, so
	// their sequence numbers do not show who is behind.
	pointToPoint = "p2p"
)

// collectives is the result of the last sample of the status files.
type collectives struct {
	lastChange    time.Time
	waiting, idle []heartbeat.Operation
	largestFile   int64
}

func (c *collectives) sign(now time.Time) *heartbeat.Collectives {
	if c.lastChange.IsZero() {
		return nil
	}
	age := now.Sub(c.lastChange)
	sign := &heartbeat.Collectives{Age: heartbeat.MillisOf(age)}
	if age >= minAgeForOperations {
		sign.Waiting = slices.Clone(c.waiting)
		sign.Idle = slices.Clone(c.idle)
	}
	return sign
}

// groupStatus is one rank's last operation in one process group.
type groupStatus struct {
	heartbeat.Operation
	waiting      bool
	pointToPoint bool
}

// decodeStatus returns nothing if the content is not valid.
func decodeStatus(content []byte) []groupStatus {
	var file struct {
		// The decoder skips the elements that do not fit in an array.
		Operations [4 * heartbeat.MaxGroups]struct {
			Sequence json.Number     `json:"seq"`
			Type     string          `json:"op_type"`
			Group    json.RawMessage `json:"pg_id"`
			Ranks    json.RawMessage `json:"comm_ids"`
			Status   string          `json:"status"`
		} `json:"last_comm_op"`
	}
	if json.Unmarshal(content, &file) != nil {
		return nil
	}
	var groups []groupStatus
	for _, op := range file.Operations {
		if op.Sequence == "" && op.Status == "" {
			continue
		}
		sequence, err := op.Sequence.Int64()
		if err != nil || op.Status != "start" && op.Status != "end" {
			// Without this operation, a rank that waits could look idle, and get the blame.
			return nil
		}
		// PyTorch can give one name to groups with different ranks, and two groups can have the same ranks.
		id := sha256.Sum256(slices.Concat(op.Group, []byte{0}, op.Ranks))
		groups = append(groups, groupStatus{
			Operation:    heartbeat.Operation{Group: hex.EncodeToString(id[:8]), Sequence: sequence},
			waiting:      op.Status == "start",
			pointToPoint: op.Type == "SEND" || strings.HasPrefix(op.Type, "RECV"),
		})
	}
	slices.SortStableFunc(groups, func(a, b groupStatus) int { return cmp.Compare(a.Group, b.Group) })
	return groups
}

// operations returns one operation for each group. The server looks for an idle rank that is behind a waiting one, so
// it needs only the highest waiting operation and the lowest idle one.
func (s *statusFiles) operations() (waiting, idle []heartbeat.Operation) {
	highest := map[string]int64{}
	lowest := map[string]int64{}
	for _, file := range s.files {
		rankWaits := slices.ContainsFunc(file.groups, func(g groupStatus) bool { return g.waiting })
		for _, g := range file.groups {
			op := g.Operation
			if g.pointToPoint {
				op = heartbeat.Operation{Group: pointToPoint}
			}
			if other, found := highest[op.Group]; g.waiting && (!found || op.Sequence > other) {
				highest[op.Group] = op.Sequence
			}
			if other, found := lowest[op.Group]; !rankWaits && (!found || op.Sequence < other) {
				lowest[op.Group] = op.Sequence
			}
		}
	}
	return listOf(highest), listOf(lowest)
}

// listOf sorts by group, so that pods with too many groups keep the same ones.
func listOf(sequences map[string]int64) []heartbeat.Operation {
	var list []heartbeat.Operation
	for group, sequence := range sequences {
		list = append(list, heartbeat.Operation{Group: group, Sequence: sequence})
	}
	slices.SortFunc(list, func(a, b heartbeat.Operation) int { return cmp.Compare(a.Group, b.Group) })
	return list[:min(len(list), heartbeat.MaxGroups)]
}
