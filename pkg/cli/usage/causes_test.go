package usage

import (
	"testing"

	"github.com/stretchr/testify/assert"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestRestartsAndLostTimeByCause(t *testing.T) {
	const crash, lost, hung = v1.CausePodFailed, v1.CauseNodeLost, v1.CauseHung
	type history = []fixture.Option
	exact := func(cause v1.CauseType, restarts, npuSeconds int64) Loss {
		return Loss{Cause: cause, Restarts: restarts, NPUSeconds: npuSeconds, NPUHours: hours(npuSeconds)}
	}
	estimated := func(cause v1.CauseType, restarts, npuSeconds int64) Loss {
		loss := exact(cause, restarts, npuSeconds)
		loss.Estimated = true
		return loss
	}
	for name, test := range map[string]struct {
		history history
		want    []Loss
	}{
		"one cause is exact": {history{restarted(3, crash)}, []Loss{exact(crash, 3, 100)}},
		"shares lose no second": {
			history{restarted(1, crash), restarted(1, lost), restarted(1, v1.CauseSuspended)},
			[]Loss{estimated(v1.CauseSuspended, 1, 34), estimated(lost, 1, 33), estimated(crash, 1, 33)},
		},
		"only ten records are kept": {
			history{restarted(15, lost), restarted(10, crash)},
			[]Loss{estimated(CauseEarlier, 15, 60), estimated(crash, 10, 40)},
		},
		"the first release kept no records": {
			history{func(job *v1.AscendJob) { job.Status.Restarts = 2 }}, []Loss{exact(CauseEarlier, 2, 100)},
		},
		"the last failure is no restart": {
			history{restarted(1, lost), ended(crash, v1.ActionFailJob)}, []Loss{exact(lost, 1, 100)},
		},
		"a corrected cause has failed the job while it restarted": {
			history{
				restarted(1, lost), ended(crash, v1.ActionFailJob), func(job *v1.AscendJob) { job.Status.Attempt++ },
			},
			[]Loss{estimated(lost, 1, 50), estimated(crash, 0, 50)},
		},
		"a restart waits for Volcano": {history{ended(crash, v1.ActionRestart)}, []Loss{exact(crash, 0, 100)}},
		"an attempt has two records": {
			history{ended(crash, v1.ActionRestartUncounted), restarted(1, lost)}, []Loss{exact(lost, 1, 100)},
		},
		"the restart in progress belongs to its own cause": {
			history{restarted(1, lost), restarted(1, crash), holds(8, v1.UsageRestarting)},
			[]Loss{estimated(crash, 1, 8*hour+50), estimated(lost, 1, 50)},
		},
		"a hang costs its own time and its restart": {
			history{restarted(1, hung), func(job *v1.AscendJob) { job.Status.NPUSeconds.Hung = 500 }},
			[]Loss{exact(hung, 1, 600)},
		},
		"no record": {nil, []Loss{exact(CauseUnknown, 0, 100)}},
	} {
		t.Run(name, func(t *testing.T) {
			view := viewOf(ByJob, job("a", "j", "", v1.NPUSeconds{Running: hour, Restarting: 100}, test.history...))
			assert.Equal(t, test.want, view.Lost)
			var restarts, npuSeconds int64
			for _, loss := range view.Lost {
				assert.Equal(t, view.Total.RestartsByCause[loss.Cause], loss.Restarts)
				restarts += loss.Restarts
				npuSeconds += loss.NPUSeconds
			}
			assert.Equal(t, view.Total.Restarts, restarts)
			assert.Equal(t, view.Total.NPUSeconds.Hung+view.Total.NPUSeconds.Restarting, npuSeconds)
		})
	}
}
