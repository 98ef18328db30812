package signs

import (
	"slices"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
)

const (
	maxCounters = 64
	// A counter must have run for at least these times to take over from one that has reached its total, and from one
	// that has not.
	takeOverFinished  = time.Minute
	takeOverAbandoned = 30 * time.Minute
)

// counter is the state of one sequence of steps in the output.
type counter struct {
	id counterID
	// recent has the last two steps. Ranks that repeat their last lines alternate between them.
	recent [2]int64
	epoch  int64
	// offset is the sum of the earlier epochs' steps, and longestEpoch the highest step in any epoch.
	offset, longestEpoch int64
	// started is when this pass through the steps began. An evaluation has many passes.
	started, changed time.Time
}

// stepTracker follows all counters, and decides which of them is the training.
type stepTracker struct {
	// counters has the most recently seen counter last.
	counters []*counter
	training *counter
	speed    speedometer

	hasStep      bool
	step, total  int64
	lastProgress time.Time
	lastChore    time.Time
}

func (t *stepTracker) add(r reading, now time.Time) {
	c, isNew := t.counterFor(r.counter, now)
	advanced := c.update(r, now)
	if r.counter.kind == chore {
		if advanced {
			t.lastChore = later(t.lastChore, now)
		}
		return
	}

	// A log whose total changes, or is not always printed, goes on counting where it was.
	fitsTotal := c.id.total == 0 || t.total == 0 || isNew && c.id.total > t.total/2
	continues := !r.bar && fitsTotal && r.step >= t.step
	if r.counter.kind != evaluation && c != t.training && t.yieldsTo(c, continues) {
		t.training = c
		if !continues {
			t.speed = speedometer{}
		}
	}
	if !advanced {
		return
	}
	t.lastProgress = later(t.lastProgress, now)
	if c == t.training {
		t.hasStep = true
		t.step = c.offset + r.step
		t.total = c.id.total
		t.speed.add(t.step, now)
	}
}

func (t *stepTracker) counterFor(id counterID, now time.Time) (c *counter, isNew bool) {
	i := slices.IndexFunc(t.counters, func(c *counter) bool { return c.id == id })
	switch {
	case i >= 0:
		c = t.counters[i]
		t.counters = slices.Delete(t.counters, i, i+1)
	case t.training != nil && t.training.id == id:
		c = t.training
	default:
		c = &counter{id: id, recent: [2]int64{-1, -1}, started: now, changed: now}
		isNew = true
	}
	if len(t.counters) == maxCounters {
		t.counters = slices.Delete(t.counters, 0, 1)
	}
	t.counters = append(t.counters, c)
	return c, isNew
}

// update reports whether the reading is a new step.
func (c *counter) update(r reading, now time.Time) bool {
	last := c.recent[0]
	switch {
	case r.opening:
		c.recent = [2]int64{r.step, r.step}
		c.epoch = r.epoch
		c.started = now
		c.changed = now
		return false
	case r.epoch == c.epoch && slices.Contains(c.recent[:], r.step):
		return false
	case r.epoch == c.epoch-1 && r.epoch > 0 && r.step >= last && r.perEpoch:
		// Another rank is still printing the end of the last epoch.
		return false
	}

	if r.perEpoch {
		if r.epoch < c.epoch {
			c.offset = 0
		} else if last >= 0 {
			c.offset = min(c.offset+(r.epoch-c.epoch)*c.longestEpoch, 1<<53)
		}
		c.longestEpoch = max(c.longestEpoch, r.step)
	}
	if r.step < last {
		c.started = now
	}
	if r.epoch != c.epoch {
		last = r.step
	}
	c.recent = [2]int64{r.step, last}
	c.epoch = r.epoch
	c.changed = now
	return true
}

// yieldsTo reports whether the candidate is more likely the training than the present choice. Hugging Face gives
// neither its training nor its evaluation a label, so only their order and length tell them apart.
func (t *stepTracker) yieldsTo(candidate *counter, continues bool) bool {
	present := t.training
	if present == nil || candidate.id.kind > present.id.kind {
		return true
	}
	sameKind := candidate.id.kind == present.id.kind
	if sameKind && continues {
		return true
	}
	presentRan := present.changed.Sub(present.started)
	candidateRan := candidate.changed.Sub(later(candidate.started, present.changed))
	if finished := present.id.total > 0 && present.recent[0] >= present.id.total; !finished {
		return candidateRan > max(takeOverAbandoned, presentRan)
	}
	// What has finished was either a preparation, or the training before its last evaluation.
	wasBrief := presentRan < takeOverFinished
	return sameKind && wasBrief && candidate.id.total > present.id.total ||
		candidateRan > max(takeOverFinished, presentRan)
}

func (t *stepTracker) sign(now time.Time) *heartbeat.Steps {
	if t.lastProgress.IsZero() {
		return nil
	}
	steps := &heartbeat.Steps{Age: heartbeat.MillisOf(now.Sub(t.lastProgress)), Step: t.step}
	if t.total >= t.step {
		steps.Total = t.total
		steps.Remaining = t.speed.timeFor(t.total - t.step)
	}
	return steps
}
