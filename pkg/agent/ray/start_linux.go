package ray

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/process"
)

// startTimeout limits one call of `ray start`. It imports Python packages, perhaps from a slow shared disk.
const startTimeout = 10 * time.Minute

// leaderResource and workerResource name a custom resource that only one pod has. They show which pods have joined.
const leaderResource = "ascendjob-leader"

func workerResource(index int) string { return fmt.Sprintf("ascendjob-worker-%d", index) }

// start starts this pod's daemons, and returns the raylet. The node is part of the cluster for as long as that runs.
//
// `ray start --block` is of no use here. It does not say when the node is ready, and it stays after a raylet has ended
// with 0.
func (n *node) start() (raylet *child, err error) {
	agentPort, err := n.closePorts()
	if err != nil {
		return nil, fmt.Errorf("cannot close Ray's ports on %s: %w", n.podIP, err)
	}
	if _, err := n.call(startTimeout, os.Stderr, n.startArgs(agentPort)...); err != nil {
		return nil, err
	}
	pid, found := process.FindChild("raylet")
	if !found {
		return nil, errors.New("`ray start` has succeeded, but no raylet runs")
	}
	return n.children.watch(pid), nil
}

func (n *node) startArgs(agentPort int) []string {
	own := leaderResource
	role := n.headFlags()
	if !n.isLeader() {
		own = workerResource(n.index)
		role = []string{"--address=" + n.address()}
	}
	first, last := workerPorts(n.port, n.dashboardPort)
	return slices.Concat([]string{"start"}, role, []string{
		"--node-ip-address=" + n.podIP,
		// Without a count, even one of 0, Ray would offer all the chips that a privileged container can see.
		fmt.Sprintf(`--resources={"NPU":%d,%q:1}`, n.npus, own),
		fmt.Sprintf("--min-worker-port=%d", first),
		fmt.Sprintf("--max-worker-port=%d", last),
		fmt.Sprintf("--dashboard-agent-listen-port=%d", agentPort),
	}, limitFlags(os.DirFS("/"), n.cpus, n.memory, sharedMemory()), n.startFlags)
}

func (n *node) headFlags() []string {
	flags := []string{"--head", fmt.Sprintf("--port=%d", n.port)}
	if n.dashboardPort == 0 {
		// Loopback alone would not do, because pods on the host network share it. The user can still choose it.
		return append(flags, "--include-dashboard=false", "--dashboard-host=127.0.0.1")
	}
	everyInterface := "0.0.0.0"
	if netip.MustParseAddr(n.podIP).Is6() {
		everyInterface = "::"
	}
	return append(flags, "--include-dashboard=true", "--dashboard-host="+everyInterface,
		fmt.Sprintf("--dashboard-port=%d", n.dashboardPort))
}
