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

const adviceDryRun = "run `" + names.Server + " migrate --dry-run`"

var ascendOperator = component{workloads: []string{names.OperatorDeployment}, images: []string{"ascend-operator"}}

func checkCRD(s *snapshot) []Finding {
	const name = "the CRD " + names.CRD
	definition := s.crd.value
	registered := s.serverAPIService() != nil
	switch {
	case s.crd.err != nil:
		return unknown(s.crd.err)
	case !definition.Exists:
		return okf("Ascend Operator's CRD is not installed")
	case s.apiServices.err != nil:
		return unknown(s.apiServices.err)
	case registered && definition.Served:
		return found(Error, name+" is served beside this server",
			"Do not delete it: the garbage collector may delete running pods with it. "+
				"To see how to retire it, "+adviceDryRun+".")
	case registered:
		return found(Note, name+" is left but not served, as is normal after a migration",
			"Leave it. It does no harm, and is needed to go back to Ascend Operator. "+
				"Applying Ascend Operator's manifest would serve it again.")
	case definition.Served:
		return found(Warning,
			"AscendJobs are served by "+name+", so you must migrate to this server, not just install it",
			"Before you migrate, "+adviceDryRun+".")
	}
	return found(Error, name+" is not served and this server is not registered, so nothing serves AscendJobs",
		"Do not delete the CRD. Install the server again with its existing data, or finish the migration.")
}

func checkOperator(s *snapshot) []Finding {
	if s.workloads.err != nil {
		return unknown(s.workloads.err)
	}
	running := slices.DeleteFunc(ascendOperator.findIn(s.workloads.value), func(w workload) bool {
		return w.wanted == 0 && w.ready == 0
	})
	switch {
	case len(running) == 0:
		return okf("Ascend Operator is not running")
	case s.apiServices.err != nil:
		return unknown(s.apiServices.err)
	case s.serverAPIService() == nil:
		return found(Note, "Ascend Operator is running: "+running[0].String(),
			"Leave it running, and "+adviceDryRun+".")
	}
	return found(Error,
		"Ascend Operator runs beside this server, and both create and delete the same pods: "+running[0].String(),
		fmt.Sprintf("Run `kubectl -n %s scale %s --replicas=0`. Do not delete its manifest, which holds the CRD.",
			running[0].namespace, running[0].reference()))
}

// jobsAreUnknown reports whether there is no CRD, no record of a store and no APIService for AscendJobs.
func (s *snapshot) jobsAreUnknown() bool {
	return !s.crd.value.Exists && s.record.value.ID == "" && s.serverAPIService() == nil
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

func checkOwnerlessPods(s *snapshot) []Finding {
	if !s.jobsAreUnknown() {
		return nil
	}
	if err := cmp.Or(s.crd.err, s.record.err, s.apiServices.err, s.ownedPods.err); err != nil {
		return unknown(err)
	}
	if pods := s.ownedPods.value; len(pods) > 0 && s.envelopeCRD.value != nil {
		return found(Warning,
			"AscendJobs own pods, and only cluster storage can still have those jobs: "+firstFew(pods),
			"Install with `--set storage=cluster`. With another back end, these pods would be garbage-collected.")
	}
	if pods := s.ownedPods.value; len(pods) > 0 {
		return found(Warning,
			"there is neither a CRD nor a record of a store, but AscendJobs own pods; "+
				"after a fresh install, these would be garbage-collected: "+firstFew(pods),
			"If the server was in another namespace, give --server-namespace. "+
				"Otherwise restore its store, let the pods finish, or remove their ownerReferences before you install.")
	}
	return okf("no pod is owned by an AscendJob, so a fresh install is safe")
}
