package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// manyJobs submits many two-pod jobs at once, and times them until all pods exist. The requests are
// all that the implementation sends until it falls silent, with the renewals of its Lease.
func (b *bench) manyJobs(ctx context.Context) error {
	count := b.scaled(200)
	return b.eachRun(ctx, func(ctx context.Context, s *site, run int) error {
		var requests requestCounts
		ours, floor, err := inTurns(run,
			func() (took time.Duration, err error) {
				took, requests, err = s.timeMany(ctx, count)
				return took, err
			},
			func() (time.Duration, error) { return s.floorOfMany(ctx, b.floor, count) })
		if err != nil {
			return err
		}
		work := fmt.Sprintf("%d two-pod jobs at once → all pods exist", count)
		b.report.compare(figure{row: "many", work: work, unit: seconds, target: timesFloor(1.5)}, ours.Seconds(), floor.Seconds())
		b.report.record(figure{row: "many", work: "Requests to kube-apiserver for each job", unit: pieces, target: atMost(8)}, (requests.made-requests.before)/float64(count))
		b.report.record(figure{row: "many", work: "The same, until its pods run", unit: pieces}, (requests.running-requests.before)/float64(count))
		return nil
	})
}

// requestCounts are readings of the counter of requests.
type requestCounts struct{ before, made, running float64 }

func (st *stage) smallJobs(count int) (jobs []*v1.AscendJob) {
	for i := range count {
		jobs = append(jobs, st.job("small-"+strconv.Itoa(i), 2, usualChips))
	}
	return jobs
}

func (s *site) timeMany(ctx context.Context, count int) (took time.Duration, requests requestCounts, err error) {
	st, err := s.newStage(ctx)
	if err != nil {
		return 0, requests, err
	}
	jobs := st.smallJobs(count)
	if requests.before, err = s.settledRequests(ctx); err != nil {
		return 0, requests, err
	}
	took, err = timed(func() error {
		if err := inParallel(ctx, count, driverWidth, func(ctx context.Context, i int) error { return s.submit(ctx, jobs[i]) }); err != nil {
			return err
		}
		return st.awaitMade(ctx, 2*count)
	})
	if err != nil {
		return 0, requests, err
	}
	if requests.made, err = s.settledRequests(ctx); err != nil {
		return 0, requests, err
	}
	if err := st.runPods(ctx, st.podNames(), usualChips); err != nil {
		return 0, requests, err
	}
	if err := inParallel(ctx, count, 1, func(ctx context.Context, i int) error { return st.awaitActive(ctx, jobs[i]) }); err != nil {
		return 0, requests, err
	}
	requests.running, err = s.settledRequests(ctx)
	return took, requests, err
}

// floorOfMany stores, for each job, its stand-in, PodGroup, Service and pods. The PodGroup is admitted
// as a job's is, but the floor does not wait for that, and writes no status and no events.
func (s *site) floorOfMany(ctx context.Context, way method, count int) (time.Duration, error) {
	c, err := s.newBareClient(ctx, way)
	if err != nil {
		return 0, err
	}
	jobs, pods := c.smallJobs(count), make([][]*corev1.Pod, count)
	for i, job := range jobs {
		pods[i] = renderPods(job)
	}
	took, err := timed(func() error {
		if err := inParallel(ctx, count, c.width, func(ctx context.Context, i int) error { return c.createAll(ctx, jobs[i], pods[i]) }); err != nil {
			return err
		}
		return c.awaitMade(ctx, 2*count)
	})
	if err != nil {
		return 0, err
	}
	return took, s.awaitCalm(ctx)
}

func (c *bareClient) createAll(ctx context.Context, job *v1.AscendJob, pods []*corev1.Pod) error {
	owners, err := c.storeStandIn(ctx, job)
	if err != nil {
		return err
	}
	job.UID = owners[0].UID
	renderer := rendererOf(job)
	group, service := renderer.PodGroup(), renderer.Service("")
	group.OwnerReferences, service.OwnerReferences = owners, owners
	if err := c.volcano.SchedulingV1beta1().RESTClient().Post().Namespace(c.namespace).Resource("podgroups").Body(group).Do(ctx).Error(); err != nil {
		return err
	}
	if err := c.post(ctx, "services", service).Error(); err != nil {
		return err
	}
	for _, pod := range pods {
		pod.OwnerReferences = owners
		if err := c.post(ctx, "pods", pod).Error(); err != nil {
			return err
		}
	}
	return nil
}
