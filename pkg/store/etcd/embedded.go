package etcd

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// maxSocketPath is the longest path of a Unix socket on every supported system.
const maxSocketPath = 100

const etcdSubdir = "etcd"

// etcd's defaults suit small values, and members that must catch up. With jobs of 1 MiB they would keep gigabytes of
// the raft log in memory and on the volume, and read them again at each start.
const (
	raftEntriesKept = 24
	walSegmentBytes = 4 << 20
)

// walPurgeInterval is a variable for the sake of tests.
var walPurgeInterval = time.Second

func init() { wal.SegmentSizeBytes = walSegmentBytes }

var errInUse = errors.New("another process is using the directory")

// endpointFile tells subcommands where the etcd that runs on a directory listens.
func endpointFile(dir string) string { return filepath.Join(dir, "endpoint") }

// Embedded is a single-member etcd in this process. It listens only on a Unix socket in a directory that other users
// cannot enter, so it needs no credentials.
type Embedded struct {
	// Endpoint is the address to give to clients.
	Endpoint string

	dir       string
	server    *embed.Etcd
	lock      *fileutil.LockedFile
	socketDir string
	logLevel  zap.AtomicLevel
}

// Option adjusts an embedded etcd before it starts.
type Option func(*embed.Config)

// WithoutFsync trades surviving a power cut for speed. Writes still survive the death of the process.
func WithoutFsync(config *embed.Config) { config.UnsafeNoFsync = true }

// withShortLog keeps only the end of the raft log, which a single member never needs to send.
func withShortLog(config *embed.Config) {
	config.SnapshotCount = raftEntriesKept
	config.SnapshotCatchUpEntries = 1
}

// StartEmbedded opens or creates the store in dir, and returns once it serves. It does not look for damage first.
func StartEmbedded(ctx context.Context, dir string, options ...Option) (*Embedded, error) {
	return startEmbedded(ctx, dir, func(context.Context, string) error { return nil }, options...)
}

// startEmbedded calls prepare once it has locked the directory.
func startEmbedded(ctx context.Context, dir string, prepare func(context.Context, string) error,
	options ...Option) (*Embedded, error) {
	e := &Embedded{logLevel: zap.NewAtomicLevelAt(zap.ErrorLevel)}
	err := e.lockDir(dir)
	if err == nil {
		err = prepare(ctx, e.dir)
	}
	if err == nil {
		err = e.start(ctx, options)
	}
	if err != nil {
		e.Close()
		return nil, fmt.Errorf("embedded etcd in %q: %w", dir, explainVolumeError(err))
	}
	return e, nil
}

func (e *Embedded) lockDir(dir string) (err error) {
	e.dir, err = filepath.Abs(dir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(e.dir, 0o700); err != nil {
		return err
	}
	// etcd itself would wait for the lock on its database forever, and log nothing.
	e.lock, err = fileutil.TryLockFile(filepath.Join(e.dir, "lock"), os.O_WRONLY|os.O_CREATE, 0o600)
	if errors.Is(err, fileutil.ErrLocked) {
		return errInUse
	}
	return err
}

func (e *Embedded) start(ctx context.Context, options []Option) error {
	socket, err := e.prepareSocket(e.dir)
	if err != nil {
		return err
	}
	e.Endpoint = "unix://" + socket
	if err := os.WriteFile(endpointFile(e.dir), []byte(e.Endpoint), 0o600); err != nil {
		return err
	}

	encoder := zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig())
	logger := zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), e.logLevel)).Named("etcd")
	config := newEtcdConfig(e.dir, logger)
	config.ListenClientUrls = []url.URL{{Scheme: "unix", Path: socket}}
	config.AdvertiseClientUrls = config.ListenClientUrls
	for _, option := range options {
		option(config)
	}
	e.server, err = embed.StartEtcd(config)
	if err != nil {
		return err
	}
	e.server.Server.GoAttach(func() { e.purgeWAL(logger) })
	select {
	case <-e.server.Server.ReadyNotify():
		return nil
	case err := <-e.server.Err():
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// newEtcdConfig returns the configuration of a single member that listens nowhere.
func newEtcdConfig(dir string, logger *zap.Logger) *embed.Config {
	config := embed.NewConfig()
	config.Dir = filepath.Join(dir, etcdSubdir)
	config.ListenClientUrls = nil
	config.ListenPeerUrls = nil
	config.EnableGRPCGateway = false
	config.ElectionMs = 5 * config.TickMs // The shortest that etcd accepts. A start waits for an election.
	config.MaxWalFiles = 0                // purgeWAL does this.
	config.LogLevel = "error"
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(logger)
	return config
}

// purgeWAL removes the segments that etcd has released. etcd would do so only every 30 seconds, which is time enough to
// fill a small volume. It must be attached to the server, which then waits for it before it unlocks the other segments.
func (e *Embedded) purgeWAL(logger *zap.Logger) {
	server := e.server.Server
	dir := server.Cfg.WALDir()
	done, failed := fileutil.PurgeFileWithDoneNotify(logger, dir, "wal", 1, walPurgeInterval, server.StoppingNotify())
	<-done
	if len(failed) > 0 {
		logger.Error("Stopping, because the WAL cannot be purged", zap.Error(<-failed))
		go server.Stop() // It waits for this function.
	}
}

// prepareSocket returns the socket's path. It prefers dir, where the next start removes what a crash has left.
func (e *Embedded) prepareSocket(dir string) (socket string, err error) {
	const name = "etcd.sock"
	e.socketDir = filepath.Join(dir, "run")
	socket = filepath.Join(e.socketDir, name)
	// Clients take the path as part of a URL, in a list that is split at commas.
	asURL := url.URL{Path: socket}
	if len(socket) > maxSocketPath || asURL.EscapedPath() != socket || strings.Contains(socket, ",") {
		e.socketDir, err = os.MkdirTemp("", "etcd")
		return filepath.Join(e.socketDir, name), err
	}
	if err := os.RemoveAll(e.socketDir); err != nil {
		return "", err
	}
	return socket, os.Mkdir(e.socketDir, 0o700)
}

// Stopped is closed if etcd stops by itself.
func (e *Embedded) Stopped() <-chan struct{} { return e.server.Server.StopNotify() }

// Close stops etcd and releases its directory.
func (e *Embedded) Close() {
	if e.server != nil {
		e.logLevel.SetLevel(zap.PanicLevel) // etcd reports each listener that it closes as a failure.
		e.server.Close()
	}
	if e.socketDir != "" {
		_ = os.RemoveAll(e.socketDir) // A leftover socket is harmless.
	}
	if e.lock != nil {
		_ = e.lock.Close() // Nothing was written to it.
	}
}
