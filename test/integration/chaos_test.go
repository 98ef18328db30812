package integration

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

var (
	longChaos = flag.Bool("long-chaos", false,
		"Have TestChaos run 200 jobs and kill the server 20 times, and run TestNoFalseHangs.")
	chaosSeed = flag.Uint64("chaos-seed", 1, "The seed of TestChaos and TestNoFalseHangs.")
)

// tally is what has been done to one job.
type tally struct {
	attempt, restarts int32
	gang, counts      bool
}

func TestChaos(t *testing.T) {
	t.Parallel()
	jobs := 30
	kills := 3
	if *longChaos {
		jobs = 200
		kills = 20
	}
	random := rand.New(rand.NewPCG(*chaosSeed, 0))
	ns := harness.Start(t, "--nodes", fmt.Sprint(jobs/2)).Namespace(t, "default")
	tallies := map[string]*tally{}
	for i := range jobs {
		limit := ptr.To[int32](100)
		kind := []Option{
			Policy(v1.FailurePolicy{MaxRestarts: limit}),
			Policy(v1.FailurePolicy{MaxRestarts: limit, RestartScope: v1.RestartScopePod}),
			Restart(v1.RestartPolicyExitCode),
		}[i%3]
		job := Job(Named(fmt.Sprint("j", i)), Size(1, 1), kind)
		tallies[ns.Create(job).Name] = &tally{gang: i%3 == 0, counts: i%3 == 2}
	}

	// The pod to fail belongs to the current attempt, so that the count of restarts is known exactly.
	awaitCalm := func() (newest map[string]string) {
		harness.Eventually(t, func(ct *assert.CollectT) {
			list, err := ns.Jobs.List(t.Context(), metav1.ListOptions{})
			require.NoError(ct, err)
			require.Len(ct, list.Items, jobs)
			byUID := map[types.UID]string{}
			for _, job := range list.Items {
				status := job.Status
				want := tallies[job.Name]
				require.Equal(ct, v1.JobRunning, status.State, "%s: %+v", job.Name, status)
				require.Equal(ct, []int32{want.attempt, want.restarts, 2},
					[]int32{status.Attempt, status.Restarts, status.ReadyPods}, "%s: %+v", job.Name, status)
				require.Len(ct, status.Attempts, int(min(want.attempt, 10)))
				byUID[job.UID] = job.Name
			}
			pods := ns.ListPods(ct)
			require.Len(ct, pods, 2*jobs)
			newest = map[string]string{}
			for _, pod := range pods {
				job := byUID[metav1.GetControllerOf(&pod).UID]
				require.NotEmpty(ct, job, "%s is an orphan", pod.Name)
				if ascend.Version(&pod) == tallies[job].attempt {
					newest[job] = pod.Name
				} else {
					require.False(ct, tallies[job].gang, "%s has outlived its attempt", pod.Name)
				}
			}
		})
		return newest
	}

	// Every job gets a failure once in five rounds. With many more failures, a job would spend minutes in back-off.
	var spared []int
	for range kills {
		newest := awaitCalm()
		awaitReturn := func() {}
		if len(spared) == 0 {
			spared = random.Perm(jobs)
		}
		victims := spared[:jobs/5]
		spared = spared[jobs/5:]
		fatal := random.IntN(len(victims))
		for i, victim := range victims {
			name := fmt.Sprint("j", victim)
			tally := tallies[name]
			crash := random.IntN(3) > 0
			if tally.attempt++; crash || tally.counts {
				tally.restarts++
			}
			if crash {
				ns.Annotate(newest[name], map[string]string{simulator.AnnotationExitCode: "137"})
			} else {
				ns.DeletePod(newest[name])
			}
			if i == fatal {
				<-time.After(time.Duration(random.IntN(100)) * time.Millisecond) // To hit any point of a restart.
				awaitReturn = ns.KillServer(t)
			}
		}
		awaitReturn()
	}
	awaitCalm()
	assert.Len(t, ns.PodGroups(t), jobs)
}
