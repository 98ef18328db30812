// Package location chooses a back end from the flags and the environment. It is not for use outside this module.
package location

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
)

// Location says where the store is.
type Location struct {
	// Storage is the value of --storage. If it is empty, the store is in Etcd.
	Storage string
	Etcd    etcd.Location
}

// AddStorageFlag adds --storage.
func AddStorageFlag(flags *pflag.FlagSet, storage *string) {
	flags.StringVar(storage, "storage", "", "Set to cluster to keep the jobs in the cluster's own etcd, "+
		"so that the server needs no volume. Without it, give --data-dir or --etcd-servers.")
}

// CheckStorage fails for an unknown value of --storage.
func CheckStorage(storage string) error {
	if storage != "" && storage != string(store.Cluster) {
		return fmt.Errorf("--storage is %.64q, but its only value is %s; "+
			"for the embedded or an external etcd, leave it out", storage, store.Cluster)
	}
	return nil
}

// IsCluster reports whether the jobs are in the cluster's own etcd.
func (l Location) IsCluster() bool { return l.Storage == string(store.Cluster) }

// Validate fails unless the flags name exactly one back end.
func (l Location) Validate() error {
	embedded := l.Etcd.DataDir != ""
	external := len(l.Etcd.External.ServerList) > 0
	switch {
	case CheckStorage(l.Storage) != nil:
		return CheckStorage(l.Storage)
	case l.IsCluster() && embedded:
		return errors.New("give either --storage or --data-dir, not both")
	case l.IsCluster() && external:
		return errors.New("give either --storage or --etcd-servers, not both")
	case embedded && external:
		return errors.New("give either --data-dir or --etcd-servers, not both")
	case !l.IsCluster() && !embedded && !external:
		// There is no default directory: on a container's own disk, a restart would lose every job.
		return errors.New("give --data-dir for the embedded etcd, or --etcd-servers for an external one, " +
			"or --storage cluster")
	}
	return nil
}

// FlagsFromEnvironment sets --data-dir from ASCENDJOB_DATA_DIR, and so on, so that a subcommand in the server's pod
// finds the server's store. If a flag names a store, all of the variables for the store are ignored.
func FlagsFromEnvironment(flags *pflag.FlagSet) error {
	names := []string{"namespace"}
	if backEnds := []string{"storage", "data-dir", "etcd-servers"}; !slices.ContainsFunc(backEnds, flags.Changed) {
		names = slices.Concat(names, backEnds, []string{"etcd-cafile", "etcd-certfile", "etcd-keyfile", "etcd-prefix"})
	}
	for _, name := range names {
		variable := "ASCENDJOB_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		if value := os.Getenv(variable); value != "" && flags.Lookup(name) != nil && !flags.Changed(name) {
			if err := flags.Set(name, value); err != nil {
				return fmt.Errorf("%s: %w", variable, err)
			}
		}
	}
	return nil
}
