// Package integration tests the server behind a real control plane. Run it with `make test`.
package integration

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// sharedSandbox is started by the first test that needs it.
type sharedSandbox struct {
	args []string

	once    sync.Once
	dir     string
	cluster *harness.Cluster
	err     error
}

var (
	// In manualSandbox, tests play Volcano and the kubelet themselves.
	manualSandbox    = &sharedSandbox{args: []string{"--simulate", "none"}}
	simulatedSandbox = &sharedSandbox{args: []string{"--nodes", "64"}}
)

// manual and simulated give a test a namespace of its own, and run it beside the others.
func manual(t *testing.T) *harness.Namespace    { return manualSandbox.namespace(t) }
func simulated(t *testing.T) *harness.Namespace { return simulatedSandbox.namespace(t) }

func (s *sharedSandbox) namespace(t *testing.T) *harness.Namespace {
	t.Helper()
	t.Parallel()
	s.once.Do(func() {
		if s.dir, s.err = os.MkdirTemp("", "sandbox"); s.err == nil {
			s.cluster, s.err = harness.Launch(s.dir, s.args...)
		}
	})
	require.NoError(t, s.err)
	return s.cluster.NewNamespace(t)
}

func (s *sharedSandbox) stop() error {
	var err error
	if s.cluster != nil {
		err = s.cluster.Stop()
	}
	return errors.Join(err, os.RemoveAll(s.dir))
}

// skipIfRacing is for a test that starts the server so often that it takes minutes with the race detector. The
// Makefile must name that test in LONG_TESTS.
func skipIfRacing(t *testing.T) {
	info, _ := debug.ReadBuildInfo()
	if slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("`make test-resilience` runs this test, without the race detector.")
	}
}

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them than there are cores can run at once.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	code := m.Run()
	if err := errors.Join(manualSandbox.stop(), simulatedSandbox.stop()); err != nil {
		fmt.Println(err)
		code = 1
	}
	os.Exit(code)
}
