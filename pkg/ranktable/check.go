package ranktable

import (
	"maps"
	"slices"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/jsonfile"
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

func checkFile(root *jsonfile.Value) (format Format, ranks int) {
	if root.Optional("server_list") == nil && root.Optional("rank_list") == nil && root.Optional("version") == nil {
		root.Errorf("there is no table here, neither a server_list nor a rank_list; a file that only says %s has not been filled in yet", v1.RankTableInitializing)
		return "", 0
	}
	var ids rankIDs
	if format = formatOf(root); format == Format20 {
		ids = checkFile20(root)
	} else {
		ids = checkFile10(root, format)
	}
	ids.check()
	return format, len(ids)
}

// formatOf goes by the file's lists where its version does not help, so that the rest is checked.
func formatOf(root *jsonfile.Value) Format {
	field := root.Required("version")
	if version, ok := field.Text(); ok {
		if _, known := formats[Format(version)]; known {
			return Format(version)
		}
		field.Errorf("%.64q is none of the formats %q", version, slices.Sorted(maps.Keys(formats)))
	}
	switch {
	case root.Optional("rank_list") != nil:
		return Format20
	case root.Optional("super_pod_list") != nil:
		return Format12
	}
	return Format10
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
