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

// podChanged files a pod under its controller. Labels alone make no member.
func (c *Cache) podChanged(old, now *corev1.Pod) {
	was, hadOwner := ownerOf(old)
	is, hasOwner := ownerOf(now)

	var previous, member *ranktable.Member
	if hasOwner {
		c.mu.Lock()
		previous = c.members[is][now.UID]
		c.mu.Unlock()
		member = ranktable.NewMember(now, previous)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if hadOwner && was != is {
		c.setMember(was, old.UID, nil)
	}
	if member != previous {
		c.setMember(is, now.UID, member)
	}
}

// setMember takes nil for a pod that its controller has lost.
func (c *Cache) setMember(controller owner, pod types.UID, member *ranktable.Member) {
	if c.members[controller][pod].Reported() {
		c.reported[controller]--
	}
	if member.Reported() {
		c.reported[controller]++
	}
	if c.members[controller] == nil {
		c.members[controller] = map[types.UID]*ranktable.Member{}
	}
	if member != nil {
		c.members[controller][pod], c.owners[pod] = member, controller
	} else {
		delete(c.members[controller], pod)
		delete(c.owners, pod)
	}
	if len(c.members[controller]) == 0 {
		delete(c.members, controller)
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
		if delete(c.replicaSets[deployment], set); len(c.replicaSets[deployment]) == 0 {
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

// membersOf returns a workload's pods. Those of a Deployment are the pods of its newest ReplicaSet
// that has any: two versions of a program cannot train together.
func (c *Cache) membersOf(workload *Workload) []*ranktable.Member {
	if workload.Kind != Deployment {
		return slices.Collect(maps.Values(c.members[workload.owner()]))
	}
	var newest []*ranktable.Member
	var newestSet owner
	sets := c.replicaSets[workload.owner()]
	for set, revision := range sets {
		members := slices.Collect(maps.Values(c.members[set]))
		newer := newest == nil || revision > sets[newestSet] || revision == sets[newestSet] && set.uid > newestSet.uid
		if newer && slices.ContainsFunc(members, (*ranktable.Member).Alive) {
			newest, newestSet = members, set
		}
	}
	return newest
}
