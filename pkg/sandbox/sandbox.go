// Package sandbox runs a real Kubernetes control plane and the server on loopback, with simulated
// nodes and a simulated scheduler, so that no NPUs are needed. It is not for use outside this module.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
)

// stepTimeout is long because a loaded machine is slow. A process that exits is noticed without it.
const stepTimeout = 3 * time.Minute

// The directories of the cluster's etcd, and of the server's.
const (
	clusterDataDir = "cluster-data"
	serverDataDir  = "server-data"
)

type sandbox struct {
	*Options
	out      io.Writer
	binaries binaries
	// realNodeIP, if set, is where the nodes of RunRealCluster reach kube-apiserver.
	realNodeIP  string
	credentials *credentials

	admin   *rest.Config
	kube    kubernetes.Interface
	dynamic dynamic.Interface

	etcdEndpoint string
	serverPort   int
	agentAddress string
	serverHasRun atomic.Bool

	// fail ends the sandbox with an error.
	fail context.CancelCauseFunc
	// cleanups undo what was started, and are called in reverse order.
	cleanups []func()
}

// Run starts a sandbox and runs it until ctx ends. It writes its progress to out.
func Run(ctx context.Context, options *Options, out io.Writer) error {
	if err := options.completeForDay(); err != nil {
		return err
	}
	simulation, err := options.simulation()
	if err != nil {
		return err
	}
	s := &sandbox{Options: options, out: out}
	if s.dir, err = filepath.Abs(s.dir); err != nil {
		return err
	}
	if err := errors.Join(s.binaries.findControlPlane(), s.binaries.findServer(options.serverPath)); err != nil {
		return err
	}
	return s.run(ctx, func(ctx context.Context) error { return s.start(ctx, simulation) })
}

// run calls start, and blocks until ctx ends or a required process fails.
func (s *sandbox) run(ctx context.Context, start func(context.Context) error) error {
	kube.DisableStreamingLists()
	running, fail := context.WithCancelCause(ctx)
	s.fail = fail
	defer s.stop()
	if err := start(running); err != nil {
		fail(err)
	}
	<-running.Done()
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(running)
}

func (s *sandbox) start(ctx context.Context, simulation simulator.Config) error {
	startTime := time.Now()
	s.printf("Starting etcd and kube-apiserver (about 5 seconds)")
	if err := s.startControlPlane(ctx); err != nil {
		return err
	}

	s.printf("Starting ascendjob-apiserver and kube-controller-manager (about 5 seconds)")
	// kube-controller-manager comes last, so that its garbage collector and quota controller find
	// AscendJobs at once, and not at their next discovery, half a minute later.
	for _, step := range []func(context.Context) error{s.install, s.startServer, s.register, s.startControllerManager} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if err := s.startSimulator(ctx, simulation); err != nil {
		return fmt.Errorf("starting the simulator: %w", err)
	}
	if err := s.startDay(ctx); err != nil {
		return fmt.Errorf("filling the sandbox: %w", err)
	}

	if err := writeKubeconfig(s.path("kubeconfig"), s.admin); err != nil {
		return err
	}
	s.onStop(func() { s.removeFile("kubeconfig") })
	s.printf("Ready in %.0f seconds. The control plane is real. %s\n\n    export KUBECONFIG=%s\n",
		time.Since(startTime).Seconds(), simulation.Describe(), shellQuote(s.path("kubeconfig")))
	return nil
}

func (s *sandbox) startSimulator(ctx context.Context, config simulator.Config) error {
	simulate, err := simulator.Prepare(ctx, s.admin, config)
	if err == nil {
		s.runInBackground(ctx, simulate)
	}
	return err
}

// runInBackground runs work until the sandbox stops.
func (s *sandbox) runInBackground(ctx context.Context, work func(context.Context)) {
	ctx, cancel := context.WithCancel(ctx)
	var done sync.WaitGroup
	done.Go(func() { work(ctx) })
	s.onStop(func() {
		cancel()
		done.Wait()
	})
}

func (s *sandbox) onStop(stop func()) { s.cleanups = append(s.cleanups, stop) }

func (s *sandbox) stop() {
	s.fail(nil)
	for i := len(s.cleanups) - 1; i >= 0; i-- {
		s.cleanups[i]()
	}
}

func (s *sandbox) path(name string) string { return filepath.Join(s.dir, name) }

func (s *sandbox) removeFile(name string) {
	if err := os.Remove(s.path(name)); err != nil && !errors.Is(err, os.ErrNotExist) {
		s.printf("%v", err)
	}
}

func (s *sandbox) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(s.out, format+"\n", args...) // The sandbox keeps running if its output is closed.
}

// waitFor polls until check passes. On a timeout, it returns the last error of check.
func waitFor(ctx context.Context, what string, check func(context.Context) error) error {
	var last error
	condition := func(ctx context.Context) (bool, error) {
		err := check(ctx)
		if ctx.Err() == nil {
			last = err
		}
		return err == nil, nil
	}
	if err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, stepTimeout, true, condition); err != nil {
		return fmt.Errorf("waiting for %s: %w", what, cmp.Or(last, err))
	}
	return nil
}

func shellQuote(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-"
	if strings.Trim(word, plain) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
