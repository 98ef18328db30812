// Package election runs work while this process holds a Lease. It is not for use outside this module.
package election

import (
	"context"
	"os"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/ptr"
)

// A candidate looks every 1 to 2.2 retry periods, so a dead leader is replaced within 17 seconds.
const (
	leaseDuration = 12 * time.Second
	renewDeadline = 8 * time.Second
	retryPeriod   = time.Second
)

const addressSeparator = "@"

// Lease is one candidate for a Lease.
type Lease struct {
	leases   coordinationclient.LeasesGetter
	meta     metav1.ObjectMeta
	identity string
	// holder is the identity of the last holder that Hold has seen.
	holder *atomic.Pointer[string]
}

// NewLease returns a candidate with an identity of its own.
func NewLease(leases coordinationclient.LeasesGetter, namespace, name string) Lease {
	host, _ := os.Hostname() // The host name is only for people to read.
	return Lease{
		leases:   leases,
		meta:     metav1.ObjectMeta{Namespace: namespace, Name: name},
		identity: host + "_" + string(uuid.NewUUID()),
		holder:   &atomic.Pointer[string]{},
	}
}

// WithAddress returns a candidate that tells the others its address while it holds the Lease.
func (l Lease) WithAddress(address string) Lease {
	l.identity += addressSeparator + address
	return l
}

// HolderAddress returns the address of another candidate that has last held the Lease, or "".
func (l Lease) HolderAddress() string {
	holder := ptr.Deref(l.holder.Load(), "")
	if _, address, _ := strings.Cut(holder, addressSeparator); holder != l.identity {
		return address
	}
	return ""
}

func (l Lease) newLock() resourcelock.Interface {
	config := resourcelock.ResourceLockConfig{Identity: l.identity}
	return &resourcelock.LeaseLock{LeaseMeta: l.meta, Client: l.leases, LockConfig: config}
}

// Check creates the Lease if there is none. It fails where Hold would wait forever, for example without the namespace.
func (l Lease) Check(ctx context.Context) error {
	err := l.newLock().Create(ctx, resourcelock.LeaderElectionRecord{LeaseDurationSeconds: 1})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// Hold waits for the Lease, runs work, and releases the Lease. The context of work ends if the Lease is lost.
func (l Lease) Hold(ctx context.Context, work func(context.Context)) {
	lock := l.newLock()
	l.runWhileHeld(ctx, lock, work)
	release(ctx, lock)
}

// runWhileHeld renews the Lease until work has returned. The library alone would stop renewing, and release the Lease,
// as soon as ctx ends.
func (l Lease) runWhileHeld(ctx context.Context, lock resourcelock.Interface, work func(context.Context)) {
	election, stopElection := context.WithCancel(context.WithoutCancel(ctx))
	elected := make(chan context.Context, 1)
	stopped := make(chan struct{})
	go leaderelection.RunOrDie(election, leaderelection.LeaderElectionConfig{
		Name:          l.meta.Name,
		Lock:          lock,
		LeaseDuration: leaseDuration,
		RenewDeadline: renewDeadline,
		RetryPeriod:   retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { elected <- term },
			OnStoppedLeading: func() { close(stopped) },
			OnNewLeader:      func(identity string) { l.holder.Store(&identity) },
		},
	})
	select {
	case term := <-elected:
		term, endTerm := context.WithCancel(term)
		unregister := context.AfterFunc(ctx, endTerm)
		work(term)
		unregister()
		endTerm()
	case <-ctx.Done():
	}
	stopElection()
	<-stopped
}

// release lets another candidate take over at once, if this one holds the Lease.
func release(ctx context.Context, lock resourcelock.Interface) {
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
