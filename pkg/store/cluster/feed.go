package cluster

import (
	"context"
	"errors"
	"fmt"
	goruntime "runtime"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/client-go/util/workqueue"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/space"
)

// errNewEpoch makes the cacher list again. It then ends all watches, and refuses to resume them from earlier versions.
var errNewEpoch = apierrors.NewResourceExpired("the store has a new epoch")

// feed is the storage as the library's cacher sees it. The cacher lists all jobs, and then watches them all. The feed
// also shows each envelope to the monitor, the ledger and the sweeper, so a replica needs only this one watch.
type feed struct {
	storage.Interface
	keys      *keyValues
	monitor   *monitor
	ledger    *space.Ledger
	envelopes client
	barrier   *sharedCall[int64]
	sweeper   *sweeper

	transformer value.Transformer
	codec       runtime.Codec
	newJob      func() runtime.Object

	// epoch is the anchor's at the last list. The cacher never lists while it watches.
	epoch string
}

func (f *feed) GetList(ctx context.Context, _ string, _ storage.ListOptions, into runtime.Object) error {
	all, err := f.keys.listAt(ctx, 0)
	if err != nil {
		return err
	}
	envelopes := all.jobs()
	jobs := make([]runtime.Object, len(envelopes))
	sizes := make([]int64, len(envelopes))
	errs := make([]error, len(envelopes))
	workqueue.ParallelizeUntil(ctx, goruntime.GOMAXPROCS(0), len(envelopes), func(i int) {
		jobs[i], sizes[i], errs[i] = f.decode(ctx, envelopes[i])
	})
	if err := errors.Join(append(errs, ctx.Err())...); err != nil {
		return err
	}

	sizeByKey := make(map[string]int64, len(envelopes))
	for i, job := range envelopes {
		sizeByKey[job.key()] = sizes[i]
	}
	f.ledger.Replace(sizeByKey, all.revision())
	for i := range all.Items {
		f.sweeper.observe(watch.Added, &all.Items[i])
	}
	f.epoch = all.anchor().Epoch
	f.monitor.advance(all.revision())
	if err := meta.SetList(into, jobs); err != nil {
		return err
	}
	return f.Versioner().UpdateList(into, uint64(all.revision()), "", nil)
}

func (f *feed) decode(ctx context.Context, from *envelope) (job runtime.Object, size int64, err error) {
	content := from.content()
	record, _, err := f.transformer.TransformFromStorage(ctx, content, value.DefaultContext(f.keys.prefix+from.key()))
	if err == nil {
		job, err = runtime.Decode(f.codec, record)
	}
	if err != nil {
		return nil, 0, fmt.Errorf("decoding the envelope %s: %w", from.Name, err)
	}
	return job, int64(len(content)), f.Versioner().UpdateObject(job, uint64(from.revision()))
}

// Watch returns kube-apiserver's errors unchanged. Only the cacher sees them, and it retries some.
func (f *feed) Watch(ctx context.Context, _ string, options storage.ListOptions) (watch.Interface, error) {
	// After a restore of the cluster's etcd, kube-apiserver would accept the watch, and stay silent.
	if _, err := f.currentRevision(ctx); err != nil {
		return nil, err
	}
	from := metav1.ListOptions{ResourceVersion: options.ResourceVersion, AllowWatchBookmarks: true}
	envelopes, err := f.envelopes.typed.Watch(ctx, from)
	if err != nil {
		return nil, err
	}
	events := make(chan watch.Event)
	jobs := watch.NewProxyWatcher(events)
	go func() {
		<-jobs.StopChan()
		envelopes.Stop()
	}()
	go func() {
		defer close(events)
		for event := range envelopes.ResultChan() {
			event = f.translate(ctx, event)
			select {
			case events <- event:
			case <-jobs.StopChan():
				return
			}
			if event.Type == watch.Error {
				return
			}
		}
	}()
	return jobs, nil
}

// currentRevision returns the cluster's revision without a write, and checks the anchor.
func (f *feed) currentRevision(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout) // The cacher's context never ends.
	defer cancel()
	before := f.monitor.watchedRevision()
	list, err := f.envelopes.listAnchor(ctx)
	if err != nil {
		return 0, err
	}
	return list.revision(), f.monitor.checkList(list, before)
}

// translate turns an envelope's event into a job's. Any other change becomes a bookmark.
func (f *feed) translate(ctx context.Context, event watch.Event) watch.Event {
	changed, ok := event.Object.(*envelope)
	if !ok {
		return event // It is an error.
	}
	f.sweeper.observe(event.Type, changed)
	var err error
	switch {
	case changed.Name == names.Anchor:
		event, err = f.anchorEvent(event.Type, changed)
	case changed.key() == "" || changed.isTombstone() && event.Type != watch.Modified:
		event, err = f.bookmark(changed)
	default:
		event, err = f.jobEvent(ctx, event.Type, changed)
	}
	if err != nil {
		var status *apierrors.StatusError
		if !errors.As(err, &status) {
			status = apierrors.NewServiceUnavailable(err.Error())
		}
		return watch.Event{Type: watch.Error, Object: &status.ErrStatus}
	}
	f.monitor.advance(changed.revision())
	return event
}

func (f *feed) anchorEvent(change watch.EventType, anchor *envelope) (watch.Event, error) {
	if change == watch.Deleted {
		return watch.Event{}, f.monitor.check(nil)
	}
	if err := f.monitor.check(anchor); err != nil {
		return watch.Event{}, err
	}
	if anchor.Epoch != f.epoch {
		return watch.Event{}, errNewEpoch
	}
	return f.bookmark(anchor)
}

func (f *feed) bookmark(at *envelope) (watch.Event, error) {
	empty := f.newJob()
	return watch.Event{Type: watch.Bookmark, Object: empty}, f.Versioner().UpdateObject(empty, uint64(at.revision()))
}

func (f *feed) jobEvent(ctx context.Context, change watch.EventType, from *envelope) (watch.Event, error) {
	job, size, err := f.decode(ctx, from)
	if err != nil {
		return watch.Event{}, err
	}
	if change == watch.Deleted || from.isTombstone() {
		f.ledger.Remove(from.key(), from.revision())
		return watch.Event{Type: watch.Deleted, Object: job}, nil
	}
	f.ledger.Put(from.key(), size, from.revision())
	return watch.Event{Type: change, Object: job}, nil
}

// GetCurrentResourceVersion returns a version that the watch is sure to deliver.
func (f *feed) GetCurrentResourceVersion(ctx context.Context) (uint64, error) {
	before := f.monitor.watchedRevision()
	revision, err := f.barrier.do(ctx)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%w: %v", errBarrier, err) //nolint:errorlint // Its status must not reach a client.
	case revision < before:
		return 0, f.monitor.stop(errRewound)
	}
	return uint64(revision), nil
}

func (f *feed) RequestWatchProgress(ctx context.Context) error {
	_, err := f.GetCurrentResourceVersion(ctx)
	return err
}

// EnableResourceSizeEstimation does nothing, because the estimate would write a barrier every minute.
func (*feed) EnableResourceSizeEstimation(storage.KeysFunc) error { return nil }
