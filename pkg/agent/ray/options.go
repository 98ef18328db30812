// Package ray makes a pod a node of its job's Ray cluster. In the leader, it then runs the job's command. It uses Ray
// only through the program `ray`. It is not for use outside this module.
package ray

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// EnvPodIP is the variable that has the pod's address. Ray's own guess is often wrong on a host with several networks.
const EnvPodIP = "ASCENDJOB_POD_IP"

// The variables that a user can set.
const (
	envStartFlags  = "ASCENDJOB_RAY_FLAGS"
	envJoinSeconds = "ASCENDJOB_RAY_JOIN_SECONDS"
)

// defaultJoinTimeout allows for the pull of a large image on one node.
const defaultJoinTimeout = 30 * time.Minute

// reservedFlags are the flags of `ray start` that would break the join, or the count of the nodes.
var reservedFlags = []string{"--address", "--block", "--head", "--no-monitor", "--port", "--resources"}

// Options describe one node.
type Options struct {
	// Enabled is set by --ray.
	Enabled bool

	// head is the host through which a Worker reaches the leader. It is empty in the leader.
	head                string
	port, dashboardPort int
	// index is a Worker's own, and workers is the number that the leader waits for.
	index, workers int
	npus, cpus     int
	memory         int64

	podIP       string
	startFlags  []string
	joinTimeout time.Duration
}

// AddFlags binds the options to flags.
func (o *Options) AddFlags(flags *flag.FlagSet) {
	flags.BoolVar(&o.Enabled, "ray", false, "start Ray's head, and run the command that follows --; or join --ray-head")
	flags.StringVar(&o.head, "ray-head", "", "`host` of the head that this Worker joins")
	flags.IntVar(&o.port, "ray-port", 6379, "port of the head")
	flags.IntVar(&o.dashboardPort, "ray-dashboard-port", 0, "open Ray's dashboard to other pods, on this port")
	flags.IntVar(&o.index, "ray-index", 0, "index of this Worker")
	flags.IntVar(&o.workers, "ray-workers", 0, "number of Workers that must join before the command runs")
	flags.IntVar(&o.npus, "ray-npus", 0, "number of NPUs in this pod")
	flags.IntVar(&o.cpus, "ray-cpus", 0, "CPU limit of this container, if it has one")
	flags.Int64Var(&o.memory, "ray-memory", 0, "memory limit of this container in bytes, if it has one")
}

func (o *Options) isLeader() bool { return o.head == "" }

// address is where this node finds the head.
func (o *Options) address() string {
	host := o.head
	if o.isLeader() {
		host = o.podIP
	}
	return net.JoinHostPort(host, strconv.Itoa(o.port))
}

// complete reads the variables, and checks the options.
func (o *Options) complete(command []string) error {
	if o.isLeader() == (len(command) == 0) {
		return errors.New("--ray needs either a command after --, or --ray-head")
	}
	if o.podIP = os.Getenv(EnvPodIP); !isIP(o.podIP) {
		return fmt.Errorf("%s is %.64q; it must be the pod's IP address", EnvPodIP, o.podIP)
	}
	o.joinTimeout = defaultJoinTimeout
	if text := os.Getenv(envJoinSeconds); text != "" {
		seconds, err := strconv.ParseInt(text, 10, 32)
		if err != nil || seconds < 1 {
			return fmt.Errorf("%s is %.64q; it must be a number from 1 to %d", envJoinSeconds, text, math.MaxInt32)
		}
		o.joinTimeout = time.Duration(seconds) * time.Second
	}
	o.startFlags = strings.Fields(os.Getenv(envStartFlags))
	for _, word := range o.startFlags {
		if name, _, _ := strings.Cut(word, "="); slices.Contains(reservedFlags, name) {
			return fmt.Errorf("%s must not have %s, because the pods could then not form one cluster; "+
				"to add resources, set RAY_OVERRIDE_RESOURCES", envStartFlags, name)
		}
	}
	return nil
}

func isIP(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}
