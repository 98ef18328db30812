package doctor

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inspect"
)

func (s *snapshot) checkClaim(reference claimReference) []Finding {
	state := s.volumes.value
	claim := state.claims[reference]
	subject := "the PersistentVolumeClaim " + reference.namespace + "/" + reference.name
	describe := fmt.Sprintf("Run `kubectl -n %s describe pvc %s`.", reference.namespace, reference.name)
	switch {
	case claim == nil:
		return found(Error, subject+" does not exist",
			"Create it, or correct the chart's value that names it. "+
				"If the StatefulSet should have created it, read the StatefulSet's events.")
	case claim.Status.Phase == corev1.ClaimLost:
		return found(Error, subject+" has lost its volume "+claim.Spec.VolumeName,
			"Create that PersistentVolume again, with the same data.")
	case claim.Status.Phase == corev1.ClaimBound:
		return s.checkBoundClaim(subject, claim)
	}

	if match := state.matchingVolume(claim); match != nil {
		return found(Warning, subject+" is Pending, but the PersistentVolume "+match.Name+" matches it",
			"If it stays Pending, check that the server's pod can run on that volume's node. "+describe)
	}
	if released := state.releasedVolume(claim); released != nil {
		const patch = `{"spec":{"claimRef":{"uid":null}}}`
		return found(Error,
			subject+" is Pending, and the PersistentVolume "+released.Name+" is kept for an earlier claim",
			fmt.Sprintf("To use its data again, run `kubectl patch pv %s -p '%s'`.", released.Name, patch))
	}
	if name := claim.Spec.VolumeName; name != "" {
		return found(Error, subject+" is Pending, and cannot have its PersistentVolume "+name, describe)
	}

	const unmatched = " is Pending: no PersistentVolume matches it, and "
	advice := s.adviceForVolume(reference)
	name := volume.GetPersistentVolumeClaimClass(claim)
	i := slices.IndexFunc(state.classes, func(class storagev1.StorageClass) bool { return class.Name == name })
	switch {
	case name == "" && claim.Spec.StorageClassName == nil && !slices.ContainsFunc(state.classes, isDefaultClass):
		return found(Error, subject+unmatched+"the cluster has no default StorageClass", advice)
	case name == "":
		return found(Error, subject+unmatched+"it has no StorageClass", advice)
	case i < 0:
		return found(Error, subject+unmatched+"its StorageClass "+name+" does not exist", advice)
	case state.classes[i].Provisioner == noProvisioner:
		return found(Error, subject+unmatched+"its StorageClass "+name+" creates no volumes", advice)
	}
	return found(Warning, subject+" is Pending, and waits for the provisioner "+state.classes[i].Provisioner,
		"If it stays Pending, check that this provisioner runs. "+describe)
}

// checkBoundClaim finds a local volume on a node that is gone or down.
func (s *snapshot) checkBoundClaim(subject string, claim *corev1.PersistentVolumeClaim) []Finding {
	bound := subject + " is bound to " + claim.Spec.VolumeName
	for _, v := range s.volumes.value.volumes {
		if v.Name != claim.Spec.VolumeName || v.Spec.NodeAffinity == nil {
			continue
		}
		if s.nodes.err != nil {
			return unknown(s.nodes.err)
		}
		if !slices.ContainsFunc(s.nodes.value, func(node *corev1.Node) bool {
			return inspect.NodeHas(node, corev1.NodeReady) && volume.CheckNodeAffinity(v, node.Labels) == nil
		}) {
			return found(Error, bound+", which no ready node can reach",
				"Compare the nodeAffinity in `kubectl get pv "+v.Name+" -o yaml` with the nodes' labels. "+
					"Repair that node, or restore a backup on another volume.")
		}
	}
	return okf("%s", bound)
}

func (s *snapshot) adviceForVolume(reference claimReference) string {
	switch {
	case reference.volume != storeVolume:
		return "Create a PersistentVolume for it, or remove the chart's value that names it."
	case s.record.value.ID != "":
		return "The server has had a store before. Create a PersistentVolume with that data, " +
			"or create an empty one and restore a backup."
	}
	return "The server has no jobs yet. Upgrade with `--reuse-values --set storage=cluster`, which needs no volume. " +
		"Or set embeddedEtcd.hostPath and embeddedEtcd.nodeName, or create a PersistentVolume like " +
		"artifacts/volumes/local.yaml."
}

func (v volumeState) matchingVolume(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	candidates := slices.DeleteFunc(slices.Clone(v.volumes), func(candidate *corev1.PersistentVolume) bool {
		isOther := claim.Spec.VolumeName != "" && claim.Spec.VolumeName != candidate.Name
		return isOther || !volume.CheckAccessModes(claim, candidate)
	})
	// This fails only for a selector that kube-apiserver would have rejected.
	match, _ := volume.FindMatchingVolume(claim, candidates, nil, nil, false, true)
	return match
}

// releasedVolume returns the volume of a deleted claim that had the same name, or nil.
func (v volumeState) releasedVolume(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	for _, candidate := range v.volumes {
		earlier := candidate.Spec.ClaimRef
		if earlier != nil && earlier.Namespace == claim.Namespace && earlier.Name == claim.Name &&
			earlier.UID != "" && earlier.UID != claim.UID {
			return candidate
		}
	}
	return nil
}
