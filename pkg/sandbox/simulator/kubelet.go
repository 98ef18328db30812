package simulator

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

const podSlots = 250

// kubelets simulates the kubelet and device plugin of every simulated node.
type kubelets struct {
	*cluster
	// queue holds pods, and nodes, which have no namespace.
	queue workQueue

	// admitting guards the choice of chips and addresses.
	admitting sync.Mutex
	nextSlot  int
}

func newKubelets(c *cluster) *kubelets {
	k := &kubelets{cluster: c, queue: newWorkQueue()}
	onAnyChange(c.core.Core().V1().Pods().Informer(), k.queue.Add)
	onAnyChange(c.core.Core().V1().Nodes().Informer(), k.queue.Add)
	return k
}

func (k *kubelets) run(ctx context.Context) {
	k.queue.process(ctx, parallelism, func(ctx context.Context, name cache.ObjectName) error {
		if name.Namespace == "" {
			return k.syncNode(ctx, name.Name)
		}
		return k.syncPod(ctx, name)
	})
}

func (k *kubelets) syncNode(ctx context.Context, name string) error {
	for _, pod := range k.podsOn(name) {
		k.queue.Add(cache.MetaObjectToName(pod))
	}
	if node, err := k.nodes.Get(name); err == nil {
		if _, simulated := machineOf(node); simulated {
			return k.reportHealth(ctx, node)
		}
	}
	return nil
}

func (k *kubelets) syncPod(ctx context.Context, name cache.ObjectName) error {
	pod, err := k.pods.Pods(name.Namespace).Get(name.Name)
	if err != nil || pod.Spec.NodeName == "" {
		return nil
	}
	node, err := k.nodes.Get(pod.Spec.NodeName)
	if err != nil {
		return nil
	}
	host, simulated := machineOf(node)
	switch fault, faulty := node.Annotations[AnnotationFault]; {
	case !simulated:
		return nil
	case fault == FaultLost:
		return k.evict(ctx, pod)
	case pod.DeletionTimestamp != nil:
		return k.deletePod(ctx, pod, ptr.To[int64](0))
	case hasEnded(pod):
		return nil
	case faulty:
		return k.setStatus(ctx, pod, shutDown(pod))
	case pod.Status.PodIP == "":
		return k.admit(ctx, pod, host, deadChips(node))
	}
	status, next := advance(pod, time.Now())
	if !next.IsZero() {
		k.queue.AddAfter(name, time.Until(next))
	}
	return k.setStatus(ctx, pod, status)
}

// admit gives a pod its chips, reports them, and starts it.
func (k *kubelets) admit(ctx context.Context, pod *corev1.Pod, host machine, dead []int) error {
	place, ok := k.allocate(pod, host, dead)
	if !ok {
		return k.setStatus(ctx, pod, corev1.PodStatus{
			Phase:   corev1.PodFailed,
			Reason:  "UnexpectedAdmissionError",
			Message: "the node does not have the NPUs that the pod asks for",
		})
	}
	if _, reported := pod.Annotations[ascend.AnnotationRealDevices]; len(place.chips) > 0 && !reported {
		annotations := host.deviceAnnotations(pod, place.chips)
		maps.Copy(annotations, pod.Annotations) // So that a user can try out a report of their own.
		pod = pod.DeepCopy()
		pod.Annotations = annotations
		var err error
		if pod, err = k.kube.CoreV1().Pods(pod.Namespace).Update(ctx, pod, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	return k.setStatus(ctx, pod, started(pod, host.hostIP(), place.podIP))
}

// allocate keeps the chips that the scheduler chose, if it chose any.
func (k *kubelets) allocate(pod *corev1.Pod, host machine, dead []int) (place placement, ok bool) {
	k.admitting.Lock()
	defer k.admitting.Unlock()
	if place = k.assumed.placement(pod); place.podIP != "" {
		return place, true
	}

	takenChips := slices.Clone(dead)
	var takenIPs []string
	for _, neighbour := range k.podsOn(pod.Spec.NodeName) {
		if held := k.assumed.placement(neighbour); neighbour.UID != pod.UID && !hasEnded(neighbour) {
			takenChips = append(takenChips, held.chips...)
			takenIPs = append(takenIPs, held.podIP)
		}
	}
	if len(place.chips) == 0 {
		if place.chips, ok = host.pick(pod, takenChips); !ok {
			// A real device plugin allocates any free chips, regardless of areas.
			anywhere := *host.Model
			anywhere.area = 0
			if place.chips, ok = anywhere.pick(pod, takenChips); !ok {
				return place, false
			}
		}
	}
	place.podIP = host.hostIP()
	for tries := 0; !pod.Spec.HostNetwork && tries < podSlots; tries++ {
		place.podIP = host.podIP(k.nextSlot)
		k.nextSlot = (k.nextSlot + 1) % podSlots
		if !slices.Contains(takenIPs, place.podIP) {
			break
		}
	}
	k.assumed.record(pod, place)
	return place, true
}

// evict does what the cluster does to the pods of an unreachable node. With no kubelet to confirm
// their termination, they stay Terminating.
func (k *kubelets) evict(ctx context.Context, pod *corev1.Pod) error {
	if pod.DeletionTimestamp != nil || hasEnded(pod) {
		return nil
	}
	status := *pod.Status.DeepCopy()
	setCondition(&status, corev1.PodReady, false, "")
	setCondition(&status, corev1.DisruptionTarget, true, "DeletionByTaintManager")
	if err := k.setStatus(ctx, pod, status); err != nil {
		return err
	}
	return k.deletePod(ctx, pod, nil)
}

func (k *kubelets) setStatus(ctx context.Context, pod *corev1.Pod, status corev1.PodStatus) error {
	if equality.Semantic.DeepEqual(pod.Status, status) {
		return nil
	}
	next := *pod
	next.Status = status
	_, err := k.kube.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, &next, metav1.UpdateOptions{})
	return err
}

func (c *cluster) deletePod(ctx context.Context, pod *corev1.Pod, grace *int64) error {
	if pod.DeletionTimestamp != nil && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0 {
		return nil // It waits for no kubelet.
	}
	options := metav1.DeleteOptions{GracePeriodSeconds: grace, Preconditions: &metav1.Preconditions{UID: &pod.UID}}
	return c.kube.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, options)
}
