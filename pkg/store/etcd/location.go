package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"go.etcd.io/etcd/server/v3/embed"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/storage/storagebackend"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// DefaultPrefix starts the store's keys in etcd.
const DefaultPrefix = "/registry/" + v1.GroupName

const (
	// DefaultQuota is etcd's own default.
	DefaultQuota = 2 << 30
	noQuota      = -1
)

const joinInterval = 100 * time.Millisecond

// Location says where the store is: in an embedded etcd, or in an external one.
type Location struct {
	DataDir  string
	External storagebackend.TransportConfig
	Prefix   string
	// Quota is the size in bytes at which the embedded etcd takes no more writes. Zero is DefaultQuota.
	Quota int64
	// SetAsideDamaged is called with the new place of a damaged store's files. If it is set, such a store is replaced
	// by an empty one.
	SetAsideDamaged func(movedTo string)
}

// AddFlags gives a subcommand the server's flags for the location of the store.
func (l *Location) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&l.DataDir, "data-dir", "",
		"Directory of the embedded etcd, whether or not a server is running on it.")
	flags.StringSliceVar(&l.External.ServerList, "etcd-servers", nil,
		"The members of an external etcd, as https://HOST:PORT.")
	flags.StringVar(&l.External.TrustedCAFile, "etcd-cafile", "", "The CA file for the external etcd.")
	flags.StringVar(&l.External.CertFile, "etcd-certfile", "", "The client certificate for the external etcd.")
	flags.StringVar(&l.External.KeyFile, "etcd-keyfile", "", "The key of that client certificate.")
	flags.StringVar(&l.Prefix, "etcd-prefix", DefaultPrefix, "The prefix of the store's keys in etcd.")
}

// Open opens the store for a server, which has an embedded etcd to itself. If the volume or etcd's files are at fault,
// the error is an UnusableError.
func (l Location) Open(ctx context.Context) (*Store, error) {
	if l.DataDir == "" {
		return l.connect(ctx, l.External.ServerList...)
	}
	withQuota := func(config *embed.Config) { config.QuotaBackendBytes = l.Quota }
	etcd, err := startEmbedded(ctx, l.DataDir, l.checkDisk, withShortLog, withQuota)
	if err != nil {
		return nil, err
	}
	s, err := l.connect(ctx, etcd.Endpoint)
	if err != nil {
		etcd.Close()
		return nil, err
	}
	s.Embedded = etcd
	return s, nil
}

// checkDisk returns nil if etcd can start in dir.
func (l Location) checkDisk(ctx context.Context, dir string) error {
	if err := checkFreeSpace(dir, minFreeToStart); err != nil {
		return err
	}
	err := runPreflight(ctx, dir, l.newStore().identityKey())
	if l.SetAsideDamaged == nil || !errors.As(err, new(damagedError)) {
		return err
	}
	aside := filepath.Join(dir, "damaged-"+time.Now().UTC().Format("20060102T150405.000Z"))
	if err := os.Rename(filepath.Join(dir, etcdSubdir), aside); err != nil {
		return err
	}
	l.SetAsideDamaged(aside)
	return nil
}

// Join opens the store for a subcommand, which shares an embedded etcd with the server if one is running.
// Unless create is set, a directory without an etcd is an error.
func (l Location) Join(ctx context.Context, create bool) (s *Store, err error) {
	if _, err := os.Stat(filepath.Join(l.DataDir, etcdSubdir)); err != nil && l.DataDir != "" && !create {
		return nil, fmt.Errorf("there is no store in %q: %w", l.DataDir, err)
	}
	l.Quota = noQuota // The server's quota is not known here.
	openOrConnect := func(ctx context.Context) (done bool, _ error) {
		s, err = l.Open(ctx)
		if !errors.Is(err, errInUse) {
			return true, nil
		}
		// A server that is starting, or is checking a damaged store again, has the lock but does not listen.
		endpoint, listening := runningEndpoint(l.DataDir)
		if listening {
			s, err = l.connect(ctx, endpoint)
		}
		return listening, nil
	}
	waitErr := wait.PollUntilContextTimeout(ctx, joinInterval, 2*preflightTimeout, true, openOrConnect)
	return s, cmp.Or(err, waitErr)
}

// runningEndpoint returns the address of the etcd that runs on dir, if there is one.
func runningEndpoint(dir string) (endpoint string, listening bool) {
	text, err := os.ReadFile(endpointFile(dir))
	if err != nil {
		return "", false
	}
	connection, err := net.Dial("unix", strings.TrimPrefix(string(text), "unix://"))
	return string(text), err == nil && connection.Close() == nil
}
