//go:build !race

package lifecycle

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/volcano"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// TestRandomRestores takes backups all through a random history, and restores one after each event. The invariant is
// that running pods live: a pod that would have lived without the restore also lives with it.
func TestRandomRestores(t *testing.T) {
	seen := map[string]int{}
	count := historyCount() / 10
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		m := newModel(t, seed, seen)
		unstarted := m.job.DeepCopy()
		unstarted.Status = InitialStatus(metav1.NewTime(m.now))
		backups := []*v1.AscendJob{unstarted}
		m.addLimits(unstarted)
		for range 14 {
			m.randomEvent()
			if limit := m.job.Spec.RunPolicy.ActiveDeadlineSeconds; limit != nil && m.random.IntN(4) == 0 {
				m.edit(fixture.Deadline(*limit + 200))
			}
			backups = append(backups, m.job.DeepCopy())
			for range m.random.IntN(4) {
				m.progress()
				backups = append(backups, m.job.DeepCopy())
			}
			m.checkRestore(backups[m.random.IntN(len(backups))])
			m.checkRestore(backups[max(len(backups)-1-m.random.IntN(6), 0)])
		}
	}
	for _, event := range []string{
		"a stale backup", "an edited job", "a newer gang under a backup that passes for current",
	} {
		if seen[event] < int(count)/20 {
			t.Errorf("too few restores have %s to prove anything: %v", event, seen)
		}
	}
}

// addLimits gives the job, and its first backup, the settings under which an old record is most dangerous.
func (m *model) addLimits(backup *v1.AscendJob) {
	for _, option := range []fixture.Option{
		fixture.Deadline(150), fixture.Clean(v1.CleanPodPolicyAll),
		fixture.Annotation(ascend.AnnotationSchedulePolicy, ascend.PolicyMultilevel),
	} {
		if m.random.IntN(2) == 0 {
			option(m.job)
			option(backup)
		}
	}
}

func (m *model) checkRestore(backup *v1.AscendJob) {
	// A pod that has just failed is a matter for the job's policy, which knows only the attempts in the backup.
	if m.job.Status.CompletionTime == nil && slices.ContainsFunc(m.sorted(), hasFailed) {
		return
	}
	undisturbed := m.fork()
	restored := m.fork()
	survivors := undisturbed.survivors()
	// A gang that stays short of pods does not train. Its timeouts may end it a little sooner or later.
	incomplete := m.job.Status.CompletionTime == nil &&
		len(undisturbed.running()) < layout.Current(undisturbed.job).Pods()
	if len(survivors) == 0 || incomplete {
		return
	}

	restored.job = backup.DeepCopy()
	edited := backup.Generation != m.job.Generation
	ended := backup.Status.CompletionTime == nil && m.job.Status.CompletionTime != nil
	succeeded := !bytes.Equal(backup.Status.SucceededPods, m.job.Status.SucceededPods)
	restarted := backup.Status.Attempt != m.job.Status.Attempt ||
		backup.Status.GangGeneration != m.job.Status.GangGeneration
	var notes []string
	// The controller does not wait for the checkpoint of a restart, which may thus have been lost.
	if edited || ended || succeeded || restarted && m.random.IntN(2) == 0 {
		m.seen["a stale backup"]++
		groups := volcano.State{Installed: true, PodGroup: restored.group, Queue: &scheduling.Queue{}}
		notes = Restore(restored.job, SinceBackup{
			Pods: m.sorted(), Gate: groups, Scheduler: groups.Scheduler(),
			Grouped: true, Edited: edited || m.random.IntN(4) == 0, Now: m.now,
		})
	} else if backup.Status.GangGeneration != m.job.Status.GangGeneration {
		m.seen["a newer gang under a backup that passes for current"]++
	}
	if edited {
		m.seen["an edited job"]++
	}
	if lost := survivors.Difference(restored.survivors()); len(lost) > 0 {
		m.t.Fatalf("with -seed %d -histories 10: a restore costs %d running pods\nnotes: %q\n"+
			"backup: %s\nbefore: %s\nafter: %s",
			m.seed, len(lost), notes, summary(backup), summary(m.job), summary(restored.job))
	}
}

// fork returns a copy of the cluster with a controller that has just started. Its nodes have no spare capacity, so that
// no elastic job gives up its pods to grow.
func (m *model) fork() *model {
	fork := *m
	fork.random = rand.New(rand.NewPCG(m.seed, 1))
	fork.job = m.job.DeepCopy()
	fork.group = m.group.DeepCopy()
	fork.probe = m.probe.DeepCopy()
	fork.pods = maps.Clone(m.pods)
	fork.cache = maps.Clone(m.cache)
	fork.expected = maps.Clone(m.expected)
	fork.pending = slices.Clone(m.pending)
	fork.deletedPods = nil
	fork.capacity = min(m.capacity, layout.Current(m.job).Pods())
	fork.unchecked = true
	fork.crashed = map[int32]bool{}
	fork.seen = map[string]int{}
	fork.restartController()
	return &fork
}

// survivors returns the pods that run now, and still do after a few quiet minutes.
func (m *model) survivors() sets.Set[types.UID] {
	running := func() sets.Set[types.UID] {
		uids := sets.New[types.UID]()
		for _, pod := range m.running() {
			if !m.hasBackup(pod) { // ClusterD is about to delete it.
				uids.Insert(pod.UID)
			}
		}
		return uids
	}
	alive := running()
	for round := 0; round < 8 && len(alive) > 0; round++ {
		m.quietRound()
		m.now = m.now.Add(20 * time.Second)
		alive = alive.Intersection(running())
	}
	return alive
}

func summary(job *v1.AscendJob) string {
	encoded, _ := json.Marshal([]any{job.Spec.RunPolicy, job.Spec.FailurePolicy, job.Spec.Elastic, job.Status})
	return fmt.Sprintf("generation %d, %d Workers, %s", job.Generation, layout.Of(job).Workers(), encoded)
}
