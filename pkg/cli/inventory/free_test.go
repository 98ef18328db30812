package inventory

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFreeCommand(t *testing.T) {
	for _, test := range []struct {
		kind, name string
		holder     Holder
		want       string
	}{
		{KindJob, "a", Holder{Finished: true}, "kubectl acjob delete -n team a"},
		{KindJob, "a", Holder{Hung: true}, "kubectl acjob suspend -n team a"},
		{KindJob, "a", Holder{Finished: true, Terminating: true}, ""},
		{"Deployment", "a", Holder{}, "kubectl -n team scale deployment a --replicas=0"},
		{"VolcanoJob", "a", Holder{}, "kubectl -n team delete vcjob a"},
		{"PyTorchJob", "a", Holder{}, "kubectl -n team delete pytorchjob a"},
		{"Pod", "a", Holder{}, "kubectl -n team delete pod a"},
		{"DaemonSet", "a", Holder{}, "kubectl -n team delete daemonset a"},
		{KindStaticPod, "a", Holder{}, ""},
		{"Node", "a", Holder{}, "kubectl -n team delete pod p q"},
		{"Namespace", "kube-system", Holder{}, "kubectl -n team delete pod p q"},
		{"PersistentVolumeClaim", "a", Holder{}, "kubectl -n team delete pod p q"},
		{"not a Job", "a", Holder{}, "kubectl -n team delete pod p q"},
		{KindJob, "not a name", Holder{}, "kubectl -n team delete pod p q"},
		{"not a kind", "a", Holder{}, "kubectl -n team delete pod p q"},
	} {
		test.holder.Workload = Workload{test.kind, "team", test.name}
		test.holder.Pods = []*Pod{{Name: "p"}, {Name: "q"}}
		assert.Equal(t, test.want, test.holder.FreeCommand())
	}
}
