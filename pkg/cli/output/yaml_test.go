package output

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestALargeDocumentGivesTheSameYAMLInPieces(t *testing.T) {
	item := map[string]any{
		"long": strings.Repeat("word ", 1000), "lines": "a\n\u009b\n\n", "kept": "z\n\n", "n": 1 << 60,
	}
	text, err := marshalJSON(map[string]any{
		"empty": []int{}, "items": slices.Repeat([]any{item, "z\n\n"}, 5*itemsPerPiece/2), "null": nil, "one": item,
	})
	require.NoError(t, err)
	require.Greater(t, len(text), maxWholeBytes)
	want, err := yaml.JSONToYAML(text)
	require.NoError(t, err)
	got, err := toYAML(text)
	require.NoError(t, err)
	assert.True(t, slices.Equal(want, got), "got %d bytes, and want %d", len(got), len(want))
}
