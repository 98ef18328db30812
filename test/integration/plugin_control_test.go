package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// The tests of clients/python cover --subprocess.
func TestPluginGetsListsScalesAndDeletes(t *testing.T) {
	n := manual(t)
	assert.Contains(t, n.Plugin("list", "-o", "json").Exits(exitYes).Stdout.String(), `"items": []`)
	n.Create(fixture.Job())
	n.Create(fixture.Job(fixture.Named("k")))
	n.Kubectl("label", "acjob", "k", "owner="+n.Name)

	assert.Regexp(t, `^j: .* 0 of 3 pods started`, n.Plugin("get", "j").Exits(exitYes).Stdout.String())
	assert.Regexp(t, `^j: .*\nk: .*\n$`, n.Plugin("list").Exits(exitYes).Stdout.String())
	assert.Regexp(t, `^`+n.Name+`/k: .*\n$`,
		n.Plugin("list", "-A", "-l", "owner="+n.Name).Exits(exitYes).Stdout.String())

	assert.Contains(t, n.Plugin("scale", "j").Exits(exitError).Stderr.String(), "--workers")
	n.Plugin("scale", "j", "--workers=5").Exits(exitYes)
	scaled := harness.Result[v1.AscendJob](n.Plugin("get", "j", "-o", "json").Exits(exitYes))
	assert.Equal(t, "AscendJob", scaled.Kind)
	assert.Equal(t, 5, layout.Of(&scaled).Workers())

	assert.Equal(t, "ascendjob.mindxdl.gitee.com/j deleted\n", n.Plugin("delete", "j").Exits(exitYes).Stdout.String())
	assert.Contains(t, n.Plugin("delete", "j").Exits(exitError).Stderr.String(), `"j" not found`)
	left := harness.Result[v1.AscendJobList](n.Plugin("list", "-o", "json").Exits(exitYes))
	require.Len(t, left.Items, 1)
	assert.Equal(t, "k", left.Items[0].Name)
}
