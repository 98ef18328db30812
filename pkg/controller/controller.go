// Package controller carries out what package lifecycle decides: it gathers what is known of a
// job from the caches, stores the job's next status, and makes and deletes its objects. It is not
// for use outside this module.
package controller

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cluster"
	"github.com/ascendjob/ascendjob-apiserver/pkg/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/render"
	"github.com/ascendjob/ascendjob-apiserver/pkg/tablecache"
)

// workers is how many jobs are served at once.
const workers = 32

type jobKey = types.NamespacedName

// Config is what a Controller works with.
type Config struct {
	Clients    cluster.Clients
	Caches     *cluster.Caches
	Tables     *tablecache.Cache
	Schedulers layout.Schedulers
	Agent      render.Agent
	Recorder   record.EventRecorder
}

// Controller runs AscendJobs.
type Controller struct {
	Config
	queue   cluster.Queue
	lanes   lanes
	retries retryRecord

	mu       sync.Mutex
	memories map[jobKey]*memory
}

// New returns a Controller. It must be called before the caches run.
func New(config Config) *Controller {
	c := &Controller{
		Config:   config,
		queue:    cluster.NewQueue("ascendjob"),
		lanes:    newLanes(sharedLanes),
		memories: map[jobKey]*memory{},
	}
	c.watch()
	return c
}

// Run works until ctx ends. It must be called only once the caches have filled.
func (c *Controller) Run(ctx context.Context) { c.queue.Serve(ctx, workers, c.sync) }

// sync is one pass over one job.
func (c *Controller) sync(ctx context.Context, key jobKey) error {
	job := c.Caches.Jobs.Get(key.Namespace, key.Name)
	memory := c.remember(key, job)
	if job == nil {
		return nil
	}
	job = memory.latest(job)

	observed, err := c.observe(ctx, job, memory)
	if err != nil {
		return err
	}
	decision := lifecycle.Decide(observed)

	job, err = c.storeStatus(ctx, job, decision.Status, memory)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil // The cache is about to hear of the change, and will call us again.
	} else if err != nil {
		return err
	}
	for _, event := range decision.Events {
		c.Recorder.Event(job, event.Type, event.Reason, event.Message)
	}

	pass := &pass{Controller: c, key: key, job: job, gang: observed.Gang, memory: memory}
	err = pass.carryOut(ctx, observed, decision)

	if !decision.Revisit.IsZero() {
		c.queue.AddAfter(key, time.Until(decision.Revisit))
	}
	if !observed.Volcano.Installed && decision.Status.CompletionTime == nil && len(c.Schedulers.Grouped(observed.Gang)) > 0 {
		c.queue.AddAfter(key, cluster.InstallPollInterval)
	}
	if memory.awaitsCaches() {
		c.queue.AddAfter(key, cachePatience)
	}
	return err
}

func (c *Controller) storeStatus(ctx context.Context, job *v1.AscendJob, status v1.AscendJobStatus, memory *memory) (*v1.AscendJob, error) {
	if equality.Semantic.DeepEqual(job.Status, status) {
		return job, nil
	}
	next := *job
	next.Status = status
	stored, err := c.Clients.Jobs.MindxdlV1().AscendJobs(job.Namespace).UpdateStatus(ctx, &next, metav1.UpdateOptions{})
	if err == nil {
		memory.stored = stored
	}
	return stored, err
}

// remember returns the memory of a job, and drops that of any other of its name. job may be nil.
func (c *Controller) remember(key jobKey, job *v1.AscendJob) *memory {
	c.mu.Lock()
	defer c.mu.Unlock()
	if job == nil {
		delete(c.memories, key)
		return nil
	}
	if known := c.memories[key]; known == nil || known.uid != job.UID {
		c.memories[key] = &memory{uid: job.UID}
	}
	return c.memories[key]
}

// recall returns the memory of a job, or nil.
func (c *Controller) recall(key jobKey) *memory {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.memories[key]
}

func (c *Controller) clusterDIP() string {
	for _, service := range c.Caches.ClusterD.List() {
		if ip := service.Spec.ClusterIP; ip != corev1.ClusterIPNone {
			return ip
		}
	}
	return ""
}
