package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestNoFormatCommandsTheTerminal(t *testing.T) {
	const message = "训练\x1b[2J\a\r\u009b\u202e\x7f\nforged"
	for _, chosen := range []format{forPeople, asJSON, asYAML} {
		var out strings.Builder
		require.NoError(t, (&output{choice[format]{value: chosen}}).print(&out, Standing{Message: message}))
		assert.False(t, strings.ContainsAny(out.String(), "\x1b\a\r\u009b\x7f"), "%q", out.String())
		assert.NotContains(t, out.String(), "\nforged")
		assert.Contains(t, out.String(), "训练")
		if chosen == forPeople {
			assert.NotContains(t, out.String(), "\u202e", "it would turn the rest of the line round")
		} else {
			var read Standing
			require.NoError(t, yaml.Unmarshal([]byte(out.String()), &read))
			assert.Equal(t, message, read.Message)
		}
	}
}

func TestProgress(t *testing.T) {
	play := func(live bool) string {
		var out strings.Builder
		p := progress{out: &out, live: live}
		p.show("Created", "0 pods")
		p.show("Created", "1 pod")
		p.show("Running", "2 pods")
		p.clear()
		return strings.NewReplacer(eraseLine, "<", wrappingOff, "", wrappingOn, "").Replace(out.String())
	}
	assert.Equal(t, "<0 pods<1 pod<2 pods<", play(true))
	assert.Equal(t, "0 pods\n2 pods\n", play(false))
}
