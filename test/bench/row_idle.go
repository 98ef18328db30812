package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// These rows fill one cluster, which takes long, and restart the server for each run.

// storedJobs measures a start with many finished jobs in the store, and the writes while the server is then idle.
func (b *bench) storedJobs(ctx context.Context) error {
	count := b.scaled(10000)
	window := time.Duration(count) * time.Millisecond
	return b.onCluster(ctx, func(ctx context.Context, s *cluster) error {
		if err := s.storeFinishedJobs(ctx, count); err != nil {
			return err
		}
		for range b.runs {
			if s.sandbox == nil {
				b.report.omit("stored", "only a sandbox's server can be started again")
			} else {
				serving, working, err := s.restartServer(ctx)
				if err != nil {
					return err
				}
				work := fmt.Sprintf("Start with %d finished jobs → serves jobs and tables", count)
				row := figure{row: "stored", work: work, unit: seconds, target: atMost(10)}
				b.report.record(row, serving.Seconds())
				row.work = "The same → a new job has its pods"
				b.report.record(row, working.Seconds())
			}
			writes, err := s.idleWrites(ctx, window)
			if err != nil {
				return err
			}
			work := fmt.Sprintf("Writes in %s of idling with %d finished jobs", window, count)
			b.report.record(figure{row: "stored", work: work, unit: items, target: never}, writes)
		}
		return nil
	})
}

// storeFinishedJobs writes the status of jobs that never ran, which takes a fraction of the time. They
// are suspended, if the implementation supports that, so that they get no PodGroup.
func (s *cluster) storeFinishedJobs(ctx context.Context, count int) error {
	namespace, err := s.newNamespace(ctx)
	if err != nil {
		return err
	}
	unwatched := &testNamespace{cluster: s, namespace: namespace}
	succeeded := fmt.Appendf(nil, `{"status":{"startTime":%[1]q,"completionTime":%[1]q,
		"replicaStatuses":{"Master":{"succeeded":1},"Worker":{"succeeded":1}},
		"conditions":[{"type":%[2]q,"status":"True","reason":"JobSucceeded",
			"lastUpdateTime":%[1]q,"lastTransitionTime":%[1]q}]}}`,
		time.Now().UTC().Format(time.RFC3339), v1.JobSucceeded)
	err = inParallel(ctx, count, driverConcurrency, func(ctx context.Context, i int) error {
		job := unwatched.job("finished-"+strconv.Itoa(i), 2, usualChips)
		if err := s.submit(ctx, job, `{"spec":{"runPolicy":{"suspend":true}}}`); err != nil {
			return err
		}
		return s.ascend.MindxdlV1().RESTClient().Patch(types.MergePatchType).Namespace(namespace).
			Resource(jobResource.Resource).Name(job.Name).SubResource("status").Body(succeeded).Do(ctx).Error()
	})
	if err != nil {
		return err
	}
	_, err = s.settledRequests(ctx)
	return errors.Join(err, s.awaitIdle(ctx))
}

// idleWrites counts, after earlier work has ended, the writes to kube-apiserver and the changes of jobs.
func (s *cluster) idleWrites(ctx context.Context, window time.Duration) (float64, error) {
	if _, err := s.settledWrites(ctx); err != nil {
		return 0, err
	}
	// On cluster storage, this list causes a write. So the count starts after it.
	jobs := s.metadata.Resource(jobResource)
	list, err := jobs.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return 0, err
	}
	before, err := s.settledWrites(ctx)
	if err != nil {
		return 0, err
	}
	changes, err := jobs.Watch(ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	if err != nil {
		return 0, err
	}
	defer changes.Stop()
	changed, err := countChanges(changes, window)
	if err != nil {
		return 0, err
	}
	after, err := s.writes(ctx)
	return changed + after - before, err
}

func countChanges(changes watch.Interface, window time.Duration) (float64, error) {
	for changed, over := 0.0, time.After(window); ; changed++ {
		select {
		case event, open := <-changes.ResultChan():
			if !open || event.Type == watch.Error {
				return 0, fmt.Errorf("the watch of jobs ended: %v", event.Object)
			}
		case <-over:
			return changed, nil
		}
	}
}

// restartServer ends the sandbox's server. From the start of the next, it times how long until that
// answers through kube-apiserver, and how long until it has created the pods of a new job.
func (s *cluster) restartServer(ctx context.Context) (serving, working time.Duration, err error) {
	ns, err := s.newTestNamespace(ctx)
	if err != nil {
		return 0, 0, err
	}
	old := s.process
	if err := syscall.Kill(int(old), syscall.SIGTERM); err != nil {
		return 0, 0, err
	}
	err = poll(ctx, 10*fastPoll, func() (started bool, err error) {
		if s.process, err = serverProcess(s.sandbox); errors.Is(err, fs.ErrNotExist) {
			return false, nil
		}
		return s.process != old, err
	})
	if err != nil {
		return 0, 0, err
	}
	start := time.Now()
	err = poll(ctx, slowPoll, func() (bool, error) {
		for _, resource := range []string{jobResource.Resource, "ranktables"} {
			request := s.ascend.MindxdlV1().RESTClient().Get().Namespace(ns.namespace).Resource(resource)
			err := request.MaxRetries(0).Do(ctx).Error()
			if err != nil {
				return false, ignoreStartupErrors(err)
			}
		}
		return true, nil
	})
	if err != nil {
		return 0, 0, err
	}
	serving = time.Since(start)
	_, err = ns.start(ctx, ns.job("first", 2, usualChips))
	return serving, time.Since(start), err
}

// ignoreStartupErrors drops the errors that come while the server starts.
func ignoreStartupErrors(err error) error {
	if apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err) ||
		apierrors.IsInternalError(err) || apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

// unrelatedPods compares resident memory with and without many pods that belong to no job. The
// difference can be below zero, since two starts differ by a few MiB.
func (b *bench) unrelatedPods(ctx context.Context) error {
	count := b.scaled(20000)
	return b.onCluster(ctx, func(ctx context.Context, s *cluster) error {
		if s.process == 0 {
			return errNoProcess
		}
		without, err := s.idleMemory(ctx, b.runs)
		if err != nil {
			return err
		}
		namespace, err := s.newNamespace(ctx)
		if err != nil {
			return err
		}
		used, err := s.process.usageOf(func() error {
			return inParallel(ctx, count, driverConcurrency, func(ctx context.Context, i int) error {
				pod := unrelatedPod()
				pod.Name = pod.GenerateName + strconv.Itoa(i)
				request := s.kube.CoreV1().RESTClient().Post().Namespace(namespace).Resource("pods")
				return request.Body(pod).Do(ctx).Error()
			})
		})
		if err != nil {
			return err
		}
		with, err := s.idleMemory(ctx, b.runs)
		if err != nil {
			return err
		}
		for run := range with {
			work := fmt.Sprintf("Memory for each of %d unrelated pods", count)
			memory := figure{row: "unrelated", work: work, unit: kibibytes, target: atMost(1)}
			b.report.record(memory, (with[run]-without[run])/float64(count))
		}
		cpu := figure{row: "unrelated", work: "CPU while they were made (one run)", unit: seconds}
		b.report.record(cpu, used.cpuSeconds)
		return nil
	})
}

// idleMemory reads the memory after each of several restarts. Outside a sandbox it cannot restart the server, so
// it reads only once.
func (s *cluster) idleMemory(ctx context.Context, starts int) (readings []float64, err error) {
	if s.sandbox == nil {
		starts = 1
	}
	for range starts {
		if s.sandbox != nil {
			if _, _, err := s.restartServer(ctx); err != nil {
				return nil, err
			}
		}
		if err := s.awaitIdle(ctx); err != nil {
			return nil, err
		}
		resident, err := s.process.residentBytes()
		if err != nil {
			return nil, err
		}
		readings = append(readings, resident)
	}
	return readings, nil
}
