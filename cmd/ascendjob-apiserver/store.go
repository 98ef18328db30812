package main

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/cluster"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/location"
)

// clusterFlags say how a command reaches the cluster.
type clusterFlags struct {
	kubeconfig, context, namespace string
}

func (c *clusterFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.kubeconfig, "kubeconfig", "",
		"The cluster's kubeconfig. Defaults to kubectl's, or to the in-cluster configuration.")
	flags.StringVar(&c.context, "context", "", "The context in the kubeconfig.")
	flags.StringVar(&c.namespace, "namespace", names.DefaultNamespace, "The server's namespace.")
}

func (c clusterFlags) connect() (kube.Clients, error) {
	return kube.ConnectAsUser(c.kubeconfig, c.context)
}

func (c clusterFlags) openClusterStore() (*cluster.Store, error) {
	clients, err := c.connect()
	if err != nil {
		return nil, err
	}
	return cluster.New(clients, c.namespace)
}

// storeFlags say where a command finds the store. They are the server's own flags.
type storeFlags struct {
	location.Location
	clusterFlags
}

// withStoreFlags gives a command those flags.
func withStoreFlags(command *cobra.Command, run func(context.Context, storeFlags) error) *cobra.Command {
	var flags storeFlags
	flags.Etcd.AddFlags(command.Flags())
	location.AddStorageFlag(command.Flags(), &flags.Storage)
	flags.addFlags(command.Flags())
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := location.FlagsFromEnvironment(command.Flags()); err != nil {
			return err
		}
		if err := flags.Validate(); err != nil {
			return err
		}
		return run(command.Context(), flags)
	}
	return command
}

// withStore opens the store, with or without a server running on it. Unless create is set, the store must exist.
func (s storeFlags) withStore(ctx context.Context, create bool, use func(store.Interface) error) error {
	if s.IsCluster() {
		backend, err := s.openClusterStore()
		if err != nil {
			return err
		}
		return use(backend)
	}
	backend, err := s.Etcd.Join(ctx, create)
	if err != nil {
		return err
	}
	defer backend.Close()
	return use(backend)
}
