package move

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/storetest"
)

func TestBadOptionsAreRefusedByName(t *testing.T) {
	for words, options := range map[string]Options{
		"give --to":         {Timeout: time.Second},
		`--to is "sqlite"`:  {To: "sqlite", Timeout: time.Second},
		"--timeout is 0s":   {To: store.Cluster},
		`"no-such-program"`: {To: store.Cluster, Timeout: time.Second, Switch: []string{"no-such-program"}},
	} {
		assert.ErrorContains(t, options.Validate(), words)
	}
}

func TestACommandThatCannotWorkChangesNothing(t *testing.T) {
	toCluster := state.Move{ID: "b", From: store.Embedded, To: store.Cluster}
	for _, test := range []struct {
		record state.Record
		abort  bool
		words  string
	}{
		{record: state.Record{}, words: "give --namespace"},
		{record: state.Record{ID: "a"}, words: "upgrade it first"},
		{record: state.Record{ID: "a", Storage: store.Embedded, Migration: state.Switching}, words: "migrate` first"},
		{
			record: state.Record{ID: "a", Storage: store.Embedded, Migration: state.Exported, Move: toCluster},
			words:  "Finish that with `ascendjob-apiserver move-store --to cluster`",
		},
		{record: state.Record{ID: "b", Storage: store.Cluster, Move: toCluster}, abort: true, words: "has taken over"},
	} {
		s := newSite(t, storetest.Backup(0, 0))
		s.update(func(record *state.Record) { *record = test.record })
		options := Options{To: store.External, Abort: test.abort, Namespace: "n"}
		assert.ErrorContains(t, Run(t.Context(), kube.Clients{Kube: s.kube}, options, io.Discard), test.words)
		assert.Equal(t, test.record, s.record())
	}
}

func TestOnlyASurplusWorkloadIsDeleted(t *testing.T) {
	meta := metav1.ObjectMeta{Namespace: "n", Name: names.Server}
	deployment := &appsv1.Deployment{ObjectMeta: meta}
	statefulSet := &appsv1.StatefulSet{ObjectMeta: meta}
	ownsItsClaim := statefulSet.DeepCopy()
	ownsItsClaim.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{
		WhenDeleted: appsv1.DeletePersistentVolumeClaimRetentionPolicyType,
	}
	for _, test := range []struct {
		serving   store.Kind
		workloads []runtime.Object
		deleted   []string
	}{
		{store.Cluster, []runtime.Object{deployment, statefulSet}, []string{"statefulsets"}},
		{store.Embedded, []runtime.Object{deployment, statefulSet}, []string{"deployments"}},
		{store.Embedded, []runtime.Object{deployment}, nil},
		{store.External, []runtime.Object{statefulSet}, nil},
		{store.Cluster, []runtime.Object{deployment, ownsItsClaim}, nil},
	} {
		client := fake.NewClientset(test.workloads...)
		c := &command{Options: Options{Namespace: "n"}, clients: kube.Clients{Kube: client}, out: io.Discard}
		require.NoError(t, c.deleteOtherWorkload(t.Context(), test.serving))
		var deleted []string
		for _, action := range client.Actions() {
			if action.GetVerb() == "delete" {
				deleted = append(deleted, action.GetResource().Resource)
			}
		}
		assert.Equal(t, test.deleted, deleted)
	}
}
