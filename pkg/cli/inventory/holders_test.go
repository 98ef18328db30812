package inventory_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	it "github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory/inventorytest"
)

func TestHolders(t *testing.T) {
	owned := func(apiVersion, kind, name string, chip int) *corev1.Pod {
		pod := it.BarePod("ns", name+"-0", "n", chip)
		pod.Labels = texts{"pod-template-hash": "abc"}
		pod.OwnerReferences = []metav1.OwnerReference{
			{APIVersion: apiVersion, Kind: kind, Name: name, Controller: new(true)},
		}
		return pod
	}
	failed := it.Job("ns", "a", v1.JobFailed, 2, 1)
	hung := it.Job("ns", "b", v1.JobRunning, 1, 1)
	hung.Status.WaitingReason = v1.WaitingHung
	replaced := it.Job("ns", "c", v1.JobRunning, 1, 1)
	leftover := it.Pod(replaced, "master-0", "n", 3)
	leftover.DeletionTimestamp = new(metav1.NewTime(it.Now))
	replaced.UID = "new"

	c := it.Cluster(it.Node("n", 8), failed, hung, replaced, leftover,
		it.Pod(failed, "master-0", "n", 0), it.Pod(failed, "worker-0", "n", 1), it.Pod(hung, "master-0", "n", 2),
		owned("apps/v1", "ReplicaSet", "d-abc", 4), owned("batch.volcano.sh/v1alpha1", "Job", "e", 5),
		it.BarePod("ns", "f", "n", 6), owned("v1", "Node", "n", 7))
	var got []string
	for _, holder := range c.Holders {
		got = append(got, fmt.Sprint(holder.Workload, " ", holder.NPUs, " ", holder.Mark()))
	}
	assert.Equal(t, []string{
		"ns/a 2 failed", "ns/b 1 hung", "ns/c 1 terminating", "Deployment ns/d 1 ", "VolcanoJob ns/e 1 ", "Pod ns/f 1 ",
		"StaticPod ns/n-0 1 ",
	}, got)
	assert.Same(t, c.Holders[0], c.HolderOf(c.Jobs[0]))
	assert.Nil(t, c.HolderOf(c.Jobs[2]), "a new job does not hold the pods of an old one with its name")
}

func TestNamesAreInTheOrderOfTheirNumbers(t *testing.T) {
	want := []string{"a", "node", "node-2", "node-2b", "node-10", "node-19", "node-100", "rack2-9", "rack10-1"}
	for i, a := range want {
		for j, b := range want {
			assert.Equal(t, i < j, inventory.CompareNames(a, b) < 0, "%s and %s", a, b)
		}
	}
	// A name with a digit where the other has a letter must not make the order circular.
	mixed := []string{"n1a", "n12", "n2", "na", "n-", "n1", "n01", "n"}
	slices.SortFunc(mixed, inventory.CompareNames)
	for i, a := range mixed {
		for _, b := range mixed[i+1:] {
			assert.Negative(t, inventory.CompareNames(a, b), "%s and %s", a, b)
		}
	}
}
