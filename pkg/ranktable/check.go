package ranktable

import (
	"math"
	"slices"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/jsonfile"
)

// MaxFileBytes is the most that HCCL reads.
const MaxFileBytes = 1 << 30

// Verdict is what Check makes of a file.
type Verdict struct {
	// Valid is true if no finding is an error.
	Valid    bool               `json:"valid"`
	Format   Format             `json:"format,omitempty"`
	Ranks    int                `json:"ranks"`
	Findings []jsonfile.Finding `json:"findings"`
}

// Check holds the content of any hccl.json against the rules that Build follows. The file does not
// say which hardware it is for, so what only some hardware refuses is a warning.
func Check(content []byte) Verdict {
	file := jsonfile.Parse(content)
	var verdict Verdict
	if root := file.Root.Object(); root != nil {
		verdict.Format, verdict.Ranks = checkFile(root)
	}
	verdict.Findings = file.Findings()
	verdict.Valid = !slices.ContainsFunc(verdict.Findings, func(f jsonfile.Finding) bool { return f.Severity == jsonfile.Error })
	return verdict
}

// FormatGroupList is the layout from before tables had a version. Check reads it; Build never writes it.
const FormatGroupList Format = "group_list"

// heterogeneousVersion is a format that HCCL reads, for ranks on hosts as well as on NPUs.
const heterogeneousVersion = "1.1"

func checkFile(root *jsonfile.Value) (format Format, ranks int) {
	switch format = formatOf(root); format {
	case Format10, Format12:
		ranks = checkFile10(root, format)
	case Format20:
		ranks = checkFile20(root)
	case FormatGroupList:
		ranks = checkGroupList(root)
	}
	return format, ranks
}

// formatOf returns "" if there is nothing to check. It goes by the file's lists where its version
// does not help, so that the rest is checked.
func formatOf(root *jsonfile.Value) Format {
	has := func(key string) bool { return root.Optional(key) != nil }
	switch {
	case has("group_list") && !has("version"):
		return FormatGroupList
	case has("server_list") || has("rank_list"):
	case has("group_list"):
		root.Optional("version").Errorf("a table with a group_list has no version; with one, HCCL expects another layout")
		return FormatGroupList
	case !has("version"):
		root.Errorf("there is no table here, neither a server_list nor a rank_list nor a group_list; "+
			"a file that only says %s has not been filled in yet", v1.RankTableInitializing)
		return ""
	}

	field := root.Required("version")
	switch version, ok := field.Text(); {
	case !ok:
	case slices.Contains(versions, Format(version)):
		return Format(version)
	case version == heterogeneousVersion && has("node_list"):
		field.Errorf("this is HCCL's format for heterogeneous clusters, which cannot be checked here")
		return ""
	default:
		field.Errorf("%.64q is none of the formats %q", version, versions)
	}
	switch {
	case has("rank_list"):
		return Format20
	case has("super_pod_list"):
		return Format12
	}
	return Format10
}

var versions = []Format{Format10, Format12, Format20}

// fields holds the JSON value at each position that the rules may name. A value that is missing or of
// the wrong type has been reported already. It is left out, so that nothing more is said of it.
type fields map[position]*jsonfile.Value

// text reads a string, and records where it is.
func (f fields) text(at position, field *jsonfile.Value) string {
	text, ok := field.Text()
	if ok {
		f[at] = field
	}
	return text
}

// report turns a violation of HCCL's rules into a finding in the file.
func (f fields) report(v violation) {
	text := v.expand(v.rule.forFiles, "{otherPath}", f[v.other].Path())
	if v.rule.reason == "" {
		f[v.at].Warnf("%s", text)
	} else {
		f[v.at].Errorf("%s", text)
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
		if index.number, index.ok = parseIndex(text); !index.ok {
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

// claims holds the first field to have had each value that must be unique.
type claims[K comparable] map[K]*jsonfile.Value

func (c claims[K]) claim(key K, field *jsonfile.Value) {
	if first := c[key]; first != nil {
		field.Errorf("must be unique, but is the same as %s", first.Path())
	} else {
		c[key] = field
	}
}

// rankIDs are all the rank_id fields of a file.
type rankIDs []indexField

// check demands the ranks 0 to N-1. If none is too high and none is there twice, none is missing.
func (ids rankIDs) check() {
	seen := claims[int]{}
	for _, id := range ids {
		switch {
		case !id.ok:
		case id.number >= len(ids):
			id.Errorf("is %d, but the %d ranks of this table must be 0 to %d", id.number, len(ids), len(ids)-1)
		default:
			seen.claim(id.number, id.Value)
		}
	}
}
