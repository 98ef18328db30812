// Package released tests that what users have built on since the last release, commit 1078f51, still works. It reaches
// the project as users do, through the binaries in bin/, HTTP and the chart's files. Run it with `make test`.
//
// Each file in testdata lists facts of the release, one on a line. A test collects the same facts from the present
// build, and fails if one from the file is missing. So an addition passes, and a removal or a rename fails.
//
// Do not edit those files to make a test pass. At a new release, run `make build control-plane` and then
// `go test ./test/released -record` on the released commit, and set the commit in hack/verify-api.sh.
package released

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

var record = flag.Bool("record", false, "Rewrite testdata from the present build. Use it only on a released commit.")

// facts is a set of statements about a build, such as "ranktable-agent --timeout (default 30m0s)".
type facts sets.Set[string]

func (f facts) addf(format string, args ...any) { f[fmt.Sprintf(format, args...)] = sets.Empty{} }

// mustInclude fails the test for each line of the file in testdata that is not among the facts.
func (f facts) mustInclude(t require.TestingT, file string) {
	path := filepath.Join("testdata", file)
	present := sets.Set[string](f)
	if *record {
		require.NoError(t, os.WriteFile(path, []byte(strings.Join(sets.List(present), "\n")+"\n"), 0o644))
	}
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	released := sets.New(strings.Split(strings.TrimSpace(string(content)), "\n")...)
	if missing := sets.List(released.Difference(present)); len(missing) > 0 {
		assert.Fail(t, "The release had these, and this build does not", "%s:\n%s", path, strings.Join(missing, "\n"))
	}
}

// walk calls visit for each scalar, empty list and empty object in decoded JSON. Paths look like ".findings[].check".
func walk(path string, value any, visit func(path string, leaf any)) {
	object, _ := value.(map[string]any)
	for key, child := range object {
		walk(path+"."+key, child, visit)
	}
	list, _ := value.([]any)
	for _, child := range list {
		walk(path+"[]", child, visit)
	}
	if len(object) == 0 && len(list) == 0 {
		visit(path, value)
	}
}

// TestInSandbox has all the tests that need a cluster. They share one sandbox, and play Volcano and the kubelet.
func TestInSandbox(t *testing.T) {
	cluster := harness.Start(t, "--simulate", "none")
	addNodes(t, cluster)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *harness.Cluster)
	}{
		{"Routes", testRoutes},
		{"Fields", testFields},
		{"AgentListener", testAgentListener},
		{"Why", testWhy},
		{"JobCommands", testJobCommands},
		{"Metrics", testMetrics},
		{"Doctor", testDoctor}, // This is last, because it unregisters the API.
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, cluster) })
	}
}
