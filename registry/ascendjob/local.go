package ascendjob

import (
	"context"
	"time"

	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// Local lets the controller list and watch all jobs, and write their status, within the process. HTTP, JSON and field
// management would cost several times as much as the write itself. Such a write is validated like any other, but skips
// admission. The objects that Local returns are shared with the watch cache, and must not be changed.
type Local struct {
	Jobs   *REST
	Status *StatusREST
}

// List returns the current state of every job. It ignores selectors and limits.
func (l Local) List(ctx context.Context, _ metav1.ListOptions) (*v1.AscendJobList, error) {
	cacheSynced := func(context.Context) (bool, error) { return l.Jobs.ReadinessCheck() == nil, nil }
	if err := wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, cacheSynced); err != nil {
		return nil, err
	}
	stored, err := l.Jobs.List(ctx, &metainternalversion.ListOptions{})
	if err != nil {
		return nil, err
	}
	list := &v1.AscendJobList{}
	return list, v1.Convert_mindxdl_AscendJobList_To_v1_AscendJobList(stored.(*mindxdl.AscendJobList), list, nil)
}

// Watch watches every job. It ignores selectors and timeouts.
func (l Local) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	events, err := l.Jobs.Watch(ctx, &metainternalversion.ListOptions{
		ResourceVersion:     options.ResourceVersion,
		AllowWatchBookmarks: options.AllowWatchBookmarks,
	})
	if err != nil {
		return nil, err
	}
	return relay(events, func(event watch.Event) (watch.Event, bool) {
		if wrapped, ok := event.Object.(runtime.CacheableObject); ok {
			event.Object = wrapped.GetObject()
		}
		if event.Type != watch.Error {
			event.Object = versioned(event.Object)
		}
		return event, true
	}), nil
}

// UpdateStatus writes a job's status. It returns a conflict if the stored job has another resource version.
func (l Local) UpdateStatus(ctx context.Context, job *v1.AscendJob, status *v1.AscendJobStatus) (*v1.AscendJob, error) {
	setStatus := func(_ context.Context, _, old runtime.Object) (runtime.Object, error) {
		next := *old.(*mindxdl.AscendJob)
		next.ResourceVersion = job.ResourceVersion
		return &next, v1.Convert_v1_AscendJobStatus_To_mindxdl_AscendJobStatus(status, &next.Status, nil)
	}
	change := rest.DefaultUpdatedObjectInfo(nil, setStatus)
	ctx = request.WithNamespace(ctx, job.Namespace)
	stored, _, err := l.Status.Update(ctx, job.Name, change, nil, nil, false, &metav1.UpdateOptions{})
	if err != nil {
		return nil, err
	}
	return versioned(stored), nil
}
