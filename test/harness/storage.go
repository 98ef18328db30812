package harness

import (
	"os"
	"slices"
	"strings"
)

// Storage is the --storage of every sandbox whose test does not choose a back end itself.
var Storage = os.Getenv("ASCENDJOB_TEST_STORAGE")

// These arguments choose a sandbox's back end.
const (
	OnCluster  = "--storage=cluster"
	OnEmbedded = "--storage="
)

func storageFor(args []string) string {
	for _, arg := range args {
		if storage, found := strings.CutPrefix(arg, "--storage="); found {
			return storage
		}
	}
	if slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--etcd-servers") }) {
		return ""
	}
	return Storage
}
