package server

import (
	"context"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// A candidate looks every 1 to 2.2 retry periods, so a dead leader is replaced within 17 seconds.
const (
	leaseDuration = 12 * time.Second
	renewDeadline = 8 * time.Second
	retryPeriod   = time.Second
)

// runLeaderElection runs lead whenever this replica holds the Lease, until ctx ends. A replica that loses the Lease
// keeps serving, and becomes a candidate again.
func runLeaderElection(ctx context.Context, leases coordinationclient.LeasesGetter, namespace string,
	lead func(context.Context)) {
	host, _ := os.Hostname() // The host name is only for people to read.
	identity := host + "_" + string(uuid.NewUUID())
	for ctx.Err() == nil {
		lock := &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: name},
			Client:     leases,
			LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
		}
		leadOnce(ctx, lock, lead)
		releaseLease(ctx, lock)
	}
}

// leadOnce acquires the Lease, and renews it until lead has returned. The library alone would stop renewing, and
// release the Lease, as soon as ctx ends.
func leadOnce(ctx context.Context, lock resourcelock.Interface, lead func(context.Context)) {
	election, stopElection := context.WithCancel(context.WithoutCancel(ctx))
	elected := make(chan context.Context, 1)
	stopped := make(chan struct{})
	go leaderelection.RunOrDie(election, leaderelection.LeaderElectionConfig{
		Name:          name,
		Lock:          lock,
		LeaseDuration: leaseDuration,
		RenewDeadline: renewDeadline,
		RetryPeriod:   retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { elected <- term },
			OnStoppedLeading: func() { close(stopped) },
		},
	})
	select {
	case term := <-elected:
		term, endTerm := context.WithCancel(term)
		unregister := context.AfterFunc(ctx, endTerm)
		lead(term)
		unregister()
		endTerm()
	case <-ctx.Done():
	}
	stopElection()
	<-stopped
}

// releaseLease lets another replica take over at once, if this one holds the Lease.
func releaseLease(ctx context.Context, lock resourcelock.Interface) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewDeadline)
	defer cancel()
	lease, _, err := lock.Get(ctx)
	if err != nil || lease.HolderIdentity != lock.Identity() {
		return
	}
	lease.HolderIdentity = ""
	lease.LeaseDurationSeconds = 1
	_ = lock.Update(ctx, *lease) // If this fails, the Lease expires.
}
