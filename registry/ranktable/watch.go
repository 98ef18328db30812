package ranktable

import (
	"context"
	"fmt"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	tablecache "github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/cache"
)

// bookmarkInterval is how often a watcher gets a bookmark, so that its version advances even if few tables match.
const bookmarkInterval = time.Minute

// matcher returns a function that matches a table against a request's namespace and selectors. Nil never matches.
func matcher(ctx context.Context, options *metainternalversion.ListOptions) func(*v1.RankTable) bool {
	namespace := request.NamespaceValue(ctx)
	options = ptr.To(ptr.Deref(options, metainternalversion.ListOptions{}))
	return func(table *v1.RankTable) bool {
		if table == nil || namespace != "" && namespace != table.Namespace {
			return false
		}
		fields := generic.ObjectMetaFieldsSet(&table.ObjectMeta, true)
		fields["status.state"] = string(table.Status.State)
		return (options.LabelSelector == nil || options.LabelSelector.Matches(labels.Set(table.Labels))) &&
			(options.FieldSelector == nil || options.FieldSelector.Matches(fields))
	}
}

// Watch sends the changes in the cache's journal. A slow watcher does not block the others. When the journal no longer
// has its version, it gets an "expired" error and must list again.
func (r *REST) Watch(ctx context.Context, options *metainternalversion.ListOptions) (watch.Interface, error) {
	tables, version, err := r.current(ctx)
	if err != nil {
		return nil, err
	}
	fromNow := options.ResourceVersion == "" || options.ResourceVersion == "0"
	sendInitial := ptr.Deref(options.SendInitialEvents, fromNow)
	if !fromNow {
		from, err := strconv.ParseUint(options.ResourceVersion, 10, 64)
		if err != nil {
			return nil, apierrors.NewBadRequest(
				fmt.Sprintf("the resourceVersion %.64q is not a number", options.ResourceVersion))
		}
		// With initial events, the version only says how new they must be.
		if !sendInitial || from > version {
			if _, _, err := r.cache.Since(from); err != nil {
				return nil, apierrors.NewResourceExpired(err.Error())
			}
		}
		if !sendInitial {
			version = from
		}
	}

	events := make(chan watch.Event)
	w := &watcher{
		ProxyWatcher: watch.NewProxyWatcher(events),
		events:       events,
		matches:      matcher(ctx, options),
		version:      version,
	}
	go func() {
		defer close(events)
		if sendInitial {
			w.sendInitial(tables, options.SendInitialEvents != nil && options.AllowWatchBookmarks)
		}
		w.follow(ctx, r.cache, options.AllowWatchBookmarks)
	}()
	return w, nil
}

type watcher struct {
	*watch.ProxyWatcher
	events  chan<- watch.Event
	matches func(*v1.RankTable) bool
	// version is the version of the last change that the watcher has processed.
	version uint64
}

func (w *watcher) send(event watch.Event) {
	select {
	case w.events <- event:
	case <-w.StopChan():
	}
}

func (w *watcher) sendInitial(tables []*v1.RankTable, markEnd bool) {
	for _, table := range tables {
		if w.matches(table) {
			w.send(watch.Event{Type: watch.Added, Object: toInternal(table)})
		}
	}
	if markEnd {
		w.sendBookmark(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
	}
}

func (w *watcher) sendBookmark(annotations map[string]string) {
	meta := metav1.ObjectMeta{ResourceVersion: strconv.FormatUint(w.version, 10), Annotations: annotations}
	w.send(watch.Event{Type: watch.Bookmark, Object: &mindxdl.RankTable{ObjectMeta: meta}})
}

func (w *watcher) follow(ctx context.Context, cache *tablecache.Cache, bookmarks bool) {
	ticker := time.NewTicker(bookmarkInterval)
	defer ticker.Stop()
	for {
		changes, more, err := cache.Since(w.version)
		if err != nil {
			w.send(watch.Event{Type: watch.Error, Object: &apierrors.NewResourceExpired(err.Error()).ErrStatus})
			return
		}
		for _, change := range changes {
			w.sendChange(change)
		}
		select {
		case <-more:
		case <-ticker.C:
			if bookmarks {
				w.sendBookmark(nil)
			}
		case <-w.StopChan():
			return
		case <-ctx.Done():
			return
		}
	}
}

func (w *watcher) sendChange(change tablecache.Change) {
	w.version = change.Version
	switch before, after := w.matches(change.Before), w.matches(change.After); {
	case before && after:
		w.send(watch.Event{Type: watch.Modified, Object: toInternal(change.After)})
	case after:
		w.send(watch.Event{Type: watch.Added, Object: toInternal(change.After)})
	case before:
		last := toInternal(change.Before)
		last.ResourceVersion = strconv.FormatUint(change.Version, 10)
		w.send(watch.Event{Type: watch.Deleted, Object: last})
	}
}
