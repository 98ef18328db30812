// Package inventorytest builds clusters for the unit tests of the views. It is not for use outside this module.
package inventorytest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
)

// Now is the time at which every test cluster is read.
var Now = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

// Cluster builds a cluster in which all parts were read. A node without a report gets a healthy one.
func Cluster(objects ...runtime.Object) *inventory.Cluster { return ClusterWithGaps(nil, objects...) }

// ClusterWithGaps is like Cluster, but the caller was forbidden to read some parts.
func ClusterWithGaps(forbidden []inventory.Part, objects ...runtime.Object) *inventory.Cluster {
	builder := inventory.NewBuilder(inventory.AllParts...)
	for _, part := range forbidden {
		builder.AddGap(inventory.Gap{Part: part, Error: "forbidden"})
	}
	for _, object := range objects {
		if node, ok := object.(*corev1.Node); ok && !slices.Contains(forbidden, inventory.Health) {
			builder.Add(Report(node.Name)) // A report among the objects replaces this one.
		}
	}
	for _, object := range objects {
		builder.Add(object.DeepCopyObject())
	}
	return builder.Build(Now, inventory.Scope{})
}

// NPUs is a number of Ascend910 chips.
func NPUs(count int) corev1.ResourceList {
	return corev1.ResourceList{ascend.Resource910: *resource.NewQuantity(int64(count), resource.DecimalSI)}
}

// Node returns a ready node with Ascend910 chips.
func Node(name string, npus int) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: map[string]string{corev1.LabelHostname: name}, Annotations: map[string]string{},
		},
		Status: corev1.NodeStatus{
			Capacity: NPUs(npus), Allocatable: NPUs(npus),
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

// ChipNames writes chips as the device plugin does.
func ChipNames(chips ...int) string {
	names := make([]string, len(chips))
	for i, chip := range chips {
		names[i] = fmt.Sprint("Ascend910-", chip)
	}
	return strings.Join(names, ",")
}

// Report returns the device plugin's report on a node. It has no list of free chips.
func Report(node string, dead ...int) *corev1.ConfigMap {
	return ReportWith(node, map[string]string{string(ascend.Resource910) + "-Unhealthy": ChipNames(dead...)})
}

// ReportWith returns a report with the given DeviceList.
func ReportWith(node string, lists map[string]string) *corev1.ConfigMap {
	text, err := json.Marshal(map[string]any{"DeviceInfo": map[string]any{"DeviceList": lists}, "SuperPodID": -1})
	utilruntime.Must(err)
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: ascend.DeviceHealthNamespace, Name: ascend.DeviceHealthPrefix + node},
		Data:       map[string]string{ascend.DeviceReportKey: string(text)},
	}
}

func podSpec(npus int) corev1.PodSpec {
	return corev1.PodSpec{Containers: []corev1.Container{{
		Name: ascend.ContainerName, Resources: corev1.ResourceRequirements{Requests: NPUs(npus), Limits: NPUs(npus)},
	}}}
}

// Job returns a PyTorch job in a state, with one Master and pods-1 Workers. It was created an hour before Now.
func Job(namespace, name string, state v1.JobConditionType, pods, npusPerPod int) *v1.AscendJob {
	role := func(replicas int) v1.ReplicaSpec {
		return v1.ReplicaSpec{
			Replicas: ptr.To(int32(replicas)), Template: corev1.PodTemplateSpec{Spec: podSpec(npusPerPod)},
		}
	}
	job := &v1.AscendJob{ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: name, UID: types.UID("uid-" + namespace + "-" + name),
		Labels:            map[string]string{ascend.LabelFramework: "pytorch"},
		CreationTimestamp: metav1.NewTime(Now.Add(-time.Hour)),
	}}
	job.Spec.ReplicaSpecs = map[v1.ReplicaType]v1.ReplicaSpec{v1.ReplicaTypeMaster: role(1)}
	if pods > 1 {
		job.Spec.ReplicaSpecs[v1.ReplicaTypeWorker] = role(pods - 1)
	}
	job.Status.State = state
	job.Status.Conditions = []v1.JobCondition{{Type: state, Status: corev1.ConditionTrue}}
	return job
}

// BarePod returns a running pod without a controller that holds some chips.
func BarePod(namespace, name, node string, chips ...int) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name,
			Annotations: map[string]string{ascend.AnnotationRealDevices: ChipNames(chips...)},
		},
		Spec:   podSpec(len(chips)),
		Status: corev1.PodStatus{Phase: corev1.PodRunning},
	}
	pod.Spec.NodeName = node
	return pod
}

// Pod returns a running pod of a job. replica is a name such as "worker-0".
func Pod(job *v1.AscendJob, replica, node string, chips ...int) *corev1.Pod {
	pod := BarePod(job.Namespace, job.Name+"-"+replica, node, chips...)
	pod.OwnerReferences = []metav1.OwnerReference{
		*metav1.NewControllerRef(job, v1.SchemeGroupVersion.WithKind(inventory.KindJob)),
	}
	return pod
}

// Crash adds an attempt to a job, which ended some time before Now when a replica exited. It returns the job.
func Crash(job *v1.AscendJob, replica, node string, exitCode int32, ago time.Duration) *v1.AscendJob {
	job.Status.Attempts = append(job.Status.Attempts, v1.Attempt{
		Number: int32(len(job.Status.Attempts)), EndTime: metav1.NewTime(Now.Add(-ago)), Action: v1.ActionRestart,
		Cause: v1.Cause{
			Type: v1.CausePodFailed, Pod: job.Name + "-" + replica, Node: node,
			Container: ascend.ContainerName, ExitCode: exitCode, Reason: "Error",
		},
	})
	return job
}
