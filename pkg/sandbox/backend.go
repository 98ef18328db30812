package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

const (
	// movedFile names the back end to which move-store has taken the jobs. It outranks the sandbox's flags, so that
	// the same command line gives the same jobs.
	movedFile = "moved-to"
	// followInterval is how soon the sandbox notices that the jobs are exported.
	followInterval = 500 * time.Millisecond
)

// etcdFlags configure only an external etcd.
var etcdFlags = []string{"--etcd-servers", "--etcd-cafile", "--etcd-certfile", "--etcd-keyfile"}

// backEnd is the back end on which the server runs.
func (s *sandbox) backEnd() store.Kind {
	switch moved := s.movedTo(); {
	case moved != "":
		return moved
	case s.storage != "":
		return store.Cluster
	case s.hasExternalEtcd():
		return store.External
	}
	return store.Embedded
}

func (s *sandbox) movedTo() store.Kind {
	text, _ := os.ReadFile(s.path(movedFile)) // There is no file before the first move.
	return store.Kind(strings.TrimSpace(string(text)))
}

func (o *Options) hasExternalEtcd() bool {
	return slices.ContainsFunc(o.serverArgs, func(arg string) bool { return strings.HasPrefix(arg, "--etcd-servers") })
}

// backEndArgs returns the server's arguments for its back end, followed by those of --server-arg.
func (s *sandbox) backEndArgs() []string {
	kind := s.backEnd()
	if kind == store.External {
		return s.serverArgs
	}
	args := []string{"--data-dir=" + s.path(serverDataDir)}
	if kind == store.Cluster {
		args = []string{"--storage=" + string(kind)}
	}
	if s.movedTo() == "" {
		return append(args, s.serverArgs...) // The server reports arguments that contradict each other.
	}
	for i := 0; i < len(s.serverArgs); i++ {
		name, _, hasValue := strings.Cut(s.serverArgs[i], "=")
		if !slices.Contains(etcdFlags, name) {
			args = append(args, s.serverArgs[i])
		} else if !hasValue {
			i++ // The next argument is the value.
		}
	}
	return args
}

// followMoves does for move-store what an upgrade of the workload does in a real cluster. It sends on restart whenever
// the server's back end has changed.
func (s *sandbox) followMoves(ctx context.Context, restart chan<- struct{}) {
	var reported string
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		record, _ := state.ReadRecord(ctx, s.kube.CoreV1().ConfigMaps(serverNamespace)) // The next poll reads again.
		var kind store.Kind
		if record.Migration == state.Exported {
			kind = record.Move.To
		} else if s.movedTo() != "" {
			kind = record.Storage // This differs after an abort.
		}
		if kind == "" || kind == s.backEnd() {
			return
		}
		if err := s.switchBackEnd(ctx, kind); err != nil {
			if ctx.Err() == nil && err.Error() != reported {
				reported = err.Error()
				s.printf("%s cannot be switched to the %s back end: %v", serverName, kind, err)
			}
			return
		}
		s.printf("%s is started again, on the %s back end", serverName, kind)
		select {
		case restart <- struct{}{}:
		case <-ctx.Done():
		}
	}, followInterval)
}

func (s *sandbox) switchBackEnd(ctx context.Context, kind store.Kind) error {
	switch {
	case kind == store.External && !s.hasExternalEtcd():
		return errors.New("start the sandbox with --server-arg --etcd-servers=URL, or run move-store --abort")
	case kind == store.Cluster:
		if err := s.installClusterStore(ctx); err != nil {
			return err
		}
	}
	return replaceFile(s.path(movedFile), fmt.Appendln(nil, kind))
}
