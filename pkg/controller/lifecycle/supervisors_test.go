package lifecycle

import (
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// fakeSupervisor follows the protocol, for a command whose behaviour the test sets.
type fakeSupervisor struct {
	pod             *corev1.Pod
	attempt, target int32
	phase           heartbeat.Phase
	started         time.Time
	exit            *heartbeat.Exit
	exited          time.Time

	step                               int64
	stepped, printed, firstPrint, busy time.Time
	collectives                        *heartbeat.Collectives
	frozen                             bool

	// unkillable keeps the phase Stopping. silent cuts the connection.
	unkillable, silent bool
	lastReport         time.Time
}

func (s *fakeSupervisor) report(now time.Time) heartbeat.Report {
	age := func(at time.Time) heartbeat.Millis { return heartbeat.MillisOf(now.Sub(at)) }
	report := heartbeat.Report{Attempt: s.attempt, Target: s.target, Phase: s.phase, Age: age(s.started)}
	if s.exit != nil {
		report.Exit = &heartbeat.Exit{Code: s.exit.Code, Message: s.exit.Message, Age: age(s.exited)}
	}
	if !s.stepped.IsZero() {
		remaining := heartbeat.MillisOf(seconds(1000 - s.step))
		report.Steps = &heartbeat.Steps{Age: age(s.stepped), Step: s.step, Total: 1000, Remaining: remaining}
	}
	if !s.printed.IsZero() {
		report.Output = &heartbeat.Output{Age: age(s.printed), Span: heartbeat.MillisOf(s.printed.Sub(s.firstPrint))}
	}
	if !s.busy.IsZero() {
		report.BusyAge = ptr.To(age(s.busy))
	}
	if s.collectives != nil {
		report.Collectives = ptr.To(*s.collectives)
		report.Collectives.Age = report.Age
	}
	report.Frozen = s.frozen
	return report
}

func (s *fakeSupervisor) print(now time.Time) {
	s.printed = now
	if s.firstPrint.IsZero() {
		s.firstPrint = now
	}
}

func (s *fakeSupervisor) advance(now time.Time) {
	s.step++
	s.stepped = now
	s.print(now)
}

// obey acts on a directive, and reports whether that has changed anything.
func (s *fakeSupervisor) obey(directive heartbeat.Directive, now time.Time) bool {
	before := *s
	s.target = max(s.target, directive.Attempt)
	switch {
	case s.target > s.attempt && s.phase == heartbeat.Running:
		s.phase = heartbeat.Stopping
	case s.phase == heartbeat.Stopping && !s.unkillable:
		s.phase = heartbeat.Stopped
	case s.phase != heartbeat.Stopped:
	case directive.Attempt == s.target && s.target > s.attempt && directive.Start:
		*s = fakeSupervisor{pod: s.pod, attempt: s.target, target: s.target, phase: heartbeat.Running, started: now}
	case directive.Attempt <= s.attempt && !directive.Hold:
		fixture.ExitAt(s.pod, ptr.Deref(s.exit, heartbeat.Exit{Code: 143}).Code, now)
		return true
	}
	return *s != before
}

// supervisedWorld is a world whose running pods have supervisors. Like the controller, it syncs only on news, and when
// the last decision has asked for it.
type supervisedWorld struct {
	*world
	supervisors map[types.UID]*fakeSupervisor
	// down is set while no server runs.
	down bool
	// writes counts the changes of the status.
	writes int
}

func supervised(t testing.TB, supervisor v1.Supervisor, options ...fixture.Option) *supervisedWorld {
	w := &supervisedWorld{
		world:       running(t, append(options, fixture.Supervised(supervisor))...),
		supervisors: map[types.UID]*fakeSupervisor{},
	}
	w.restartServer()
	w.exchange()
	return w
}

// of returns the supervisor of a pod that is named without the job's prefix.
func (w *supervisedWorld) of(name string) *fakeSupervisor {
	return w.supervisors[w.pods["j-"+name].UID]
}

// all returns the supervisors of the running pods, in the order of their names.
func (w *supervisedWorld) all() (all []*fakeSupervisor) {
	for _, name := range slices.Sorted(maps.Keys(w.pods)) {
		pod := w.pods[name]
		if !commandRuns(pod) {
			continue
		}
		if w.supervisors[pod.UID] == nil {
			w.supervisors[pod.UID] = &fakeSupervisor{
				pod: pod, attempt: ascend.Version(pod), phase: heartbeat.Running, started: w.Now,
			}
		}
		all = append(all, w.supervisors[pod.UID])
	}
	return all
}

func (w *supervisedWorld) restartServer() {
	w.down = false
	w.Reports = Reports{}
	w.ActiveSince = w.Now
	w.sync()
}

func (w *supervisedWorld) sync() {
	before := w.job.Status.DeepCopy()
	w.settle()
	if !equality.Semantic.DeepEqual(*before, w.job.Status) {
		w.writes++
	}
}

// talk lets one supervisor obey and report, and reports whether the server has news.
func (w *supervisedWorld) talk(s *fakeSupervisor) (news bool) {
	if s.silent || w.down {
		return false
	}
	directive := *w.last.Directive
	changed := s.obey(directive, w.Now)
	before := w.Reports[s.pod.UID]
	now := s.report(w.Now)
	news = changed || before == nil || before.Phase != now.Phase || before.Steps == nil && now.Steps != nil
	if news || w.Now.Sub(s.lastReport) >= directive.Interval.Duration() {
		w.Reports[s.pod.UID] = &Report{Report: now, Received: w.Now}
		s.lastReport = w.Now
	}
	return news
}

// exchange lets the supervisors and the server talk until neither has news.
func (w *supervisedWorld) exchange() {
	for news := true; news; {
		news = false
		for _, s := range w.all() {
			news = w.talk(s) || news
		}
		if due := !w.last.RequeueAt.IsZero() && !w.Now.Before(w.last.RequeueAt); !w.down && (news || due) {
			before := *w.last.Directive
			w.sync()
			news = news || *w.last.Directive != before
		}
	}
}

// pass lets time pass. In each second, it calls each of the functions.
func (w *supervisedWorld) pass(period time.Duration, eachSecond ...func()) {
	for end := w.Now.Add(period); w.Now.Before(end); {
		w.Now = w.Now.Add(time.Second)
		for _, do := range eachSecond {
			do()
		}
		w.exchange()
	}
}

// train prints a step on the last rank only, as MindSpeed does.
func (w *supervisedWorld) train() { w.of("worker-1").advance(w.Now) }

// endCommand lets a command exit by itself. The server does not know yet.
func (w *supervisedWorld) endCommand(name string, code int32) {
	s := w.of(name)
	s.exit = &heartbeat.Exit{Code: code, Message: "the last words of " + name}
	s.exited = w.Now
	s.phase = heartbeat.Stopping
}

func (w *supervisedWorld) crash(name string, code int32) {
	w.endCommand(name, code)
	w.exchange()
}

func (w *supervisedWorld) progress() v1.Progress {
	return ptr.Deref(w.job.Status.Progress, v1.Progress{})
}

func (w *supervisedWorld) isHung() bool { return w.progress().HungSince != nil }

func (w *supervisedWorld) countEvents(reason string) (count int) {
	for _, event := range w.events {
		if event.Reason == reason {
			count++
		}
	}
	return count
}
