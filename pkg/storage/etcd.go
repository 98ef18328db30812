// Package storage looks after the store beside the API server: it runs the embedded etcd, keeps
// the store's identity, and backs it up and restores it. It is not for use outside this module.
package storage

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// maxSocketPath is the longest path of a Unix socket on any system that we run on.
const maxSocketPath = 100

const etcdFolder = "etcd"

var errInUse = errors.New("another process is using the folder")

// endpointFile tells tools where the etcd that runs on a folder listens.
func endpointFile(dir string) string { return filepath.Join(dir, "endpoint") }

// Etcd is a single-member etcd in this process. It listens only on a Unix socket in a folder that
// is closed to other users, so it needs no credentials of its own.
type Etcd struct {
	// Endpoint is the address to give to clients.
	Endpoint string

	server    *embed.Etcd
	lock      *fileutil.LockedFile
	socketDir string
	logLevel  zap.AtomicLevel
}

// Option adjusts an Etcd before it starts.
type Option func(*embed.Config)

// WithoutFsync trades surviving a power cut for speed. Writes still survive the death of the process.
func WithoutFsync(config *embed.Config) { config.UnsafeNoFsync = true }

// StartEtcd opens or creates the store in dir, and returns once it serves.
func StartEtcd(ctx context.Context, dir string, options ...Option) (*Etcd, error) {
	e := &Etcd{logLevel: zap.NewAtomicLevelAt(zap.ErrorLevel)}
	if err := e.start(ctx, dir, options); err != nil {
		e.Close()
		return nil, fmt.Errorf("embedded etcd in %q: %w", dir, err)
	}
	return e, nil
}

func (e *Etcd) start(ctx context.Context, dir string, options []Option) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// etcd itself would wait for the lock on its database for ever, and without a word.
	e.lock, err = fileutil.TryLockFile(filepath.Join(dir, "lock"), os.O_WRONLY|os.O_CREATE, 0o600)
	if errors.Is(err, fileutil.ErrLocked) {
		return errInUse
	} else if err != nil {
		return err
	}
	socket, err := e.makeSocketPath(dir)
	if err != nil {
		return err
	}
	e.Endpoint = "unix://" + socket
	if err := os.WriteFile(endpointFile(dir), []byte(e.Endpoint), 0o600); err != nil {
		return err
	}

	config := embed.NewConfig()
	config.Dir = filepath.Join(dir, etcdFolder)
	config.ListenClientUrls = []url.URL{{Scheme: "unix", Path: socket}}
	config.AdvertiseClientUrls = config.ListenClientUrls
	config.ListenPeerUrls = nil
	config.EnableGRPCGateway = false
	logger := zapcore.NewCore(zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig()), zapcore.Lock(os.Stderr), e.logLevel)
	config.LogLevel, config.ZapLoggerBuilder = "error", embed.NewZapLoggerBuilder(zap.New(logger).Named("etcd"))
	for _, option := range options {
		option(config)
	}
	if e.server, err = embed.StartEtcd(config); err != nil {
		return err
	}
	select {
	case <-e.server.Server.ReadyNotify():
		return nil
	case err := <-e.server.Err():
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// makeSocketPath prefers dir, where the next start clears away what a crash leaves behind.
func (e *Etcd) makeSocketPath(dir string) (socket string, err error) {
	const name = "etcd.sock"
	e.socketDir = filepath.Join(dir, "run")
	socket = filepath.Join(e.socketDir, name)
	// Clients take the path as part of a URL, in a list that is split at commas.
	if asURL := (url.URL{Path: socket}); len(socket) > maxSocketPath || asURL.EscapedPath() != socket || strings.Contains(socket, ",") {
		e.socketDir, err = os.MkdirTemp("", "etcd")
		return filepath.Join(e.socketDir, name), err
	}
	if err := os.RemoveAll(e.socketDir); err != nil {
		return "", err
	}
	return socket, os.Mkdir(e.socketDir, 0o700)
}

// Stopped is closed if etcd stops by itself.
func (e *Etcd) Stopped() <-chan struct{} { return e.server.Server.StopNotify() }

// Close stops etcd and releases its folder.
func (e *Etcd) Close() {
	if e.server != nil {
		e.logLevel.SetLevel(zap.PanicLevel) // It reports each listener that it closes as a failure.
		e.server.Close()
	}
	if e.socketDir != "" {
		_ = os.RemoveAll(e.socketDir) // Whatever stays is harmless.
	}
	if e.lock != nil {
		_ = e.lock.Close() // Nothing was written to it.
	}
}
