// Package controller runs AscendJobs. A sync observes a job in the caches, has package lifecycle decide what happens
// next, stores the job's new status, and then creates and deletes its objects. It is not for use outside this module.
package controller

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/evidence"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/kueue"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/meter"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/supervision"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/volcano"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/events"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/fairqueue"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
	tablecache "github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/cache"
)

const (
	// workers is how many jobs are synced at once. Namespaces share them fairly.
	workers = 32
	// maxUnseenStatuses is far above the number of status writes that can be on their way to the cache.
	maxUnseenStatuses = 4096
)

type jobKey = types.NamespacedName

func keyOf(job *v1.AscendJob) jobKey { return jobKey{Namespace: job.Namespace, Name: job.Name} }

// Config is what a Controller works with.
type Config struct {
	Clients    kube.Clients
	Statuses   StatusWriter
	Caches     *informers.Caches
	Tables     *tablecache.Cache
	Schedulers layout.Schedulers
	// Agent is called for each batch of pods, because the CA in its result is rotated.
	Agent    func() render.Agent
	Guard    Guard
	Recorder events.Recorder
	// FairQueuing is whether the cluster has API Priority and Fairness.
	FairQueuing bool
	// KeepEvidence is whether the log and the ranks of a failed attempt are kept.
	KeepEvidence bool
}

// StatusWriter stores a job's status. It fails with a conflict if the job has changed since the given version.
type StatusWriter interface {
	UpdateStatus(context.Context, *v1.AscendJob, *v1.AscendJobStatus) (*v1.AscendJob, error)
}

// Controller runs AscendJobs.
type Controller struct {
	Config
	// jobs is the cache of jobs, with the status writes that it has not seen yet.
	jobs        cache.MutationCache
	states      *jobStates
	queue       *fairqueue.Queue
	requests    *concurrencyLimit
	volcano     *volcano.Client
	kueue       *kueue.Client
	deadChips   nodeIndex[ascend.DeadChip]
	idleChips   nodeIndex[lifecycle.IdleChip]
	supervisors *supervision.Hub
	uptime      uptime
	evidence    *evidence.Collector
	meter       *meter.Meter
}

// New returns a Controller. It must be called before the caches start.
func New(config Config) *Controller {
	maxRequests := maxRequestsWithoutFairQueuing
	if config.FairQueuing {
		maxRequests = maxRequestsInFlight
	}
	queue := fairqueue.New("ascendjob")
	mutations := cache.MutationCacheOptions{MaxCacheSize: maxUnseenStatuses}
	jobs := config.Caches.Jobs.Store()
	c := &Controller{
		Config:   config,
		jobs:     cache.NewIntegerResourceVersionMutationCacheWithOptions(klog.Background(), jobs, mutations),
		states:   newJobStates(),
		queue:    queue,
		requests: newConcurrencyLimit(maxRequests, queue.MustYield),
		volcano:  volcano.NewClient(config.Clients, config.Caches, config.Schedulers),
	}
	c.supervisors = supervision.NewHub(c.supervisorReported)
	c.evidence = evidence.New(evidence.Config{
		Enabled:  config.KeepEvidence,
		Core:     config.Clients.Kube.CoreV1(),
		Recorder: config.Recorder,
		Resume:   queue.Add,
	})
	c.addEventHandlers()
	if config.Schedulers.Kueue {
		c.enableKueue()
	}
	c.exportJobCounts()
	c.meter = newMeter(config.Caches)
	return c
}

// Run syncs jobs until ctx ends. The caches must have synced. Run can be called again after it has returned.
func (c *Controller) Run(ctx context.Context) {
	stopLeading := c.supervisors.Lead()
	defer stopLeading()
	go wait.Until(func() { c.uptime.beat(time.Now()) }, heartbeatPeriod, ctx.Done())
	var metering sync.WaitGroup
	defer metering.Wait()
	metering.Go(func() { c.meter.Run(ctx) })
	c.queue.Serve(ctx, workers, c.allJobs, c.syncAndReportPanic)
	// Another replica leads now. The event handlers would keep adding deleted pods to the state of each job.
	c.states.clear()
}

// Supervisors returns the hub to which the supervisors of this controller's jobs connect.
func (c *Controller) Supervisors() *supervision.Hub { return c.supervisors }

func (c *Controller) allJobs() (keys []jobKey) {
	for _, job := range c.Caches.Jobs.List() {
		keys = append(keys, keyOf(job))
	}
	return append(keys, c.jobsOfWorkloads()...)
}

// getJob returns the newest known version of a job, or nil.
func (c *Controller) getJob(key jobKey) *v1.AscendJob {
	object, _, _ := c.jobs.GetByKey(key.String()) // An informer's store never fails.
	job, _ := object.(*v1.AscendJob)
	return job
}
