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
// all that the implementation sends until it is idle, with the renewals of its Lease.
func (b *bench) manyJobs(ctx context.Context) error {
	count := b.scaled(200)
	return b.eachRun(ctx, func(ctx context.Context, s *cluster, run int) error {
		var requests requestCounts
		measured, floor, err := alternate(run,
			func() (took time.Duration, err error) {
				took, requests, err = s.timeMany(ctx, count)
				return took, err
			},
			func() (time.Duration, error) { return s.floorOfMany(ctx, b.floor, count) })
		if err != nil {
			return err
		}
		work := fmt.Sprintf("%d two-pod jobs at once → all pods exist", count)
		duration := figure{row: "many", work: work, unit: seconds, target: timesFloor(1.5)}
		b.report.compare(duration, measured.Seconds(), floor.Seconds())
		toCreate := figure{row: "many", work: "Requests to kube-apiserver for each job", unit: items, target: atMost(8)}
		b.report.record(toCreate, (requests.created-requests.before)/float64(count))
		toRun := figure{row: "many", work: "The same, until its pods run", unit: items}
		b.report.record(toRun, (requests.running-requests.before)/float64(count))
		return nil
	})
}

// requestCounts are readings of the counter of requests.
type requestCounts struct{ before, created, running float64 }

func (ns *testNamespace) smallJobs(count int) (jobs []*v1.AscendJob) {
	for i := range count {
		jobs = append(jobs, ns.job("small-"+strconv.Itoa(i), 2, usualChips))
	}
	return jobs
}

func (s *cluster) timeMany(ctx context.Context, count int) (took time.Duration, requests requestCounts, err error) {
	ns, err := s.newTestNamespace(ctx)
	if err != nil {
		return 0, requests, err
	}
	jobs := ns.smallJobs(count)
	if requests.before, err = s.settledRequests(ctx); err != nil {
		return 0, requests, err
	}
	took, err = timed(func() error {
		submit := func(ctx context.Context, i int) error { return s.submit(ctx, jobs[i]) }
		if err := inParallel(ctx, count, driverConcurrency, submit); err != nil {
			return err
		}
		return ns.awaitCreated(ctx, 2*count)
	})
	if err != nil {
		return 0, requests, err
	}
	if requests.created, err = s.settledRequests(ctx); err != nil {
		return 0, requests, err
	}
	if err := ns.runPods(ctx, ns.podNames(), usualChips); err != nil {
		return 0, requests, err
	}
	for _, job := range jobs {
		if err := ns.awaitActive(ctx, job); err != nil {
			return 0, requests, err
		}
	}
	requests.running, err = s.settledRequests(ctx)
	return took, requests, err
}

// floorOfMany stores, for each job, its owner ConfigMap, PodGroup, Service and pods. The PodGroup is admitted
// as a job's is, but the floor does not wait for that, and writes no status and no events.
func (s *cluster) floorOfMany(ctx context.Context, writeMethod method, count int) (time.Duration, error) {
	c, err := s.newBareClient(ctx, writeMethod)
	if err != nil {
		return 0, err
	}
	jobs := c.smallJobs(count)
	pods := make([][]*corev1.Pod, count)
	for i, job := range jobs {
		pods[i] = renderPods(job)
	}
	took, err := timed(func() error {
		create := func(ctx context.Context, i int) error { return c.createAll(ctx, jobs[i], pods[i]) }
		if err := inParallel(ctx, count, c.concurrency, create); err != nil {
			return err
		}
		return c.awaitCreated(ctx, 2*count)
	})
	if err != nil {
		return 0, err
	}
	return took, s.awaitIdle(ctx)
}

func (c *bareClient) createAll(ctx context.Context, job *v1.AscendJob, pods []*corev1.Pod) error {
	owners, err := c.createOwner(ctx, job)
	if err != nil {
		return err
	}
	job.UID = owners[0].UID
	renderer := rendererOf(job)
	group := renderer.PodGroup()
	service := renderer.Service("")
	group.OwnerReferences = owners
	service.OwnerReferences = owners
	request := c.volcano.SchedulingV1beta1().RESTClient().Post().Namespace(c.namespace).Resource("podgroups")
	if err := request.Body(group).Do(ctx).Error(); err != nil {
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
