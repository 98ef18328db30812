package doctor

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inspect"
)

const (
	// storeVolume is the name of the embedded etcd's volume in the server's pod.
	storeVolume = "data"
	// noProvisioner marks a StorageClass whose volumes an administrator creates.
	noProvisioner = "kubernetes.io/no-provisioner"
)

// claimReference names a PersistentVolumeClaim that a workload's first pod mounts.
type claimReference struct {
	namespace, name string
	// volume is the name of the volume in the pod.
	volume string
}

// volumeState is what the cluster has to satisfy the server's PersistentVolumeClaims.
type volumeState struct {
	claims  map[claimReference]*corev1.PersistentVolumeClaim
	classes []storagev1.StorageClass
	volumes []*corev1.PersistentVolume
}

// claimsInDoubt returns the claims of a server that has no ready pod. A ready pod has mounted them all.
func (s *snapshot) claimsInDoubt() (claims []claimReference) {
	for _, w := range server.findIn(s.workloads.value) {
		if w.ready == 0 && w.wanted > 0 {
			claims = append(claims, w.claims...)
		}
	}
	return claims
}

// isBeforeInstallation reports whether the cluster has no trace of a server or its store.
func (s *snapshot) isBeforeInstallation() bool {
	return cmp.Or(s.workloads.err, s.apiServices.err, s.record.err) == nil &&
		len(server.findIn(s.workloads.value)) == 0 && s.serverAPIService() == nil &&
		s.record.value.ID == "" && s.envelopeCRD.value == nil
}

func readVolumes(ctx context.Context, c clients, references []claimReference) (state volumeState, err error) {
	classes := storagev1.SchemeGroupVersion.WithResource("storageclasses")
	state.classes, err = listAs[storagev1.StorageClass](ctx, c, classes)
	if err != nil || len(references) == 0 {
		return state, err
	}
	state.claims = map[claimReference]*corev1.PersistentVolumeClaim{}
	for _, reference := range references {
		claim := read(c.core.PersistentVolumeClaims(reference.namespace).Get(ctx, reference.name, metav1.GetOptions{}))
		if claim.err != nil {
			return state, claim.err
		}
		state.claims[reference] = claim.value
	}
	err = inspect.Each(ctx, c.core.PersistentVolumes().List, metav1.ListOptions{}, func(v *corev1.PersistentVolume) {
		state.volumes = append(state.volumes, v)
	})
	return state, err
}

func isDefaultClass(class storagev1.StorageClass) bool {
	return class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" ||
		class.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true"
}

func checkVolumes(s *snapshot) (findings []Finding) {
	if s.isBeforeInstallation() && s.volumes.err != nil {
		return nil // This would only be advice, so it must not change the exit code.
	}
	if err := cmp.Or(s.workloads.err, s.volumes.err); err != nil {
		return unknown(err)
	}
	if s.isBeforeInstallation() {
		return checkDefaultClass(s.volumes.value.classes)
	}
	for _, reference := range s.claimsInDoubt() {
		findings = append(findings, s.checkClaim(reference)...)
	}
	return findings
}

func checkDefaultClass(classes []storagev1.StorageClass) []Finding {
	const advice = "Install with `--set storage=cluster`, which needs no volume. " +
		"For the embedded etcd, set embeddedEtcd.hostPath, embeddedEtcd.claimName or embeddedEtcd.storageClassName."
	switch i := slices.IndexFunc(classes, isDefaultClass); {
	case i < 0:
		return found(Note, "the cluster has no default StorageClass", advice)
	case classes[i].Provisioner == noProvisioner:
		return found(Note, "the default StorageClass "+classes[i].Name+" creates no volumes", advice)
	default:
		return okf("the default StorageClass is %s", classes[i].Name)
	}
}
