package cluster_test

import (
	"context"
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os/exec"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/storage"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/storetest"
)

type libraryTest struct {
	name string
	run  func(*testing.T, pods)
	// belowCache leaves the cacher out.
	belowCache    bool
	clusterScoped bool
	// withoutUnsafeDeletion turns a feature gate of the library off.
	withoutUnsafeDeletion bool
}

func plain[Storage storage.Interface](test func(context.Context, *testing.T, Storage)) libraryTest {
	name := path.Ext(runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name())[1:]
	return libraryTest{name: name, run: func(t *testing.T, p pods) { test(t.Context(), t, any(p).(Storage)) }}
}

func anyKey(context.Context, *testing.T, string)       {}
func noCompaction(context.Context, *testing.T, string) {}

// TestMain adds to -skip, which is the only way to leave out one case of a test of the library.
func TestMain(m *testing.M) {
	kube.DisableStreamingLists()
	flag.Parse()
	skip := flag.Lookup("test.skip").Value
	var patterns []string
	if skip.String() != "" {
		patterns = append(patterns, skip.String())
	}
	for _, cases := range casesThatCannotPass {
		for _, name := range cases {
			levels := strings.ReplaceAll(regexp.QuoteMeta(name), "/", "$/^")
			patterns = append(patterns, "TestOnAControlPlane/^"+levels+"$")
		}
	}
	utilruntime.Must(skip.Set(strings.Join(patterns, "|")))
	m.Run()
}

// The tests take turns, because a cluster has only one store.
func TestOnAControlPlane(t *testing.T) {
	s := startSandbox(t)
	t.Run("Conformance", func(t *testing.T) { storetest.RunConformance(t, s.store) })
	t.Run("AnUpdateEndsFieldManagement", func(t *testing.T) {
		for range 2 {
			require.NoError(t, s.store.Write(t.Context(), []store.Entry{{Key: "a/b"}}, nil))
		}
		updated, err := s.clients.Metadata.Resource(names.Envelopes).Get(t.Context(), "a.b", metav1.GetOptions{})
		require.NoError(t, err)
		assert.Empty(t, updated.ManagedFields)
	})
	for _, test := range libraryTests {
		t.Run(test.name, func(t *testing.T) { test.run(t, s.newPods(t, test)) })
	}
}

func TestEveryLibraryTestRunsOrHasAReason(t *testing.T) {
	list := exec.CommandContext(t.Context(), "go", "list", "-find", "-f={{.Dir}}",
		"k8s.io/apiserver/pkg/storage/testing")
	dir, err := list.Output()
	require.NoError(t, err)
	files, err := filepath.Glob(filepath.Join(strings.TrimSpace(string(dir)), "*.go"))
	require.NoError(t, err)
	var exported []string
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for _, declaration := range file.Decls {
			function, ok := declaration.(*ast.FuncDecl)
			if ok && strings.HasPrefix(function.Name.Name, "Run") &&
				!strings.HasPrefix(function.Name.Name, "RunBenchmark") {
				exported = append(exported, function.Name.Name)
			}
		}
	}
	listed := slices.Collect(maps.Keys(cannotPass))
	for _, test := range libraryTests {
		listed = append(listed, test.name)
	}
	assert.ElementsMatch(t, exported, listed)
	t.Logf("%d of the library's %d tests run.", len(libraryTests), len(exported))
}
