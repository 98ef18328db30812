package version

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDescribe(t *testing.T) {
	clone := func(modified string) []debug.BuildSetting {
		return []debug.BuildSetting{
			{Key: "vcs.revision", Value: "0123456789abcdef0123456789abcdef01234567"},
			{Key: "vcs.modified", Value: modified},
		}
	}
	for _, test := range []struct {
		name, module string
		settings     []debug.BuildSetting
		want         string
	}{
		{"go install", "v1.2.3", nil, "v1.2.3"},
		{"a clean clone", "v1.2.3", clone("false"), "v1.2.3 (commit 0123456789ab)"},
		{"a modified clone", "v1.2.3+dirty", clone("true"), "v1.2.3+dirty (commit 0123456789ab, modified)"},
		{"a commit without a version", "(devel)", clone("false"), "unknown (commit 0123456789ab)"},
		{"a source archive", "(devel)", nil, "unknown"},
	} {
		info := &debug.BuildInfo{Main: debug.Module{Version: test.module}, Settings: test.settings}
		assert.Equal(t, test.want, describe(info), test.name)
	}
}
