package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/day"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/cluster"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
)

// filledFile has the time at which the simulated day ends. It exists once the sandbox is filled.
const filledFile = "filled"

// completeForDay gives the sandbox the day's nodes. A filled sandbox keeps them without --fill, because its pods run on
// them.
func (o *Options) completeForDay() error {
	if !o.fill && !o.dirHas(filledFile) {
		return nil
	}
	if !o.isGiven("nodes") {
		o.nodes = day.Nodes
	}
	if !o.isGiven("hardware") {
		o.hardware = []string{day.Hardware}
	}
	if !o.isGiven("super-pod-size") {
		o.superPodSize = day.SuperPodSize
	}
	hasHardware := slices.Equal(o.hardware, []string{day.Hardware})
	switch {
	case !o.fill:
	case o.dirHas(clusterDataDir) && !o.dirHas(filledFile):
		return fmt.Errorf("--fill needs a new sandbox, and %s has been used; delete it, or give another --dir", o.dir)
	case o.nodes != day.Nodes || !hasHardware || o.superPodSize != day.SuperPodSize:
		return fmt.Errorf("--fill needs --nodes %d --hardware %s --super-pod-size %d; leave these flags out",
			day.Nodes, day.Hardware, day.SuperPodSize)
	case !slices.Contains(o.simulate, "scheduler") || !slices.Contains(o.simulate, "nodes"):
		return errors.New("--fill needs the simulated scheduler and nodes; leave --simulate out")
	case o.hasExternalEtcd():
		return errors.New("--fill does not write to an external etcd; leave --etcd-servers out")
	}
	return nil
}

func (o *Options) dirHas(name string) bool {
	_, err := os.Stat(filepath.Join(o.dir, name))
	return o.dir != "" && err == nil
}

// startDay fills the sandbox if that is asked for and not yet done. It keeps the jobs of a filled sandbox reporting.
func (s *sandbox) startDay(ctx context.Context) error {
	isFilled := s.dirHas(filledFile)
	if !isFilled && !s.fill {
		return nil
	}
	end := time.Now().Truncate(time.Second)
	if isFilled {
		text, err := os.ReadFile(s.path(filledFile))
		if err != nil {
			return err
		}
		if end, err = time.Parse(time.RFC3339, strings.TrimSpace(string(text))); err != nil {
			return fmt.Errorf("%s has no time: %w", s.path(filledFile), err)
		}
	}
	today, err := day.New(s.admin, s.agentAddress, end)
	if err != nil {
		return err
	}
	if !isFilled {
		s.printf("Playing %s (about 15 seconds)", day.Describe())
		if err := s.fillWith(ctx, today); err != nil {
			return err
		}
		if err := replaceFile(s.path(filledFile), fmt.Appendln(nil, end.UTC().Format(time.RFC3339))); err != nil {
			return err
		}
	}
	s.printf("The objects with the label %s are made up, and so are their past and their logs.", day.LabelSimulated)
	s.runInBackground(ctx, today.Supervise)
	return nil
}

func (s *sandbox) fillWith(ctx context.Context, today *day.Day) (err error) {
	clusterEtcd, err := clientv3.NewFromURL(s.etcdEndpoint)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, clusterEtcd.Close()) }()
	if s.backEnd() == store.Cluster {
		jobs, err := cluster.New(today.Clients, serverNamespace)
		if err != nil {
			return err
		}
		return today.Fill(ctx, day.Stores{Jobs: jobs, Cluster: clusterEtcd})
	}
	jobs, err := etcd.Location{DataDir: s.path(serverDataDir), Prefix: etcd.DefaultPrefix}.Join(ctx, false)
	if err != nil {
		return err
	}
	defer jobs.Close()
	return today.Fill(ctx, day.Stores{Jobs: jobs, Cluster: clusterEtcd})
}
