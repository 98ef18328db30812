package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/storage/storagebackend"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// DefaultPrefix is where in etcd the store is.
const DefaultPrefix = "/registry/" + v1.GroupName

const (
	// DefaultQuota is etcd's own.
	DefaultQuota = 2 << 30
	noQuota      = -1
)

const (
	dialTimeout  = 20 * time.Second
	joinInterval = 100 * time.Millisecond
	// A member that has died without a word is given up after about these two together.
	keepAliveTime, keepAliveTimeout = 10 * time.Second, 5 * time.Second
)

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

// AddFlags gives a tool the flags that the server has.
func (l *Location) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&l.DataDir, "data-dir", "", "Folder of the embedded etcd, whether or not a server is running on it.")
	flags.StringSliceVar(&l.External.ServerList, "etcd-servers", nil, "The members of an external etcd, as https://HOST:PORT.")
	flags.StringVar(&l.External.TrustedCAFile, "etcd-cafile", "", "The authority of the external etcd.")
	flags.StringVar(&l.External.CertFile, "etcd-certfile", "", "The client certificate for the external etcd.")
	flags.StringVar(&l.External.KeyFile, "etcd-keyfile", "", "Its key.")
	flags.StringVar(&l.Prefix, "etcd-prefix", DefaultPrefix, "Where in etcd the store is.")
}

// FlagsFromEnvironment sets --data-dir from ASCENDJOB_DATA_DIR, and so on, so that a tool that is
// run in the server's pod finds the server's store. A store that is named by a flag wins whole.
func FlagsFromEnvironment(flags *pflag.FlagSet) error {
	names := []string{"namespace"}
	if !flags.Changed("data-dir") && !flags.Changed("etcd-servers") {
		names = append(names, "data-dir", "etcd-servers", "etcd-cafile", "etcd-certfile", "etcd-keyfile", "etcd-prefix")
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

func (l Location) check() error {
	switch external := len(l.External.ServerList) > 0; {
	case external && l.DataDir != "":
		return errors.New("give either --data-dir or --etcd-servers, not both")
	case !external && l.DataDir == "":
		// No default folder: on a container's own disk, a restart would lose every job.
		return errors.New("give --data-dir for the embedded etcd, or --etcd-servers for an external one")
	}
	return nil
}

// Open opens the store for a server, which has an embedded etcd to itself. If the volume or etcd's files are at fault,
// the error is an Unusable.
func (l Location) Open(ctx context.Context) (*Store, error) {
	if err := l.check(); err != nil {
		return nil, err
	}
	if l.DataDir == "" {
		return l.connect(ctx, l.External.ServerList...)
	}
	withQuota := func(config *embed.Config) { config.QuotaBackendBytes = l.Quota }
	etcd, err := startEtcd(ctx, l.DataDir, l.checkDisk, withShortLog, withQuota)
	if err != nil {
		return nil, err
	}
	store, err := l.connect(ctx, etcd.Endpoint)
	if err != nil {
		etcd.Close()
		return nil, err
	}
	store.Embedded = etcd
	return store, nil
}

// checkDisk returns nil if etcd can start in dir.
func (l Location) checkDisk(ctx context.Context, dir string) error {
	if err := checkFreeSpace(dir, minFreeToStart); err != nil {
		return err
	}
	err := runTrial(ctx, dir, l.newStore().identityKey())
	if l.SetAsideDamaged == nil || !errors.As(err, new(damaged)) {
		return err
	}
	aside := filepath.Join(dir, "damaged-"+time.Now().UTC().Format(fileTimeFormat))
	if err := os.Rename(filepath.Join(dir, etcdFolder), aside); err != nil {
		return err
	}
	l.SetAsideDamaged(aside)
	return nil
}

// Join opens the store for a tool, which shares an embedded etcd with the server if one is running.
// Unless create is set, a folder without an etcd is a mistake.
func (l Location) Join(ctx context.Context, create bool) (store *Store, err error) {
	if _, err := os.Stat(filepath.Join(l.DataDir, etcdFolder)); err != nil && l.DataDir != "" && !create {
		return nil, fmt.Errorf("there is no store in %q: %w", l.DataDir, err)
	}
	l.Quota = noQuota // The server's is not known here.
	// A server that is starting, or is checking a damaged store again, has the lock but does not listen.
	waitErr := wait.PollUntilContextTimeout(ctx, joinInterval, 2*trialTimeout, true, func(ctx context.Context) (bool, error) {
		if store, err = l.Open(ctx); !errors.Is(err, errInUse) {
			return true, nil
		}
		endpoint, listening := runningEndpoint(l.DataDir)
		if listening {
			store, err = l.connect(ctx, endpoint)
		}
		return listening, nil
	})
	return store, cmp.Or(err, waitErr)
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

func (l Location) newStore() *Store { return &Store{prefix: path.Join("/", l.Prefix)} }

func (l Location) connect(ctx context.Context, endpoints ...string) (*Store, error) {
	config := clientv3.Config{Endpoints: endpoints, Logger: zap.NewNop(), DialKeepAliveTime: keepAliveTime, DialKeepAliveTimeout: keepAliveTimeout}
	var err error
	if files := (transport.TLSInfo{TrustedCAFile: l.External.TrustedCAFile, CertFile: l.External.CertFile, KeyFile: l.External.KeyFile}); l.DataDir == "" &&
		(!files.Empty() || files.TrustedCAFile != "") {
		if config.TLS, err = files.ClientConfig(); err != nil {
			return nil, fmt.Errorf("the certificates for etcd: %w", err)
		}
	}
	store := l.newStore()
	if store.client, err = clientv3.New(config); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if _, err := store.client.Get(ctx, store.identityKey()); err != nil {
		store.Close()
		return nil, fmt.Errorf("etcd at %s does not answer; check the addresses and certificates: %w", strings.Join(endpoints, ","), err)
	}
	return store, nil
}
