package storage

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/klog/v2"
)

// minWastedBytes is the least that is worth stopping etcd for, however briefly.
const minWastedBytes = 16 << 20

// Usage is the size of etcd's database, in bytes.
type Usage struct {
	Size, InUse, Quota int64
}

// Usage asks the first member that answers.
func (s *Store) Usage(ctx context.Context) (Usage, error) {
	var errs []error
	for _, member := range s.Endpoints() {
		bounded, cancel := context.WithTimeout(ctx, keepAliveTimeout)
		status, err := s.client.Status(bounded, member)
		cancel()
		if err == nil {
			return Usage{Size: status.DbSize, InUse: status.DbSizeInUse, Quota: status.DbSizeQuota}, nil
		}
		errs = append(errs, err)
	}
	return Usage{}, errors.Join(errs...)
}

// Defragment gives back the space that compaction has freed in an embedded etcd, once that is most
// of it. An external etcd is its administrator's to look after.
func (s *Store) Defragment(ctx context.Context) error {
	if s.Embedded == nil {
		return nil
	}
	alarms, err := s.client.AlarmList(ctx)
	if err != nil {
		return err
	}
	full := len(alarms.Alarms) > 0
	if full {
		// The API server's compaction begins with a write, which a full etcd refuses.
		if _, err := s.client.Compact(ctx, alarms.Header.Revision, clientv3.WithCompactPhysical()); err != nil && !errors.Is(err, rpctypes.ErrCompacted) {
			return err
		}
	}
	usage, err := s.Usage(ctx)
	if wasted := usage.Size - usage.InUse; err != nil || !full && wasted < max(minWastedBytes, usage.InUse) {
		return err
	}
	if _, err := s.client.Defragment(ctx, s.Embedded.Endpoint); err != nil {
		return err
	}
	klog.InfoS("Defragmented the store", "bytesBefore", usage.Size, "bytesInUse", usage.InUse)
	// An etcd that has once been full takes no writes until it is told that there is room.
	_, err = s.client.AlarmDisarm(ctx, &clientv3.AlarmMember{})
	return err
}

const snapshotPrefix, snapshotSuffix = "ascendjobs-", ".jsonl.gz"

// Snapshots keeps the latest few backups of a store in a folder.
type Snapshots struct {
	Store *Store
	Dir   string
	Kept  int

	// taken is the state of the store in the last one.
	taken snapshotState
}

type snapshotState struct {
	identity         Identity
	jobs, lastChange int64
}

// Take adds a snapshot, unless the store is as it was in the last, and removes the oldest.
func (s *Snapshots) Take(ctx context.Context) error {
	state, err := s.state(ctx)
	if err != nil || state == s.taken {
		return err
	}
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	name := snapshotPrefix + time.Now().UTC().Format("20060102T150405.000Z") + snapshotSuffix
	err = WriteFile(filepath.Join(s.Dir, name), func(out io.Writer) error {
		_, err := s.Store.Dump(ctx, out)
		return err
	})
	if err != nil {
		return err
	}
	s.taken = state
	files, err := s.files()
	for _, old := range files[:max(len(files)-s.Kept, 0)] {
		err = errors.Join(err, os.Remove(filepath.Join(s.Dir, old.Name())))
	}
	return err
}

// Newest is when the last snapshot was written, or the zero time.
func (s *Snapshots) Newest() time.Time {
	if files, _ := s.files(); len(files) > 0 {
		if info, err := files[len(files)-1].Info(); err == nil {
			return info.ModTime()
		}
	}
	return time.Time{}
}

// Names lists the snapshots, oldest first.
func (s *Snapshots) Names() (names []string) {
	files, _ := s.files()
	for _, file := range files {
		names = append(names, file.Name())
	}
	return names
}

// files returns the snapshots, oldest first.
func (s *Snapshots) files() ([]os.DirEntry, error) {
	files, err := os.ReadDir(s.Dir)
	return slices.DeleteFunc(files, func(file os.DirEntry) bool {
		return !strings.HasPrefix(file.Name(), snapshotPrefix) || !strings.HasSuffix(file.Name(), snapshotSuffix)
	}), err
}

func (s *Snapshots) state(ctx context.Context) (state snapshotState, err error) {
	if state.identity, err = s.Store.Identity(ctx); err != nil {
		return state, err
	}
	keys, err := s.Store.client.Get(ctx, s.Store.jobsPrefix(), clientv3.WithPrefix(), clientv3.WithKeysOnly())
	if err != nil {
		return state, err
	}
	for _, entry := range keys.Kvs {
		state.jobs, state.lastChange = state.jobs+1, max(state.lastChange, entry.ModRevision)
	}
	return state, nil
}
