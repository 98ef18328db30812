package etcd

import (
	"context"
	"encoding/binary"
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

	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

// On damaged files, etcd and bbolt panic in goroutines of their own, fault on mapped memory, exit, or wait for ever. No
// caller can recover from that. So a child process tries the files first.
const (
	// trialVariable makes a process that child. Its value is the data directory, and the child's
	// argument the key of the store's identity.
	trialVariable = "ASCENDJOB_ETCD_TRIAL"
	// trialTimeout is less than the time that the liveness probe gives a start.
	trialTimeout = 150 * time.Second
)

// The child is the same binary as its parent, which may be a test. So it is caught before any main function runs.
func init() {
	dir := os.Getenv(trialVariable)
	if dir == "" {
		return
	}
	fail := func(err error) {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	time.AfterFunc(trialTimeout, func() {
		fail(fmt.Errorf("etcd did not start within %v, which a very slow disk can cause too", trialTimeout))
	})
	if err := tryEtcd(dir, os.Args[1]); err != nil {
		fail(err)
	}
	syscall.Exit(0) // Under the race detector, os.Exit would sleep for a second.
}

// runTrial returns an Unusable if etcd cannot run on the files in dir.
func runTrial(ctx context.Context, dir, identityKey string) error {
	if _, err := os.Stat(filepath.Join(dir, etcdFolder)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	child := exec.CommandContext(ctx, self, identityKey)
	child.Env = append(os.Environ(), trialVariable+"="+dir)
	output, err := child.CombinedOutput()
	if ctx.Err() != nil || !errors.As(err, new(*exec.ExitError)) {
		return errors.Join(ctx.Err(), err)
	}
	cause, _, _ := strings.Cut(strings.TrimPrefix(string(output), "panic: "), "\n")
	if cause == "" {
		cause = err.Error()
	}
	return explainTrial(cause)
}

// damaged is an Unusable that only a restore cures.
type damaged struct{ Unusable }

func (d damaged) Unwrap() error { return d.Unusable }

// machineFaults are the failures of a trial that say nothing about the files' contents. They are matched as text,
// because etcd reports most of them in a panic.
var machineFaults = []string{
	syscall.EACCES.Error(), syscall.EPERM.Error(), syscall.EROFS.Error(), syscall.EIO.Error(), syscall.ENOSPC.Error(),
	syscall.EDQUOT.Error(), syscall.ENOMEM.Error(), syscall.EMFILE.Error(), "signal: " + syscall.SIGKILL.String(),
}

func explainTrial(cause string) error {
	if slices.ContainsFunc(machineFaults, func(fault string) bool { return strings.Contains(cause, fault) }) {
		return Unusable(fmt.Sprintf("The store's files cannot be opened: %.400s. Running pods are not affected. "+
			"Remove that cause. The server then starts to serve by itself.", cause))
	}
	return damaged{Unusable(fmt.Sprintf("The store's files are damaged: %.400s. Running pods are not affected. "+
		"Run `%s restore --replace` with the newest backup or snapshot. It sets the damaged files aside.",
		cause, names.Server))}
}

// tryEtcd is the work of the child. It verifies first, because a start cuts the WAL off where it is damaged.
func tryEtcd(dir, identityKey string) error {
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

// verifyDatabase returns the index of the last raft entry that the database has.
func verifyDatabase(path string) (applied uint64, err error) {
	file, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && file.Size() == 0 {
		return 0, nil // etcd rebuilds it if the WAL is complete.
	}
	database, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true})
	if err != nil {
		return 0, err
	}
	err = database.View(func(tx *bolt.Tx) error {
		if tx.Size() > file.Size() {
			return fmt.Errorf("it is cut short, at %d of %d bytes", file.Size(), tx.Size())
		}
		if meta := tx.Bucket(schema.Meta.Name()); meta != nil {
			if index := meta.Get(schema.MetaConsistentIndexKeyName); index != nil {
				applied = binary.BigEndian.Uint64(index)
			}
		}
		return nil
	})
	return applied, errors.Join(err, database.Close())
}

// verifyWAL checks that the WAL goes on from where the database ends. etcd takes zeroes for the end of the WAL, and
// would then skip each new entry as one that it has applied.
func verifyWAL(dir string, applied uint64) error {
	if !wal.Exist(dir) {
		if applied > 0 {
			return errors.New("it is missing")
		}
		return nil
	}
	snapshots, err := wal.ValidSnapshotEntries(zap.NewNop(), dir)
	if err != nil {
		return err
	} else if len(snapshots) == 0 {
		return errors.New("its beginning cannot be read")
	}
	start := snapshots[len(snapshots)-1]
	log, err := wal.OpenForRead(zap.NewNop(), dir, start)
	if err != nil {
		return err
	}
	_, _, entries, err := log.ReadAll()
	if err != nil {
		return err
	}
	first, last := start.GetIndex(), start.GetIndex()+uint64(len(entries))
	if applied < first || applied > last {
		return fmt.Errorf("it goes from entry %d to %d, but the database is at entry %d", first, last, applied)
	}
	return nil
}
