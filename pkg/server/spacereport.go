package server

import (
	"context"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/server/healthz"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/backup"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

const snapshotWarning = "The volume is short of space, so snapshots are removed early or are not taken. " +
	"Enlarge the volume, lower --snapshots-kept, or give --snapshot-dir a volume of its own."

// storeNotFull is a check of /readyz that the pod's readiness probe must exclude. A server that left its Service could
// not be asked to delete jobs, which is the remedy.
func storeNotFull(space servedStore) healthz.HealthChecker {
	return healthz.NamedCheck(names.StoreFullCheck, func(*http.Request) error { return space.Full() })
}

// spaceReporter reports a lack of space in the metrics, the log, an event, and the record that doctor reads.
type spaceReporter struct {
	space     servedStore
	snapshots *backup.Snapshots
	core      coreclient.CoreV1Interface
	namespace string
	// recorded is nil until the record has been brought up to date once.
	recorded *state.Shortage
}

func (r *spaceReporter) report(ctx context.Context) error {
	var shortage state.Shortage
	if err := r.space.Full(); err != nil {
		shortage.Store = err.Error()
	}
	if r.snapshots.ShortOfSpace() {
		shortage.Snapshots = snapshotWarning
	}
	metrics.StoreUsedRatio.Set(r.space.UsedRatio())
	metrics.StoreFull.Set(oneIfSet(shortage.Store))
	metrics.SnapshotsShortOfSpace.Set(oneIfSet(shortage.Snapshots))
	if r.recorded != nil && *r.recorded == shortage {
		return nil
	}

	var before state.Shortage
	err := state.UpdateRecord(ctx, r.core.ConfigMaps(r.namespace), func(record *state.Record) error {
		before = record.Shortage
		record.Shortage = shortage
		return nil
	})
	if err != nil {
		return err
	}
	r.recorded = &shortage
	switch shortage.Store {
	case before.Store:
		return nil
	case "":
		klog.FromContext(ctx).Info("The store has room again")
		return nil
	}
	klog.FromContext(ctx).Error(nil, "The store is full", "cause", shortage.Store)
	return r.createEvent(ctx, shortage.Store)
}

func (r *spaceReporter) createEvent(ctx context.Context, message string) error {
	now := metav1.Now()
	_, err := r.core.Events(r.namespace).Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: state.RecordName + "."},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: "v1", Kind: "ConfigMap", Namespace: r.namespace, Name: state.RecordName,
		},
		Type:           corev1.EventTypeWarning,
		Reason:         names.ReasonStoreFull,
		Message:        message,
		Source:         corev1.EventSource{Component: name},
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	}, metav1.CreateOptions{})
	return err
}

func oneIfSet(text string) float64 {
	if text == "" {
		return 0
	}
	return 1
}
