package ascendjob

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// Verify returns nil if the store is the right one. The garbage collector deletes the pods of a job
// that a get, a list or an event shows to be absent, so each is verified after it has been read.
type Verify func(context.Context) error

func (verify Verify) answer(ctx context.Context, object runtime.Object, err error) (runtime.Object, error) {
	if doubt := verify(ctx); doubt != nil {
		return nil, apierrors.NewServiceUnavailable(doubt.Error())
	}
	return object, err
}

func (r *REST) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	job, err := r.Store.Get(ctx, name, options)
	return r.verify.answer(ctx, job, err)
}

func (r *REST) List(ctx context.Context, options *metainternalversion.ListOptions) (runtime.Object, error) {
	jobs, err := r.Store.List(ctx, options)
	return r.verify.answer(ctx, jobs, err)
}

// events ends a watch in place of any event that cannot be verified and tells of an absence: a
// deletion, or the bookmark that closes a streamed list. The client then tries again.
func (verify Verify) events(ctx context.Context, source watch.Interface) watch.Interface {
	return relay(source, func(event watch.Event) (watch.Event, bool) {
		return event, event.Type != watch.Deleted && event.Type != watch.Bookmark || verify(ctx) == nil
	})
}

// relay passes on what step makes of each event, until step says false.
func relay(source watch.Interface, step func(watch.Event) (watch.Event, bool)) watch.Interface {
	events := make(chan watch.Event)
	relayed := watch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		defer source.Stop()
		for {
			select {
			case <-relayed.StopChan():
				return
			case event, ok := <-source.ResultChan():
				if ok {
					event, ok = step(event)
				}
				if !ok {
					return
				}
				select {
				case events <- event:
				case <-relayed.StopChan():
				}
			}
		}
	}()
	return relayed
}
