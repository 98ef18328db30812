package check

import (
	"math"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/check/jsonfile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/hccl"
)

// fields holds the JSON value at each position that the rules may name. A value that is missing or of
// the wrong type has been reported already. It is left out, so that nothing more is said of it.
type fields map[hccl.Position]*jsonfile.Value

// text reads a string, and records where it is.
func (f fields) text(at hccl.Position, field *jsonfile.Value) string {
	text, ok := field.Text()
	if ok {
		f[at] = field
	}
	return text
}

// report turns a violation of HCCL's rules into a finding in the file.
func (f fields) report(v hccl.Violation) {
	text := v.Expand(v.Rule.ForFiles, "{otherPath}", f[v.Other].Path())
	if v.Rule.Reason == "" {
		f[v.At].Warnf("%s", text)
	} else {
		f[v.At].Errorf("%s", text)
	}
}

// checkStatus is for the formats whose parser reads the status.
func checkStatus(root *jsonfile.Value) {
	status := root.Required("status")
	if state, ok := status.Text(); ok && state != string(v1.RankTableCompleted) {
		status.Errorf("is %.64q, and HCCL waits until it is %q", state, v1.RankTableCompleted)
	}
}

// indexField is a field that holds a number from 0.
type indexField struct {
	*jsonfile.Value
	number int
	// ok is false if it does not, which has been reported.
	ok bool
}

// quotedIndex reads a number of the formats 1.0 and 1.2, and bareIndex one of 2.0.
func quotedIndex(field *jsonfile.Value) indexField { return readIndex(field, field.Text) }
func bareIndex(field *jsonfile.Value) indexField   { return readIndex(field, field.Numeral) }

func readIndex(field *jsonfile.Value, read func() (string, bool)) indexField {
	index := indexField{Value: field}
	if text, ok := read(); ok {
		index.number, index.ok = hccl.ParseIndex(text)
		if !index.ok {
			field.Errorf("%.64q is not a whole number from 0", text)
		}
	}
	return index
}

// checkPort is for a port that HCCL listens on. It reserves 0.
func checkPort(port indexField) {
	if port.ok && (port.number == 0 || port.number > math.MaxUint16) {
		port.Errorf("is %d, but a port must be 1 to %d", port.number, math.MaxUint16)
	}
}

// countedList returns the items of a list that must have some, and as many as its count says.
func countedList(field *jsonfile.Value, count indexField) []*jsonfile.Value {
	items := filledList(field)
	if count.ok && len(items) > 0 && count.number != len(items) {
		count.Errorf("is %d, but %s has %d entries", count.number, field.Path(), len(items))
	}
	return items
}

func filledList(field *jsonfile.Value) []*jsonfile.Value {
	items, ok := field.List()
	if ok && len(items) == 0 {
		field.Errorf("must not be empty")
	}
	return items
}

// uniqueValues holds the first field to have had each value that must be unique.
type uniqueValues[K comparable] map[K]*jsonfile.Value

func (c uniqueValues[K]) add(key K, field *jsonfile.Value) {
	if first := c[key]; first != nil {
		field.Errorf("must be unique, but is the same as %s", first.Path())
	} else {
		c[key] = field
	}
}

// rankIDs are all the rank_id fields of a file.
type rankIDs []indexField

// check requires the ranks 0 to N-1. If no rank is too high and none appears twice, then none is missing.
func (ids rankIDs) check() {
	seen := uniqueValues[int]{}
	for _, id := range ids {
		switch {
		case !id.ok:
		case id.number >= len(ids):
			id.Errorf("is %d, but the %d ranks of this table must be 0 to %d", id.number, len(ids), len(ids)-1)
		default:
			seen.add(id.number, id.Value)
		}
	}
}
