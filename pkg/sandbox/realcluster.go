package sandbox

import (
	"context"
	"os"

	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
)

var realNodeControllers = []string{"nodelifecycle", "endpointslice", "endpoint", "persistentvolume-binder"}

// RunRealCluster runs only the control plane, with Volcano's CRDs and the simulated scheduler, until
// ctx ends. Real nodes join it at ip, and the caller installs the server.
// dir/kubeconfig appears once it works. dir must be absolute, and ip on loopback or in a network
// namespace created for the purpose.
func RunRealCluster(ctx context.Context, dir, ip string) error {
	s := &sandbox{Options: &Options{dir: dir}, out: os.Stderr, realNodeIP: ip}
	if err := s.binaries.findControlPlane(); err != nil {
		return err
	}
	return s.run(ctx, func(ctx context.Context) error {
		steps := []func(context.Context) error{s.startControlPlane, s.installVolcano, s.startControllerManager}
		for _, step := range steps {
			if err := step(ctx); err != nil {
				return err
			}
		}
		if err := s.startSimulator(ctx, simulator.Config{Scheduler: true}); err != nil {
			return err
		}
		return writeKubeconfig(s.path("kubeconfig"), s.admin)
	})
}
