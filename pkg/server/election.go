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

// campaign runs lead whenever this replica holds the Lease, until ctx ends. A replica that loses
// the Lease goes on serving, and stands again.
func campaign(ctx context.Context, leases coordinationclient.LeasesGetter, namespace string, lead func(context.Context)) {
	host, _ := os.Hostname() // It is only there for people to read.
	identity := host + "_" + string(uuid.NewUUID())
	for ctx.Err() == nil {
		standOnce(ctx, &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Client: leases, LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
		}, lead)
	}
}

// standOnce gives the Lease up only after lead has returned. The library would do so before.
func standOnce(ctx context.Context, lock resourcelock.Interface, lead func(context.Context)) {
	standing, withdraw := context.WithCancel(context.WithoutCancel(ctx))
	won, over := make(chan context.Context, 1), make(chan struct{})
	go leaderelection.RunOrDie(standing, leaderelection.LeaderElectionConfig{
		Name: name, Lock: lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { won <- term },
			OnStoppedLeading: func() { close(over) },
		},
	})
	select {
	case term := <-won:
		term, end := context.WithCancel(term)
		release := context.AfterFunc(ctx, end)
		lead(term)
		release()
		end()
	case <-ctx.Done():
	}
	withdraw()
	<-over

	parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewDeadline)
	defer cancel()
	if lease, _, err := lock.Get(parting); err == nil && lease.HolderIdentity == lock.Identity() {
		lease.HolderIdentity, lease.LeaseDurationSeconds = "", 1
		_ = lock.Update(parting, *lease) // At worst it expires.
	}
}
