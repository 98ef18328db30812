package etcd

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
)

// minWastedBytes is the least that is worth stopping etcd for, however briefly.
const minWastedBytes = 16 << 20

// Usage is the state of etcd's database.
type Usage struct {
	// These are in bytes. etcd before 3.6 does not report its Quota.
	Size, InUse, Quota int64
	Revision           int64
	// NoSpace is etcd's alarm. While it is raised, etcd takes deletions but no other writes.
	NoSpace bool
}

// Usage asks the first member that answers.
func (s *Store) Usage(ctx context.Context) (Usage, error) {
	isNoSpace := func(alarm string) bool { return strings.Contains(alarm, etcdserverpb.AlarmType_NOSPACE.String()) }
	var errs []error
	for _, member := range s.Endpoints() {
		status, err := s.status(ctx, member)
		if err == nil {
			return Usage{
				Size: status.DbSize, InUse: status.DbSizeInUse, Quota: status.DbSizeQuota,
				Revision: status.Header.Revision, NoSpace: slices.ContainsFunc(status.Errors, isNoSpace),
			}, nil
		}
		errs = append(errs, err)
	}
	return Usage{}, errors.Join(errs...)
}

func (s *Store) status(ctx context.Context, member string) (*clientv3.StatusResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, keepAliveTimeout)
	defer cancel()
	return s.client.Status(ctx, member)
}

// Defragment gives back the space that compaction has freed in an embedded etcd, once that is most of the database.
// An external etcd is left to its administrator, until it is full.
func (s *Store) Defragment(ctx context.Context) error {
	if s.Embedded == nil {
		return nil
	}
	s.Embedded.countFreePages(ctx)
	usage, err := s.Usage(ctx)
	if err != nil || usage.Size-usage.InUse < max(minWastedBytes, usage.InUse) {
		return err
	}
	return s.defragment(ctx)
}

// countFreePages brings Usage.InUse up to date. bbolt frees a page only when a commit begins after the page's last
// reader has ended, and counts it only when that commit ends. etcd ends its readers in the background, and an idle etcd
// does not commit.
func (e *Embedded) countFreePages(ctx context.Context) {
	backend := e.server.Server.Backend()
	readersHaveEnded := func(context.Context) (bool, error) {
		backend.ForceCommit()
		return backend.OpenReadTxN() <= 1, nil // Each commit starts a reader of its own.
	}
	// A store that always has readers has commits too, so a timeout is not a failure.
	_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, keepAliveTimeout, true, readersHaveEnded)
	backend.ForceCommit()
	backend.ForceCommit()
}

func (s *Store) defragment(ctx context.Context) error {
	if s.Embedded != nil {
		s.Embedded.countFreePages(ctx)
		// etcd writes a copy of the database beside it.
		if checkFreeSpace(s.Embedded.dir, s.Embedded.server.Server.Backend().SizeInUse()+minFreeToRun) != nil {
			return errors.New("the volume has no room to defragment the store")
		}
	}
	var errs []error
	for _, member := range s.Endpoints() {
		before, err := s.status(ctx, member) // A member that is down would block the next request forever.
		if err == nil {
			klog.FromContext(ctx).Info("Defragmenting the store",
				"member", member, "bytes", before.DbSize, "bytesInUse", before.DbSizeInUse)
			_, err = s.client.Defragment(ctx, member)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// compact drops the history before a revision.
func (s *Store) compact(ctx context.Context, revision int64) error {
	_, err := s.client.Compact(ctx, revision, clientv3.WithCompactPhysical())
	if errors.Is(err, rpctypes.ErrCompacted) {
		return nil
	}
	return err
}

// reclaim frees all the space that can be freed. The API server's own compaction cannot: it begins with a write.
func (s *Store) reclaim(ctx context.Context) error {
	alarms, err := s.client.AlarmList(ctx)
	if err != nil {
		return err
	}
	if err := s.compact(ctx, alarms.Header.Revision); err != nil {
		return err
	}
	errs := []error{s.defragment(ctx)}
	// An etcd that has once been full takes no writes until it is told that there is space. If there is none, the next
	// write raises the alarm again.
	for _, alarm := range alarms.Alarms {
		if alarm.Alarm == etcdserverpb.AlarmType_NOSPACE {
			_, err := s.client.AlarmDisarm(ctx, (*clientv3.AlarmMember)(alarm))
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
