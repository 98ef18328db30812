// Package events records Kubernetes events, with a separate buffer for each namespace. It is not for use outside this
// module.
package events

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/tools/reference"
	"k8s.io/utils/lru"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// maxBroadcasters bounds memory: each takes about 80 KiB.
const maxBroadcasters = 256

// Recorder is the part of record.EventRecorder that the server uses.
type Recorder interface {
	Event(object runtime.Object, eventType, reason, message string)
}

// Events is a Recorder with a broadcaster for each namespace. A broadcaster sends one event at a time, and drops events
// when its buffer is full. With only one, a hanging webhook or a busy namespace would cost every tenant its events.
type Events struct {
	client coreclient.EventsGetter
	scheme *runtime.Scheme

	mu           sync.Mutex
	broadcasters *lru.Cache
}

// New returns Events for objects of the scheme, and for references to any others.
func New(client coreclient.EventsGetter, scheme *runtime.Scheme) *Events {
	stop := func(_ lru.Key, broadcaster any) { broadcaster.(record.EventBroadcaster).Shutdown() }
	return &Events{client: client, scheme: scheme, broadcasters: lru.NewWithEvictionFunc(maxBroadcasters, stop)}
}

// Event records an event in the background.
func (e *Events) Event(object runtime.Object, eventType, reason, message string) {
	subject, err := reference.GetReference(e.scheme, object)
	if err != nil {
		utilruntime.HandleErrorWithContext(context.Background(), err, "An event cannot be recorded", "reason", reason)
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	source := corev1.EventSource{Component: ascend.OperatorName}
	recorder := e.broadcasterOf(subject.Namespace).NewRecorder(e.scheme, source)
	recorder.Event(subject, eventType, reason, message)
}

func (e *Events) broadcasterOf(namespace string) record.EventBroadcaster {
	if known, ok := e.broadcasters.Get(namespace); ok {
		return known.(record.EventBroadcaster)
	}
	broadcaster := record.NewBroadcaster()
	broadcaster.StartRecordingToSink(&coreclient.EventSinkImpl{Interface: e.client.Events(namespace)})
	e.broadcasters.Add(namespace, broadcaster)
	return broadcaster
}

// Shutdown drops the events that have not been sent.
func (e *Events) Shutdown() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.broadcasters.Clear()
}
