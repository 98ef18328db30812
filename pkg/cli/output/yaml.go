package output

import (
	"encoding/json"
	"maps"
	"slices"

	"sigs.k8s.io/yaml"
)

const (
	// The library needs about 40 times the size of what it converts. So a larger document is converted in pieces.
	maxWholeBytes = 1 << 20
	itemsPerPiece = 100
)

func toYAML(text []byte) ([]byte, error) {
	var fields map[string]json.RawMessage
	if len(text) <= maxWholeBytes || json.Unmarshal(text, &fields) != nil {
		return yaml.JSONToYAML(text)
	}
	var pieces []any
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		var items []json.RawMessage
		if json.Unmarshal(fields[key], &items) != nil || len(items) <= itemsPerPiece {
			pieces = append(pieces, map[string]any{key: fields[key]})
			continue
		}
		// A list is not indented under its key, so further lists continue it.
		pieces = append(pieces, map[string]any{key: items[:itemsPerPiece]})
		for chunk := range slices.Chunk(items[itemsPerPiece:], itemsPerPiece) {
			pieces = append(pieces, chunk)
		}
	}
	var whole []byte
	for _, piece := range pieces {
		converted, err := yaml.Marshal(piece)
		if err != nil {
			return nil, err
		}
		whole = append(whole, converted...)
	}
	return whole, nil
}
