package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inspect"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

const tryMigration = "run `" + names.Server + " migrate --dry-run`"

var ascendOperator = component{workloads: []string{names.OperatorDeployment}, images: []string{"ascend-operator"}}

func checkCRD(s *survey) []Finding {
	const name = "the CRD " + names.CRD
	switch definition, ours := s.crd.value, s.registration() != nil; {
	case s.crd.err != nil:
		return unknown(s.crd.err)
	case !definition.Exists:
		return okf("Ascend Operator's CRD is not installed")
	case s.apiServices.err != nil:
		return unknown(s.apiServices.err)
	case ours && definition.Served:
		return found(Error, name+" is served beside this server",
			"Do not delete it: the garbage collector may delete running pods with it. To see how to retire it, "+tryMigration+".")
	case ours:
		return found(Note, name+" is left but not served, as is normal after a migration",
			"Leave it. It does no harm, and is the way back to Ascend Operator, whose manifest would also serve it again if applied.")
	case definition.Served:
		return found(Warning, "AscendJobs are served by "+name+", so this server must be migrated to, not just installed", "Before you migrate, "+tryMigration+".")
	}
	return found(Error, name+" is not served and this server is not registered, so nothing serves AscendJobs",
		"Do not delete the CRD. Install the server again on its data, or finish the migration that was begun.")
}

func checkOperator(s *survey) []Finding {
	if s.workloads.err != nil {
		return unknown(s.workloads.err)
	}
	running := slices.DeleteFunc(ascendOperator.among(s.workloads.value), func(w workload) bool { return w.wanted == 0 && w.ready == 0 })
	switch {
	case len(running) == 0:
		return okf("Ascend Operator is not running")
	case s.apiServices.err != nil:
		return unknown(s.apiServices.err)
	case s.registration() == nil:
		return found(Note, "Ascend Operator is running: "+running[0].String(), "Leave it running, and "+tryMigration+".")
	}
	return found(Error, "Ascend Operator runs beside this server, and both make and delete the same pods: "+running[0].String(),
		fmt.Sprintf("Run `kubectl -n %s scale %s --replicas=0`. Do not delete its manifest, which holds the CRD.", running[0].namespace, running[0].reference()))
}

// jobsAreUnknown is true unless something is seen to know the cluster's AscendJobs.
func (s *survey) jobsAreUnknown() bool {
	return !s.crd.value.Exists && s.record.value.ID == "" && s.registration() == nil
}

func listOwnedPods(ctx context.Context, c clients) (names []string, err error) {
	pods := c.metadata.Resource(corev1.SchemeGroupVersion.WithResource("pods"))
	err = inspect.Each(ctx, pods.List, metav1.ListOptions{}, func(pod *metav1.PartialObjectMetadata) {
		if slices.ContainsFunc(pod.OwnerReferences, func(owner metav1.OwnerReference) bool {
			return owner.Kind == "AscendJob" && owner.APIVersion == v1.SchemeGroupVersion.String()
		}) {
			names = append(names, pod.Namespace+"/"+pod.Name)
		}
	})
	return names, err
}

func checkOwnerlessPods(s *survey) []Finding {
	if !s.jobsAreUnknown() {
		return nil
	}
	if err := cmp.Or(s.crd.err, s.record.err, s.apiServices.err, s.ownedPods.err); err != nil {
		return unknown(err)
	}
	if pods := s.ownedPods.value; len(pods) > 0 {
		return found(Warning, "there is neither a CRD nor a record of a store, yet AscendJobs own pods, which a fresh install would have garbage-collected: "+some(pods),
			"If the server was in another namespace, give --server-namespace. Otherwise restore its store, let the pods finish, or remove their ownerReferences before you install.")
	}
	return okf("no pod is owned by an AscendJob, so a fresh install is safe")
}
