package informers

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// Code that reads a field which TrimPod drops gets a zero value, and no error.
func TestNoCodeReadsWhatTrimPodDrops(t *testing.T) {
	reads := findPodReads(t, "../../controller/...", "../../ranktable/...", "../../ascend")
	var found []podPath
	for _, read := range reads {
		found = append(found, read.path)
		// ascend.PodNPUs reads the limits, but TrimPod has already stored its result as a request.
		if read.path.fields == "Spec.Containers.Resources.Limits" && strings.Contains(read.position, "pkg/ascend/") {
			continue
		}
		if !isKept(read.path) {
			t.Errorf("%s: reads %s of a cached pod, but TrimPod drops it", read.position, read.path)
		}
	}
	// These show that the search works. The second is read by a helper that is given only the annotations.
	assert.Contains(t, found, podPath{fields: "Status.PodIP"})
	assert.Contains(t, found, podPath{fields: "Annotations", key: ascend.AnnotationDevicesA5})
}

// isKept reports whether TrimPod keeps a part of a pod in which everything is set.
func isKept(path podPath) bool {
	pod := &corev1.Pod{}
	fill(reflect.ValueOf(pod).Elem())
	pod.Labels = map[string]string{path.key: "x", ascend.LabelJobName: "x"}
	pod.Annotations = map[string]string{path.key: "x", ascend.AnnotationRankIndex: "x"}
	// TrimPod keeps containers, their statuses and conditions only in certain states.
	pod.Spec.Containers[0].Resources.Requests[ascend.Resource910] = resource.MustParse("1")
	pod.Status.InitContainerStatuses[0].State.Running = nil
	pod.Status.ContainerStatuses[0].Name = ascend.ContainerName
	pod.Status.Conditions[0].Status = corev1.ConditionTrue

	value := reflect.ValueOf(TrimPod(pod))
	for field := range strings.SplitSeq(path.fields, ".") {
		if value.Kind() == reflect.Slice {
			value = value.Index(0)
		}
		value = reflect.Indirect(value).FieldByName(field)
		if value.IsZero() {
			return false
		}
	}
	return path.key == "" || value.MapIndex(reflect.ValueOf(path.key)).IsValid()
}

// fill sets a value, and every exported field in it, to something other than zero.
func fill(value reflect.Value) {
	switch kind := value.Kind(); {
	case !value.CanSet():
	case value.Type() == reflect.TypeFor[time.Time]():
		value.Set(reflect.ValueOf(time.Now()))
	case kind == reflect.Struct:
		for i := range value.NumField() {
			fill(value.Field(i))
		}
	case kind == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem())
	case kind == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0))
	case kind == reflect.Map:
		value.Set(reflect.MakeMap(value.Type()))
	case kind == reflect.String:
		value.SetString("x")
	case kind == reflect.Bool:
		value.SetBool(true)
	case value.CanInt():
		value.SetInt(1)
	}
}
