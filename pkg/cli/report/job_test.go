package report

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory/inventorytest"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/evidence/archive"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
)

var origin = Origin{Time: *minute(60), Context: "site-a", Version: "v1.2.3"}

func html(t *testing.T, r report) string {
	page, err := r.HTML()
	require.NoError(t, err)
	return string(page)
}

// crashed returns a job whose attempts have all ended in its last pod, with their evidence.
func crashed(pods int, attempts int32, log string) JobFacts {
	facts := JobFacts{Job: inventorytest.Job("ns", "j", v1.JobRestarting, pods, 8)}
	holders := make(ranktable.Holders, pods)
	for i := range holders {
		holders[i] = ranktable.Holder{Pod: fmt.Sprint("j-", i), Node: fmt.Sprint("node-", i), Ranks: 8}
	}
	entry := archive.Entry{Pod: holders[pods-1].Pod, EndTime: *minute(10)}
	entry.SetLog([]byte(log))
	entry.SetRanks(holders)
	for entry.Attempt = range attempts {
		cause := v1.Cause{Type: v1.CausePodFailed, Pod: entry.Pod}
		facts.Job.Status.Attempts = append(facts.Job.Status.Attempts, ended(entry.Attempt, 5, 10, cause))
		facts.Evidence = append(facts.Evidence, entry)
	}
	facts.Job.Status.Attempt = attempts
	return facts
}

func TestAJobsPageHasItsOriginAndItsEvidence(t *testing.T) {
	page := html(t, BuildJob(crashed(2, 1, "loading\nRuntimeError: out of memory\n"), origin))
	for _, text := range []string{
		"2026-03-02 12:00:00 UTC", "site-a", "v1.2.3", "loading\nRuntimeError: out of memory",
		"16 ranks in 2 pods on 2 nodes. The suspect has ranks 8–15.",
	} {
		assert.Contains(t, page, text)
	}
	assert.NotContains(t, page, "incomplete")
	assert.NotContains(t, page, "no longer kept")
}

func TestTheRanksOfAVeryLargeJobAreBoundedAndKeepTheSuspect(t *testing.T) {
	page := html(t, BuildJob(crashed(20000, archive.MaxAttempts, ""), origin))
	assert.Contains(t, page, "160,000 ranks in 20,000 pods on 20,000 nodes. The suspect has ranks 159992–159999.")
	assert.Contains(t, page, "node-19999")
	assert.Contains(t, page, "19,871 more pods")
	assert.Less(t, len(page), 300<<10)
}

func TestMissingEvidenceIsExplained(t *testing.T) {
	for want, test := range map[string]struct {
		change   func(*JobFacts)
		isUnread bool
	}{
		"The log and the ranks are not kept": {change: func(f *JobFacts) { f.Evidence[0].EndTime = *minute(3) }},
		"Nothing failed": {
			change: func(f *JobFacts) { f.Job.Status.Attempts[0].Cause.Type = v1.CauseResized },
		},
		"No log is kept: the pod is gone": {change: func(f *JobFacts) {
			f.Evidence[0].Log = nil
			f.Evidence[0].LogProblem = "the pod is gone"
		}},
		"The ranks are not kept: no room": {change: func(f *JobFacts) {
			f.Evidence[0].Ranks = nil
			f.Evidence[0].RanksProblem = "no room"
		}},
		"The records before attempt 4 are no longer kept": {change: func(f *JobFacts) {
			f.Job.Status.Attempts[0].Number = 4
		}},
		"The log could not be read":          {func(f *JobFacts) { f.Evidence[0].Log = []byte("x") }, true},
		"The ranks could not be read":        {func(f *JobFacts) { f.Evidence[0].Ranks = []byte("x") }, true},
		"the kept logs and ranks: forbidden": {func(f *JobFacts) { f.EvidenceErr = errors.New("forbidden") }, true},
		"where the ranks run: forbidden":     {func(f *JobFacts) { f.PodsErr = errors.New("forbidden") }, true},
	} {
		facts := crashed(2, 1, "a line\n")
		test.change(&facts)
		result := BuildJob(facts, origin)
		assert.Contains(t, html(t, result), want)
		assert.Equal(t, test.isUnread, len(result.unread()) > 0, want)
	}
}

func TestALogStaysText(t *testing.T) {
	page := html(t, BuildJob(crashed(1, 1, "</pre><script>\x1b[2J\u202eevil\xff 显存不足\n"), origin))
	assert.Contains(t, page, `&lt;/pre&gt;&lt;script&gt;\x1b[2J\u202eevil`+"\ufffd 显存不足")
}

func TestFormats(t *testing.T) {
	assert.Equal(t, "0–2, 5, 7–8", ranges([]int{0, 1, 2, 5, 7, 8}))
	assert.Equal(t, []string{"999", "1,000", "-100", "-1,234,567"},
		[]string{number(999), number(1000), number(-100), number(-1234567)})
	assert.Equal(t, []string{"0", "<0.1", "1.5", "1,001"}, []string{hours(0), hours(1), hours(5400), hours(3603000)})
	assert.Equal(t, "显存…", clip(2, "显存不足"))
}

func TestTheNPUHoursOfAJobEndWithItsDeletion(t *testing.T) {
	job := inventorytest.Job("ns", "j", v1.JobRunning, 1, 8)
	job.Status.NPUSeconds = &v1.NPUSeconds{}
	job.Status.UsageInterval = &v1.UsageInterval{Category: v1.UsageRunning, NPUs: 8}
	job.Status.UsageInterval.Since.Time = minute(10).Time
	job.DeletionTimestamp = minute(20)
	assert.Equal(t, int64(8*600), BuildJob(JobFacts{Job: job}, origin).NPUSeconds.Running)
}
