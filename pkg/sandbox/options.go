package sandbox

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/day"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/location"
)

// Options is everything that can be set from the command line.
type Options struct {
	dir          string
	nodes        int
	superPodSize int
	hardware     []string
	simulate     []string
	rankTableDir string
	storage      string
	serverPath   string
	serverArgs   []string
	fill         bool
	// isGiven reports whether a flag is on the command line.
	isGiven func(flag string) bool
}

// AddFlags binds the options to flags, with their defaults.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.dir, "dir", "",
		"Directory for the sandbox's state, logs and kubeconfig. Jobs are kept across restarts.")
	flags.IntVar(&o.nodes, "nodes", 16, "How many nodes to simulate, of each kind of hardware.")
	flags.IntVar(&o.superPodSize, "super-pod-size", 48, "How many simulated nodes are in one physical super pod.")
	flags.StringSliceVar(&o.hardware, "hardware", simulator.ModelNames()[:1],
		"The kinds of simulated node: "+strings.Join(simulator.ModelNames(), ", ")+".")
	flags.StringSliceVar(&o.simulate, "simulate", []string{"scheduler", "nodes"},
		"What to simulate: scheduler (Volcano and the default scheduler), nodes (kubelets and the device plugin), "+
			"or none.")
	flags.StringVar(&o.rankTableDir, "ranktable-dir", "",
		"Directory that simulates the shared storage of rank tables. Defaults to DIR/ranktable.")
	flags.StringVar(&o.storage, "storage", "",
		"Set to cluster to keep the jobs in the cluster's own etcd. Without it, they are in DIR/server-data.")
	flags.StringVar(&o.serverPath, "server", "",
		"Path of the ascendjob-apiserver binary. Defaults to the one beside this binary, or on PATH.")
	flags.StringArrayVar(&o.serverArgs, "server-arg", nil,
		"An extra argument for ascendjob-apiserver. May be repeated.")
	flags.BoolVar(&o.fill, "fill", false,
		"Fill a new sandbox with "+day.Describe()+". It brings its own nodes.")
	o.isGiven = flags.Changed
}

// simulation validates the options, and returns the part that concerns the simulator.
func (o *Options) simulation() (simulator.Config, error) {
	config := simulator.Config{
		Scheduler:     slices.Contains(o.simulate, "scheduler"),
		Nodes:         slices.Contains(o.simulate, "nodes"),
		NodesPerModel: o.nodes,
	}
	if o.dir == "" {
		return config, errors.New("give --dir, the directory for the sandbox's state")
	}
	if err := location.CheckStorage(o.storage); err != nil {
		return config, err
	}
	for _, part := range o.simulate {
		if part != "scheduler" && part != "nodes" && (part != "none" || len(o.simulate) > 1) {
			return config, fmt.Errorf("--simulate has %q; it must be scheduler, nodes, both, or none", part)
		}
	}
	for _, name := range o.hardware {
		model := simulator.ModelNamed(name)
		if model == nil {
			choices := strings.Join(simulator.ModelNames(), ", ")
			return config, fmt.Errorf("--hardware has %q; the choices are %s", name, choices)
		}
		config.Models = append(config.Models, model)
	}
	if o.nodes < 0 || o.nodes > simulator.MaxNodes/max(len(config.Models), 1) {
		return config, fmt.Errorf("--nodes is %d; there can be 0 to %d nodes in all", o.nodes, simulator.MaxNodes)
	}
	if o.superPodSize < 1 {
		return config, fmt.Errorf("--super-pod-size is %d; a super pod has at least 1 node", o.superPodSize)
	}
	config.SuperPodSize = o.superPodSize
	return config, nil
}
