package ascendjob

import (
	"reflect"
	"weak"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/lru"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl"
)

const (
	// minSharedBytes is the size from which a job is worth comparing with its last version.
	minSharedBytes = 16 << 10
	maxSharedJobs  = 4096
)

// sharingCodec lets the versions of a large job share the parts that have not changed. The watch cache keeps at least
// the last hundred versions, and each would otherwise have its own copy of the templates.
type sharingCodec struct {
	runtime.Codec
	// latest maps a job's UID to a weak pointer to its last version.
	latest *lru.Cache
}

func newSharingCodec(codec runtime.Codec) runtime.Codec {
	return sharingCodec{codec, lru.New(maxSharedJobs)}
}

// Decode shares memory only between the events of a watch, which are read-only. All other reads pass an object to fill.
func (c sharingCodec) Decode(data []byte, defaults *schema.GroupVersionKind,
	into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	object, kind, err := c.Codec.Decode(data, defaults, into)
	job, ok := object.(*mindxdl.AscendJob)
	if err != nil || !ok || into != nil || len(data) < minSharedBytes {
		return object, kind, err
	}
	if entry, found := c.latest.Get(job.UID); found {
		if last := entry.(weak.Pointer[mindxdl.AscendJob]).Value(); last != nil {
			share(&job.Spec.ReplicaSpecs, last.Spec.ReplicaSpecs)
			share(&job.Annotations, last.Annotations)
			share(&job.ManagedFields, last.ManagedFields)
		}
	}
	c.latest.Add(job.UID, weak.Make(job))
	return job, kind, nil
}

func share[T any](part *T, last T) {
	if reflect.DeepEqual(*part, last) {
		*part = last
	}
}
