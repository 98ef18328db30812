package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"sigs.k8s.io/yaml"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

const (
	runPodCount  = 4
	workdirBytes = 5 << 20
)

// runCommand times `kubectl acjob run` from the start of its process until the job's pods exist. It is compared with a
// client that is already connected, and creates the job that `run` would print.
func (b *bench) runCommand(ctx context.Context) (err error) {
	dir, err := os.MkdirTemp("", "workdir")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	data := make([]byte, workdirBytes)
	_, _ = rand.Read(data) // It never fails. Random bytes cannot be compressed.
	if err := os.WriteFile(filepath.Join(dir, "data"), data, 0o600); err != nil {
		return err
	}

	return b.eachRun(ctx, func(ctx context.Context, s *cluster, run int) error {
		kubeconfig := b.kubeconfigOf(s)
		for _, c := range []struct {
			work  string
			flags []string
		}{
			{fmt.Sprintf("`kubectl acjob run` starts → all %d pods exist", runPodCount), nil},
			{"The same, with a workdir of 5 MiB compressed", []string{"--workdir", dir}},
		} {
			measured, direct, err := alternate(run,
				func() (time.Duration, error) { return s.timeRun(ctx, kubeconfig, c.flags) },
				func() (time.Duration, error) { return s.timeManifestOfRun(ctx, kubeconfig) })
			if err != nil {
				return err
			}
			row := figure{row: "run", work: c.work, unit: seconds, target: atMost(2), floorIs: "a direct create"}
			b.report.compare(row, measured.Seconds(), direct.Seconds())
		}
		return nil
	})
}

// runPlugin runs `kubectl acjob run` for the job "run", and returns its output.
func (ns *testNamespace) runPlugin(ctx context.Context, kubeconfig string, flags ...string) ([]byte, error) {
	args := slices.Concat([]string{
		"run", "run", "--kubeconfig", kubeconfig, "--namespace", ns.namespace, "--image", "train:1",
		"--npus", fmt.Sprint(runPodCount * usualChips),
	}, flags, []string{"--", "torchrun", "train.py"})
	output, err := exec.CommandContext(ctx, harness.Path("bin", "kubectl-acjob"), args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, exit.Stderr)
	}
	return output, err
}

func (s *cluster) timeRun(ctx context.Context, kubeconfig string, flags []string) (time.Duration, error) {
	ns, err := s.newTestNamespace(ctx)
	if err != nil {
		return 0, err
	}
	took, err := timed(func() error {
		if _, err := ns.runPlugin(ctx, kubeconfig, append(flags, "--detach")...); err != nil {
			return err
		}
		return ns.awaitPodsOf(ctx, "run", runPodCount)
	})
	return took, cmp.Or(err, s.awaitIdle(ctx))
}

func (s *cluster) timeManifestOfRun(ctx context.Context, kubeconfig string) (time.Duration, error) {
	ns, err := s.newTestNamespace(ctx)
	if err != nil {
		return 0, err
	}
	manifest, err := ns.runPlugin(ctx, kubeconfig, "--dry-run", "-o", "yaml")
	if err != nil {
		return 0, err
	}
	job := &v1.AscendJob{}
	if err := yaml.Unmarshal(manifest, job); err != nil {
		return 0, err
	}
	took, err := ns.start(ctx, job)
	return took, cmp.Or(err, s.awaitIdle(ctx))
}
