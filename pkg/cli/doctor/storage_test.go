package doctor

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

// said returns a line for each finding of the checks.
func said(s *snapshot, checks ...string) string {
	var text strings.Builder
	for _, finding := range s.report().Findings {
		if containsAny(checks, finding.Check) {
			fmt.Fprintf(&text, "%s: %s > %s\n", finding.Status, finding.Message, finding.Advice)
		}
	}
	return text.String()
}

func beforeInstallation(t *testing.T) *snapshot {
	s := healthy(t)
	s.apiServices.value = nil
	s.workloads.value = nil
	s.record.value = state.Record{}
	return s
}

func storageClass(name, provisioner string, isDefault bool) []storagev1.StorageClass {
	annotations := map[string]string{"storageclass.kubernetes.io/is-default-class": fmt.Sprint(isDefault)}
	return []storagev1.StorageClass{{
		ObjectMeta:  metav1.ObjectMeta{Name: name, Annotations: annotations},
		Provisioner: provisioner,
	}}
}

func TestDefaultClassBeforeAnInstallation(t *testing.T) {
	s := beforeInstallation(t)
	s.volumes.value.classes = storageClass("nfs", "example.com/nfs", false)
	assert.Regexp(t, "^note: .*no default StorageClass > .*storage=cluster", said(s, "volumes"))
	s.volumes.value.classes = storageClass("local", noProvisioner, true)
	assert.Regexp(t, "^note: .*local creates no volumes > .*storage=cluster", said(s, "volumes"))
	s.volumes.value.classes = storageClass("nfs", "example.com/nfs", true)
	assert.Regexp(t, "^ok: .* is nfs", said(s, "volumes"))
	s.volumes.err = errors.New("forbidden")
	assert.Empty(t, said(s, "volumes"), "roles that were enough for doctor in the release still are")
}

func TestClaims(t *testing.T) {
	const onNode = `"nodeAffinity":{"required":{"nodeSelectorTerms":[
		{"matchExpressions":[{"key":"kubernetes.io/hostname","operator":"In","values":["%s"]}]}]}}`
	for _, test := range []struct {
		name string
		// claim and volume are fields of their specs. There is no volume if that field is empty.
		claim, volume string
		phase         corev1.PersistentVolumeClaimPhase
		classes       []storagev1.StorageClass
		change        func(*snapshot)
		want          string
	}{
		{name: "no default", want: "^error: .*no default StorageClass > .*storage=cluster"},
		{name: "a late default", classes: storageClass("nfs", "nfs", true), want: "^error: .*it has no StorageClass"},
		{name: "no such class", claim: `,"storageClassName":"fast"`, want: "^error: .*fast does not exist"},
		{
			name: "a class without a provisioner", claim: `,"storageClassName":"local"`,
			classes: storageClass("local", noProvisioner, false), want: "^error: .*local creates no volumes",
		},
		{
			name: "a class with a provisioner", claim: `,"storageClassName":"nfs"`,
			classes: storageClass("nfs", "example.com/nfs", false), want: "^warning: .*provisioner example.com/nfs",
		},
		{name: "a matching volume", volume: `"storageClassName":""`, want: "^warning: .*disk matches"},
		{name: "a small volume", volume: `"capacity":{"storage":"1Gi"}`, want: "^error: .*no PersistentVolume matches"},
		{name: "a read-only volume", volume: `"accessModes":["ReadOnlyMany"]`, want: "^error: .*no PersistentVolume"},
		{name: "a volume of another class", volume: `"storageClassName":"a"`, want: "^error: .*no PersistentVolume"},
		{
			name: "another volume by name", claim: `,"volumeName":"x"`, volume: `"storageClassName":""`,
			want: "^error: .*its PersistentVolume x",
		},
		{
			name: "a released volume", volume: `"claimRef":{"namespace":"ns","name":"c","uid":"old"}`,
			want: "^error: .*earlier claim > .*kubectl patch pv disk",
		},
		{name: "lost", claim: `,"volumeName":"disk"`, phase: corev1.ClaimLost, want: "^error: .*lost its volume disk"},
		{
			name: "bound on a ready node", claim: `,"volumeName":"disk"`, volume: fmt.Sprintf(onNode, "a"),
			phase: corev1.ClaimBound, want: "^ok: .*bound to disk",
		},
		{
			name: "bound on an unknown node", claim: `,"volumeName":"disk"`, volume: fmt.Sprintf(onNode, "z"),
			phase: corev1.ClaimBound, want: "^error: .*no ready node",
		},
		{
			name: "bound on a dead node", claim: `,"volumeName":"disk"`, volume: fmt.Sprintf(onNode, "a"),
			phase: corev1.ClaimBound, want: "^error: .*no ready node",
			change: func(s *snapshot) { s.nodes.value[0].Status.Conditions = nil },
		},
		{name: "missing", change: func(s *snapshot) { s.volumes.value.claims = nil }, want: "^error: .*does not exist"},
		{name: "a site with jobs", change: func(s *snapshot) { s.record.value.ID = "1" }, want: "restore a backup.\n$"},
		{name: "a ready server", change: func(s *snapshot) { s.workload(names.Server).ready = 1 }, want: "^$"},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := healthy(t)
			s.record.value = state.Record{}
			s.nodes.value[0].Labels[corev1.LabelHostname] = "a"
			w := s.workload(names.Server)
			w.ready = 0
			w.addClaim(storeVolume, "c")
			claim := decoded[*corev1.PersistentVolumeClaim](t, `{"metadata":{"namespace":"ns","name":"c","uid":"new"},
				"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"8Gi"}}`+test.claim+`}}`)
			claim.Status.Phase = test.phase
			s.volumes.value.claims = map[claimReference]*corev1.PersistentVolumeClaim{w.claims[0]: claim}
			s.volumes.value.classes = test.classes
			if test.volume != "" {
				s.volumes.value.volumes = decoded[[]*corev1.PersistentVolume](t, `[{"metadata":{"name":"disk"},
					"status":{"phase":"Available"},
					"spec":{"accessModes":["ReadWriteOnce"],"capacity":{"storage":"8Gi"},`+test.volume+`}}]`)
			}
			if test.change != nil {
				test.change(s)
			}
			assert.Regexp(t, test.want, said(s, "volumes"))
		})
	}
}

func onClusterStorage(t *testing.T) *snapshot {
	s := healthy(t)
	s.record.value.Storage = store.Cluster
	s.envelopeCRD.value = &metav1.PartialObjectMetadata{}
	return s
}

func TestClusterStorage(t *testing.T) {
	s := onClusterStorage(t)
	assert.Regexp(t, `^ok: .*back end: cluster.*\nok: the CRD .* exists > \n$`, said(s, "store", "cluster-storage"))

	s.missingFlowControl.value = []string{"flowschemas/ascendjob-store"}
	assert.Regexp(t, "warning: .*flowschemas/ascendjob-store > .*flowControl.enabled", said(s, "cluster-storage"))
	s.envelopeCRD.value.DeletionTimestamp = &metav1.Time{}
	assert.Regexp(t, "^error: .*being deleted.*accept-store", said(s, "cluster-storage"))
	s.envelopeCRD.value = nil
	assert.Regexp(t, "^error: .*does not exist.*restore a backup", said(s, "cluster-storage"))

	s.record.value = state.Record{}
	assert.Empty(t, said(s, "cluster-storage"), "an etcd needs none of this")
	s.workload(names.Server).storage = store.Cluster
	assert.Regexp(t, "^error: .*does not exist.*store.yaml.\n", said(s, "cluster-storage"))
}

func TestAdviceAfterClusterStorageWasUninstalled(t *testing.T) {
	s := onClusterStorage(t)
	s.apiServices.value = nil
	s.workloads.value = nil
	checks := []string{"ownerless-pods", "store", "volumes", "cluster-storage"}
	assert.Contains(t, said(s, "store"), "storage=cluster")
	assert.NotRegexp(t, "etcd|volume|StorageClass", said(s, checks...))

	s.record.value = state.Record{} // The namespace is deleted too.
	s.ownedPods.value = []string{"a/p"}
	assert.Regexp(t, "^warning: .*a/p > .*storage=cluster.*\nnote: .*storage=cluster.*\n$", said(s, checks...))
}

func TestWebhooksThatBlockEnvelopes(t *testing.T) {
	for _, test := range []struct {
		// rule and webhook replace fields of a webhook that matches everything.
		rule, webhook string
		blocks        bool
	}{
		{blocks: true},
		{rule: `,"resources":["*/*"],"scope":"Cluster"`, blocks: true},
		{rule: `,"apiGroups":["store.mindxdl.gitee.com"],"resources":["envelopes"]`, blocks: true},
		{webhook: `,"namespaceSelector":{"matchLabels":{"a":"b"}},"objectSelector":{}`, blocks: true},
		{rule: `,"apiGroups":[""]`},
		{rule: `,"apiVersions":["v2"]`},
		{rule: `,"resources":["*/status","pods"]`},
		{rule: `,"operations":["CONNECT"]`},
		{rule: `,"scope":"Namespaced"`},
		{webhook: `,"failurePolicy":"Ignore"`},
		{webhook: `,"objectSelector":{"matchLabels":{"a":"b"}}`},
		{webhook: `,"matchConditions":[{"name":"a","expression":"false"}]`},
	} {
		s := onClusterStorage(t)
		s.webhooks.value = decoded[[]webhookConfiguration](t, `[{"metadata":{"name":"policy"},"webhooks":[{"name":"w",
			"rules":[{"operations":["*"],"apiGroups":["*"],"apiVersions":["*"],"resources":["*"]`+test.rule+`}]`+
			test.webhook+`}]}]`)
		assert.Equal(t, test.blocks, strings.Contains(said(s, "cluster-storage"), "w in policy"), "%+v", test)
	}
}

func TestUnfinishedMoveIsNotAMigration(t *testing.T) {
	s := healthy(t)
	move := state.Move{ID: "2", From: store.Embedded, To: store.Cluster}
	for _, record := range []state.Record{{ID: "1", Migration: state.Exporting, Move: move}, {ID: "2", Move: move}} {
		s.record.value = record
		assert.Regexp(t, "^warning: .*unfinished > .*move-store --to cluster", said(s, "store"))
	}
}
