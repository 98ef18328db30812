package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// hangingWebhook times new jobs before and while another namespace's pod webhook hangs.
func (b *bench) hangingWebhook(ctx context.Context) error {
	count := b.scaled(100)
	return b.eachRun(ctx, func(ctx context.Context, s *cluster, _ int) (err error) {
		if address, err := url.Parse(s.config.Host); err != nil || !net.ParseIP(address.Hostname()).IsLoopback() {
			return unsupportedError("the webhook listens on loopback, so kube-apiserver must too")
		}
		healthy, err := s.newTestNamespace(ctx)
		if err != nil {
			return err
		}
		undisturbed, err := healthy.typicalStart(ctx, "before-", b.scaled(9))
		if err != nil {
			return err
		}

		stuck, err := s.newTestNamespace(ctx)
		if err != nil {
			return err
		}
		webhook, err := harness.StartHangingWebhook(ctx, s.kube, stuck.namespace, registrationv1.Create, "pods")
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, webhook.Stop()) }()
		jobs := stuck.smallJobs(count)
		err = inOrder(
			func() error {
				submit := func(ctx context.Context, i int) error { return s.submit(ctx, jobs[i]) }
				return inParallel(ctx, count, driverConcurrency, submit)
			},
			func() error { return webhook.AwaitRequests(ctx, 1) },
		)
		if err != nil {
			return err
		}
		disturbed, err := healthy.typicalStart(ctx, "meanwhile-", b.scaled(9))
		if err != nil {
			return err
		}

		work := fmt.Sprintf("A two-pod job while the pod webhook hangs for %d jobs in another namespace", count)
		row := figure{row: "webhook", work: work, unit: milliseconds, target: timesFloor(2), floorIs: "undisturbed"}
		b.report.compare(row, disturbed, undisturbed)
		return nil
	})
}

// typicalStart starts two-pod jobs, each when the implementation is idle. It returns their median time in seconds.
func (ns *testNamespace) typicalStart(ctx context.Context, prefix string, count int) (float64, error) {
	var times []float64
	for i := range count {
		var took time.Duration
		err := ns.awaitIdle(ctx)
		if err == nil {
			took, err = ns.start(ctx, ns.job(prefix+strconv.Itoa(i), 2, usualChips))
		}
		if err != nil {
			return 0, err
		}
		times = append(times, took.Seconds())
	}
	return median(times), nil
}
