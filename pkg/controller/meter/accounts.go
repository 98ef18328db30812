package meter

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/usage"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
)

const (
	// noQueue is the label of every queue that does not exist. A tenant can put any name into a job.
	noQueue = "<none>"
	// accountRetention is how long an account's series outlive its last job, so that their last values are scraped.
	accountRetention = 10 * time.Minute
)

// accounts counts NPU-seconds by multiplying the NPUs that jobs hold with the time that passes. It does not use the
// totals in a job's status: those include time that another replica has counted, and they can go down.
type accounts struct {
	queueExists func(name string) bool
	jobs        map[types.UID]*holder
	totals      map[metrics.Account]*total
}

// holder is a job, with what has been counted for it.
type holder struct {
	job   *v1.AscendJob
	queue string
	// countedUntil is the end of the time that is in the totals.
	countedUntil time.Time
	// running is the time that was counted as running, and has not proved to be hung.
	running float64
}

type total struct {
	npuSeconds     map[v1.UsageCategory]float64
	undetectedHang float64
	lastUsed       time.Time
}

func newAccounts(queueExists func(string) bool) *accounts {
	return &accounts{
		queueExists: queueExists,
		jobs:        map[types.UID]*holder{},
		totals:      map[metrics.Account]*total{},
	}
}

// holding returns what a job holds now. A job that is being deleted holds nothing, as in usage.OfJob.
func holding(job *v1.AscendJob) (phase v1.UsageCategory, npus int64) {
	open := job.Status.UsageInterval
	switch {
	case open == nil || job.DeletionTimestamp != nil:
		return v1.UsageUnknown, 0
	case !slices.Contains(metrics.Phases, open.Category):
		return v1.UsageUnknown, max(open.NPUs, 0)
	}
	return open.Category, max(open.NPUs, 0)
}

// set starts to count a job, or goes on with a new version of it.
func (a *accounts) set(job *v1.AscendJob, now time.Time) {
	h := a.jobs[job.UID]
	if h == nil {
		h = &holder{job: job, queue: layout.Of(job).Queue(), countedUntil: now}
		a.jobs[job.UID] = h
	}
	_, counted := a.count(h, now)
	if phase, _ := holding(h.job); phase == v1.UsageRunning {
		// A hang is found only after it has lasted. The status then moves that time, which a counter cannot do.
		moved := usage.Stored(&job.Status).NPUSeconds.Hung - usage.Stored(&h.job.Status).NPUSeconds.Hung
		undetected := min(float64(max(moved, 0)), h.running)
		counted.undetectedHang += undetected
		h.running -= undetected
	}
	if job.Generation != h.job.Generation {
		h.queue = layout.Of(job).Queue()
	}
	h.job = job
}

func (a *accounts) remove(uid types.UID, now time.Time) {
	if h := a.jobs[uid]; h != nil {
		a.count(h, now)
		delete(a.jobs, uid)
	}
}

// count adds a job's time up to now to its account.
func (a *accounts) count(h *holder, now time.Time) (metrics.Account, *total) {
	account := metrics.Account{Namespace: h.job.Namespace, Queue: h.queue}
	if !a.queueExists(h.queue) {
		account.Queue = noQueue
	}
	counted := a.totals[account]
	if counted == nil {
		counted = &total{npuSeconds: map[v1.UsageCategory]float64{}}
		a.totals[account] = counted
	}
	phase, npus := holding(h.job)
	npuSeconds := float64(npus) * now.Sub(h.countedUntil).Seconds()
	counted.npuSeconds[phase] += npuSeconds
	counted.lastUsed = now
	if phase == v1.UsageRunning {
		h.running += npuSeconds
	}
	h.countedUntil = now
	return account, counted
}

// read counts every job up to now, and forgets the accounts that have had no job for a while.
func (a *accounts) read(now time.Time) map[metrics.Account]metrics.AccountUsage {
	npus := map[metrics.Account]map[v1.UsageCategory]int64{}
	finishedJobNPUs := map[metrics.Account]int64{}
	for _, h := range a.jobs {
		account, _ := a.count(h, now)
		if npus[account] == nil {
			npus[account] = map[v1.UsageCategory]int64{}
		}
		phase, held := holding(h.job)
		npus[account][phase] += held
		if h.job.DeletionTimestamp == nil {
			finishedJobNPUs[account] += h.job.Status.HeldNPUs
		}
	}
	maps.DeleteFunc(a.totals, func(_ metrics.Account, t *total) bool { return now.Sub(t.lastUsed) > accountRetention })

	all := map[metrics.Account]metrics.AccountUsage{}
	for account, counted := range a.totals {
		all[account] = metrics.AccountUsage{
			NPUs:                     npus[account],
			NPUSeconds:               maps.Clone(counted.npuSeconds),
			UndetectedHangNPUSeconds: counted.undetectedHang,
			FinishedJobNPUs:          finishedJobNPUs[account],
		}
	}
	return all
}
