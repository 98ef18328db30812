package simulator

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	prioritylisters "k8s.io/client-go/listers/scheduling/v1"
	"k8s.io/client-go/tools/cache"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"
	schedulinglisters "volcano.sh/apis/pkg/client/listers/scheduling/v1beta1"
)

func TestGroupsAreTriedByPriorityAndThenByAge(t *testing.T) {
	cacheOf := func(objects ...any) cache.Indexer {
		indexer := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
		require.NoError(t, indexer.Replace(objects, ""))
		return indexer
	}
	s := &scheduler{
		queues: schedulinglisters.NewQueueLister(cacheOf(
			&scheduling.Queue{ObjectMeta: metav1.ObjectMeta{Name: "first"}, Spec: scheduling.QueueSpec{Priority: 1}},
		)),
		priorityClasses: prioritylisters.NewPriorityClassLister(cacheOf(
			&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "low"}, Value: 1},
			&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "usual"}, Value: 2, GlobalDefault: true},
			&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 3},
		)),
	}
	var groups []*scheduling.PodGroup
	add := func(name, queue, class string) {
		groups = append(groups, &scheduling.PodGroup{
			ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.Unix(int64(len(groups)), 0)},
			Spec:       scheduling.PodGroupSpec{Queue: queue, PriorityClassName: class},
		})
	}
	add("low", "default", "low")
	add("older", "default", "no-such-class")
	add("newer", "default", "")
	add("high", "default", "high")
	add("in-first-queue", "first", "low")

	s.sortGroups(groups)
	var names []string
	for _, group := range groups {
		names = append(names, group.Name)
	}
	assert.Equal(t, []string{"in-first-queue", "high", "older", "newer", "low"}, names)
}
