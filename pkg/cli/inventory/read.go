package inventory

import (
	"cmp"
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inspect"
)

// holdingPods selects the pods that can hold chips. A pod that is terminating still does.
const holdingPods = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"

// Request says what to read.
type Request struct {
	Parts []Part
	Scope Scope
	// OnlyScope reads no job outside the scope. Leave it false if holders or suspects matter.
	OnlyScope bool
}

// Read lists the parts in parallel. If the caller may not list a part in all namespaces, it lists the client's
// namespace. A list that fails becomes a gap. Read fails only if it is interrupted, or if it could read nothing.
func Read(ctx context.Context, c *client.Client, request Request) (*Cluster, error) {
	r := reader{client: c, builder: NewBuilder(request.Parts...), request: request}
	errs := make([]error, len(request.Parts))
	var wg sync.WaitGroup
	for i, part := range request.Parts {
		wg.Go(func() { errs[i] = r.readPart(ctx, part) })
	}
	wg.Wait()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	for _, err := range errs {
		if err == nil {
			return r.builder.Build(time.Now(), request.Scope), nil
		}
	}
	return nil, cmp.Or(errs...)
}

type reader struct {
	client  *client.Client
	builder *Builder
	request Request
}

// readPart returns an error if not even one namespace could be read.
func (r reader) readPart(ctx context.Context, part Part) error {
	namespace := metav1.NamespaceAll
	if part == Jobs && r.request.OnlyScope {
		namespace = r.request.Scope.Namespace
	}
	err := r.list(ctx, part, namespace)
	if err == nil {
		return nil
	}
	gap := Gap{Part: part, Error: err.Error()}
	isNamespaced := part == Pods || part == Jobs || part == PodGroups
	if isNamespaced && namespace == metav1.NamespaceAll && apierrors.IsForbidden(err) &&
		r.list(ctx, part, r.client.Namespace) == nil {
		gap.Namespace = r.client.Namespace
		err = nil
	}
	r.builder.AddGap(gap)
	return err
}

func (r reader) list(ctx context.Context, part Part, namespace string) error {
	c, add := r.client, r.builder.Add
	var options metav1.ListOptions
	switch part {
	case Nodes:
		return inspect.Each(ctx, c.Core.Nodes().List, options, add)
	case Pods:
		options.FieldSelector = holdingPods
		return inspect.Each(ctx, c.Core.Pods(namespace).List, options, add)
	case Health:
		// Many other ConfigMaps have the same label as the reports, so the builder recognizes the reports by name.
		return cmp.Or(
			inspect.Each(ctx, c.Core.ConfigMaps(ascend.DeviceHealthNamespace).List, options, add),
			inspect.Each(ctx, c.Core.ConfigMaps(ascend.NodeHealthNamespace).List, options, add))
	case Jobs:
		if r.request.OnlyScope && r.request.Scope.hasSelector() {
			options.LabelSelector = r.request.Scope.Selector.String()
		}
		return c.ExplainError(inspect.Each(ctx, c.Mindxdl.AscendJobs(namespace).List, options, add))
	case Queues:
		return inspect.Each(ctx, c.Scheduling.Queues().List, options, add)
	case PodGroups:
		return inspect.Each(ctx, c.Scheduling.PodGroups(namespace).List, options, add)
	default:
		return inspect.Each(ctx, c.PriorityClasses.List, options, add)
	}
}
