// Package controller carries out what package lifecycle decides: it gathers what is known of a
// job from the caches, stores the job's next status, and makes and deletes its objects. It is not
// for use outside this module.
package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/events"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/fairqueue"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	tablecache "github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/cache"
)

// workers is how many jobs are synced at once. Namespaces share them fairly.
const workers = 32

type jobKey = types.NamespacedName

// Config is what a Controller works with.
type Config struct {
	Clients    kube.Clients
	Statuses   StatusWriter
	Caches     *informers.Caches
	Tables     *tablecache.Cache
	Schedulers layout.Schedulers
	// Agent is asked for each batch of pods, since the authority in it is rotated.
	Agent    func() render.Agent
	Guard    Guard
	Recorder events.Recorder
	// FairQueuing is whether the cluster has priority and fairness.
	FairQueuing bool
}

// StatusWriter gives a job a status, unless it has changed since that version of it.
type StatusWriter interface {
	UpdateStatus(context.Context, *v1.AscendJob, *v1.AscendJobStatus) (*v1.AscendJob, error)
}

// Controller runs AscendJobs.
type Controller struct {
	Config
	queue    *fairqueue.Queue
	lanes    *lanes
	retries  retryRecord
	hardware hardware
	uptime   uptime

	mu       sync.Mutex
	memories map[jobKey]*memory
}

// New returns a Controller. It must be called before the caches run.
func New(config Config) *Controller {
	shared := unqueuedLanes
	if config.FairQueuing {
		shared = wideLanes
	}
	queue := fairqueue.New("ascendjob")
	c := &Controller{
		Config:   config,
		queue:    queue,
		lanes:    newLanes(shared, queue.MustMakeWay),
		memories: map[jobKey]*memory{},
	}
	c.watch()
	c.exportCounts()
	return c
}

// Run works until ctx ends. It must be called only once the caches have filled, and may be called
// again.
func (c *Controller) Run(ctx context.Context) {
	go wait.Until(func() { c.uptime.beat(time.Now()) }, heartbeatPeriod, ctx.Done())
	c.queue.Serve(ctx, workers, c.allJobs, c.syncContained)

	// Another replica leads now. The event handlers would go on adding deleted pods to each job that we remember.
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.memories)
}

func (c *Controller) allJobs() (keys []jobKey) {
	for _, job := range c.Caches.Jobs.List() {
		keys = append(keys, keyOf(job))
	}
	return keys
}

// sync is one pass over one job.
func (c *Controller) sync(ctx context.Context, key jobKey) error {
	job := c.Caches.Jobs.Get(key.Namespace, key.Name)
	if job == nil {
		c.forget(key)
		return nil
	}
	memory := c.remember(key, job)
	if stored.IsPlaceholder(job) {
		return nil // Without its spec, nothing can be decided about its pods.
	}
	job = memory.latest(job)

	observed, err := c.observe(ctx, job, memory)
	if err != nil {
		return err
	}
	memory.pace.setPods(len(observed.Pods))
	decision := lifecycle.Decide(observed)
	if startsPromptly(decision, memory) {
		c.queue.MakeWayFor(key)
	}
	if err := c.checkpointBefore(ctx, observed, decision, memory); err != nil {
		return errors.Join(err, c.reportStall(ctx, job, memory, "CheckpointFailed", err.Error()))
	}
	if attempts := decision.Status.Attempts; decision.NewCause {
		c.addFaults(ctx, &attempts[len(attempts)-1].Cause)
	}

	job, err = c.storeStatus(ctx, job, decision.Status, memory)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil // The cache is about to hear of the change, and will call us again.
	} else if err != nil {
		return err
	}
	c.checkpointAfter(&observed.Gang.Job.Status, job)
	if kept := memory.departures.markRead(len(observed.Departed), observed.Now); kept > 0 {
		c.queue.AddAfter(key, kept)
	}
	measure(observed, decision)
	c.recordEvents(job, decision.Events)
	if job.Status.CompletionTime != nil && observed.Gang.Job.Status.CompletionTime == nil {
		// The next sync cleans up, after a checkpoint of the job's end.
		memory.checkpointed = false
		c.queue.Add(key)
		return nil
	}
	return c.apply(ctx, job, observed, decision, memory)
}

// apply acts on a decision whose status the job has, and says when to sync the job again.
func (c *Controller) apply(ctx context.Context, job *v1.AscendJob, observed lifecycle.Observed, decision lifecycle.Decision, memory *memory) error {
	key := keyOf(job)
	if decision.Acts() {
		if err := c.Guard.Verify(ctx); err != nil {
			return err
		}
	}
	pass := &pass{Controller: c, key: key, job: job, gang: layout.Current(job), memory: memory}
	err := pass.carryOut(ctx, observed, decision)

	if !decision.Revisit.IsZero() {
		c.queue.AddAfter(key, time.Until(decision.Revisit))
	}
	if !observed.Volcano.Installed && decision.Status.CompletionTime == nil && len(c.Schedulers.Grouped(observed.Gang)) > 0 {
		c.queue.AddAfter(key, informers.InstallPollInterval)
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
	stored, err := c.Statuses.UpdateStatus(ctx, job, &status)
	if err == nil {
		memory.stored = stored
	} else if apierrors.ReasonForError(err) == names.ReasonStoreFull {
		c.Recorder.Event(job, corev1.EventTypeWarning, names.ReasonStoreFull, "the job's status is out of date, because "+err.Error())
	}
	return stored, err
}

// reportStall says in a job's status, and in an event, which fault of the server holds the job up.
func (c *Controller) reportStall(ctx context.Context, job *v1.AscendJob, memory *memory, reason, message string) error {
	memory.lastStall = time.Now()
	decision := lifecycle.Stalled(job, reason, message, memory.lastStall)
	if _, err := c.storeStatus(ctx, job, decision.Status, memory); err != nil {
		return kube.IgnoreStale(err)
	}
	c.recordEvents(job, decision.Events)
	return nil
}

func (c *Controller) recordEvents(job *v1.AscendJob, events []lifecycle.Event) {
	for _, event := range events {
		c.Recorder.Event(job, event.Type, event.Reason, event.Message)
	}
}

// remember returns the memory of a job, and drops that of any other of its name.
func (c *Controller) remember(key jobKey, job *v1.AscendJob) *memory {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.memories[key]; known == nil || known.uid != job.UID {
		c.memories[key] = &memory{uid: job.UID, pace: newPace()}
	}
	return c.memories[key]
}

// forget drops the memory of a job that has been deleted.
func (c *Controller) forget(key jobKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.memories, key)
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
