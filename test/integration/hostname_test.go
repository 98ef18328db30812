package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestScalingUpWarnsOfSharedHostnames(t *testing.T) {
	ns := manual(t)
	job := ns.Create(Job(Named(strings.Repeat("a", 54))))
	scale := func(replicas string) string {
		scaled := ns.Try("", "scale", "acjob", job.Name, "--replicas", replicas)
		require.NoError(t, scaled.Err, scaled.Stderr)
		return scaled.Stderr
	}
	assert.Empty(t, scale("10"))
	assert.Contains(t, scale("12"), "some of the 12 Workers share a hostname")
	assert.Contains(t, scale("20"), "some of the 20 Workers share a hostname")
}
