package cache

import (
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
)

// podChanged indexes a pod by its controller. Labels alone do not put a pod in a table.
func (c *Cache) podChanged(old, now *corev1.Pod) {
	oldOwner, hadOwner := ownerOf(old)
	newOwner, hasOwner := ownerOf(now)

	var previous, info *ranktable.PodInfo
	if hasOwner {
		c.mu.Lock()
		previous = c.pods[newOwner][now.UID]
		c.mu.Unlock()
		info = ranktable.NewPodInfo(now, previous)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if hadOwner && oldOwner != newOwner {
		c.setPod(oldOwner, old.UID, nil)
	}
	if info != previous {
		c.setPod(newOwner, now.UID, info)
	}
}

// setPod removes the pod from its controller if info is nil.
func (c *Cache) setPod(controller owner, pod types.UID, info *ranktable.PodInfo) {
	if c.pods[controller][pod].Reported() {
		c.reported[controller]--
	}
	if info.Reported() {
		c.reported[controller]++
	}
	if c.pods[controller] == nil {
		c.pods[controller] = map[types.UID]*ranktable.PodInfo{}
	}
	if info != nil {
		c.pods[controller][pod] = info
		c.owners[pod] = controller
	} else {
		delete(c.pods[controller], pod)
		delete(c.owners, pod)
	}
	if len(c.pods[controller]) == 0 {
		delete(c.pods, controller)
		delete(c.reported, controller)
	}
	c.markStale(controller)
}

func ownerOf[T kube.Object](object T) (controller owner, ok bool) {
	var none T
	if object == none {
		return owner{}, false
	}
	reference := metav1.GetControllerOfNoCopy(object)
	if reference == nil {
		return owner{}, false
	}
	return owner{object.GetNamespace(), reference.UID}, true
}

func (c *Cache) replicaSetChanged(old, now *metav1.PartialObjectMetadata) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if deployment, ok := ownerOf(old); ok {
		set := owner{old.Namespace, old.UID}
		delete(c.deployments, set)
		delete(c.replicaSets[deployment], set)
		if len(c.replicaSets[deployment]) == 0 {
			delete(c.replicaSets, deployment)
		}
		c.markStale(deployment)
	}
	if deployment, ok := ownerOf(now); ok {
		set := owner{now.Namespace, now.UID}
		c.deployments[set] = deployment
		if c.replicaSets[deployment] == nil {
			c.replicaSets[deployment] = map[owner]int64{}
		}
		c.replicaSets[deployment][set], _ = strconv.ParseInt(now.Annotations[informers.AnnotationRevision], 10, 64)
		c.markStale(deployment)
	}
}

// podsOf returns a workload's pods. Those of a Deployment are the pods of its newest ReplicaSet
// that has any: pods of two revisions cannot train together.
func (c *Cache) podsOf(workload *Workload) []*ranktable.PodInfo {
	if workload.Kind != Deployment {
		return slices.Collect(maps.Values(c.pods[workload.owner()]))
	}
	var newest []*ranktable.PodInfo
	var newestSet owner
	sets := c.replicaSets[workload.owner()]
	for set, revision := range sets {
		pods := slices.Collect(maps.Values(c.pods[set]))
		newer := newest == nil || revision > sets[newestSet] || revision == sets[newestSet] && set.uid > newestSet.uid
		if newer && slices.ContainsFunc(pods, (*ranktable.PodInfo).Alive) {
			newest = pods
			newestSet = set
		}
	}
	return newest
}
