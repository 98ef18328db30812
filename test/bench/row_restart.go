package main

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const gangPolicy = `{"spec":{"failurePolicy":{}}}`

// gangRestart fails one pod of a running job, and times the job from kube-apiserver's answer until
// every pod has been created again. On both sides that includes the kubelets' final deletes.
func (b *bench) gangRestart(ctx context.Context) error {
	return b.eachRun(ctx, func(ctx context.Context, s *cluster, run int) error {
		measured, floor, err := alternate(run,
			func() (time.Duration, error) { return s.timeRestart(ctx, b.pods) },
			func() (time.Duration, error) { return s.floorOfRestart(ctx, b.floor, b.pods) })
		if err != nil {
			return err
		}
		work := fmt.Sprintf("Gang restart of %d pods", b.pods)
		row := figure{row: "restart", work: work, unit: seconds, target: timesFloor(1.25)}
		b.report.compare(row, measured.Seconds(), floor.Seconds())
		return nil
	})
}

// checkGangPolicy asks in a dry run whether the field would be kept.
func (ns *testNamespace) checkGangPolicy(ctx context.Context) error {
	request, err := ns.submission(ns.job("probe", 2, usualChips), gangPolicy)
	if err != nil {
		return err
	}
	request = request.Param("dryRun", metav1.DryRunAll).Param("fieldValidation", metav1.FieldValidationIgnore)
	answer, err := request.DoRaw(ctx)
	if err != nil {
		return err
	}
	var kept struct {
		Spec struct{ FailurePolicy *struct{} }
	}
	if err := json.Unmarshal(answer, &kept); err != nil || kept.Spec.FailurePolicy != nil {
		return err
	}
	return unsupportedError("jobs have no spec.failurePolicy")
}

func (s *cluster) timeRestart(ctx context.Context, size int) (time.Duration, error) {
	ns, err := s.newTestNamespace(ctx)
	if err != nil {
		return 0, err
	}
	job := ns.job("large", size, usualChips)
	err = inOrder(
		func() error { return ns.checkGangPolicy(ctx) },
		func() error { return ns.bringUp(ctx, job, usualChips, gangPolicy) },
		func() error { return ns.crash(ctx, podsOf(job)[size/2]) },
	)
	if err != nil {
		return 0, err
	}
	took, err := timed(func() error { return ns.awaitCreated(ctx, 2*size) })
	if err != nil {
		return 0, err
	}
	return took, s.awaitIdle(ctx)
}

// floorOfRestart deletes running pods with their grace period, and creates them again once all are gone.
func (s *cluster) floorOfRestart(ctx context.Context, writeMethod method, size int) (time.Duration, error) {
	c, err := s.newBareClient(ctx, writeMethod)
	if err != nil {
		return 0, err
	}
	job := c.job("large", size, usualChips)
	pods, err := c.prepare(ctx, job)
	if err != nil {
		return 0, err
	}
	err = inOrder(
		func() error { return c.createPods(ctx, pods) },
		func() error { return c.awaitCreated(ctx, size) },
		func() error { return c.runPods(ctx, podsOf(job), usualChips) },
		func() error { return s.awaitIdle(ctx) },
	)
	if err != nil {
		return 0, err
	}
	deletePod := func(ctx context.Context, i int) error {
		return c.core.Delete().Namespace(c.namespace).Resource("pods").Name(pods[i].Name).Do(ctx).Error()
	}
	took, err := timed(func() error {
		return inOrder(
			func() error { return inParallel(ctx, size, c.concurrency, deletePod) },
			func() error { return c.await(ctx, func() bool { return len(c.pods) == 0 }) },
			func() error { return c.createPods(ctx, pods) },
			func() error { return c.awaitCreated(ctx, 2*size) },
		)
	})
	if err != nil {
		return 0, err
	}
	return took, s.awaitIdle(ctx)
}
