package etcd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

// On damaged files, etcd and bbolt panic in goroutines of their own, fault on mapped memory, exit, or hang. No
// caller can recover from that. So a child process checks the files first, in a preflight check.
const (
	// preflightVariable marks a process as that child. Its value is the data directory. The child's argument is
	// the key of the store's identity.
	preflightVariable = "ASCENDJOB_ETCD_TRIAL"
	// preflightTimeout is less than the time that the liveness probe gives a start.
	preflightTimeout = 150 * time.Second
)

// The child is the same binary as its parent, which may be a test. So it is caught before any main function runs.
func init() {
	dir := os.Getenv(preflightVariable)
	if dir == "" {
		return
	}
	fail := func(err error) {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	time.AfterFunc(preflightTimeout, func() {
		fail(fmt.Errorf("etcd did not start within %v, which a very slow disk can cause too", preflightTimeout))
	})
	if err := checkFiles(dir, os.Args[1]); err != nil {
		fail(err)
	}
	syscall.Exit(0) // Under the race detector, os.Exit would sleep for a second.
}

// runPreflight returns an UnusableError if etcd cannot run on the files in dir.
func runPreflight(ctx context.Context, dir, identityKey string) error {
	if _, err := os.Stat(filepath.Join(dir, etcdSubdir)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	child := exec.CommandContext(ctx, self, identityKey)
	child.Env = append(os.Environ(), preflightVariable+"="+dir)
	output, err := child.CombinedOutput()
	if ctx.Err() != nil || !errors.As(err, new(*exec.ExitError)) {
		return errors.Join(ctx.Err(), err)
	}
	cause, _, _ := strings.Cut(strings.TrimPrefix(string(output), "panic: "), "\n")
	if cause == "" {
		cause = err.Error()
	}
	return classifyPreflightFailure(cause)
}

// damagedError is an UnusableError that only a restore can repair.
type damagedError struct{ store.UnusableError }

func (d damagedError) Unwrap() error { return d.UnusableError }

// machineFaults are the failures of a preflight check that say nothing about the files' contents. They are matched as
// text, because etcd reports most of them in a panic.
var machineFaults = []string{
	syscall.EACCES.Error(), syscall.EPERM.Error(), syscall.EROFS.Error(), syscall.EIO.Error(),
	syscall.ENOSPC.Error(), syscall.EDQUOT.Error(), syscall.ENOMEM.Error(), syscall.EMFILE.Error(),
	"signal: " + syscall.SIGKILL.String(),
}

func classifyPreflightFailure(cause string) error {
	if slices.ContainsFunc(machineFaults, func(fault string) bool { return strings.Contains(cause, fault) }) {
		return store.UnusableError(fmt.Sprintf("The store's files cannot be opened: %.400s. "+
			"Running pods are not affected. Remove that cause. The server then starts to serve by itself.", cause))
	}
	return damagedError{store.UnusableError(fmt.Sprintf("The store's files are damaged: %.400s. "+
		"Running pods are not affected. Run `%s restore --replace` with the newest backup or snapshot. "+
		"It sets the damaged files aside.", cause, names.Server))}
}

// checkFiles runs in the child. It verifies before it starts etcd, which truncates the WAL where it is damaged.
func checkFiles(dir, identityKey string) error {
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{MessageKey: "message", ConsoleSeparator: " "})
	config := newEtcdConfig(dir, zap.New(zapcore.NewCore(encoder, os.Stderr, zap.DPanicLevel)))
	applied, err := verifyDatabase(datadir.ToBackendFileName(config.Dir))
	if err != nil {
		return fmt.Errorf("the database: %w", err)
	}
	if err := verifyWAL(datadir.ToWALDir(config.Dir), applied); err != nil {
		return fmt.Errorf("the WAL: %w", err)
	}
	withShortLog(config)
	config.QuotaBackendBytes = noQuota
	config.TickMs = 1
	config.ElectionMs = 10
	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	defer etcd.Close()
	<-etcd.Server.ReadyNotify()
	// Values have no checksums. A damaged job is served as unreadable, but no server starts without the identity.
	identity, err := etcd.Server.Range(context.Background(), &etcdserverpb.RangeRequest{Key: []byte(identityKey)})
	if err == nil && len(identity.Kvs) > 0 && !json.Valid(identity.Kvs[0].Value) {
		return errors.New("the store's identity cannot be read")
	}
	return err
}
