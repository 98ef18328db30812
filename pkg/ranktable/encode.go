package ranktable

import (
	"encoding/json"
	"strconv"
)

// marshal is for strings, numbers, and lists and structs of them, which always encode.
func marshal(value any) []byte {
	data, _ := json.Marshal(value)
	return data
}

// jsonText grows as by append. Formats 1.0 and 1.2 are written with it, because reflection over every
// chip would be the largest part of the time from a job's last annotation to its table.
type jsonText []byte

func (t jsonText) raw(syntax string) jsonText { return append(t, syntax...) }

func (t jsonText) commaBefore(element int) jsonText {
	if element == 0 {
		return t
	}
	return append(t, ',')
}

// field leaves any value but a number, a name or an address to the library, which may escape it.
func (t jsonText) field(key, value string) jsonText {
	for _, c := range []byte(value) {
		if plain := '-' <= c && c <= ':' || 'a' <= c && c <= 'z'; !plain {
			return append(t.raw(key), marshal(value)...)
		}
	}
	return t.raw(key).raw(`"`).raw(value).raw(`"`)
}

func (t jsonText) optional(key, value string) jsonText {
	if value == "" {
		return t
	}
	return t.field(key, value)
}

// numeral writes a number as a string, as these formats have all of theirs.
func (t jsonText) numeral(key string, value int) jsonText {
	return append(strconv.AppendInt(t.raw(key).raw(`"`), int64(value), 10), '"')
}
