package usage

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/usage"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// restartCount is the sum of the columns RESTARTS and UNCOUNTED of `kubectl get`.
func restartCount(status *v1.AscendJobStatus) int32 {
	attempt := status.Attempt
	if last := lastRecord(status); last != nil && last.Action == v1.ActionFailJob {
		attempt = last.Number // A corrected cause can fail a job after its next attempt has got a number.
	}
	return max(attempt, status.Restarts, 0)
}

func lastRecord(status *v1.AscendJobStatus) *v1.Attempt {
	if len(status.Attempts) == 0 {
		return nil
	}
	return &status.Attempts[len(status.Attempts)-1]
}

// restartsByCause adds up to restartCount, however many records the status has lost.
func restartsByCause(status *v1.AscendJobStatus) map[v1.CauseType]int64 {
	total := restartCount(status)
	// An attempt can have several records if it survived a failure. The last one has ended it.
	endedBy := map[int32]v1.CauseType{}
	for _, record := range status.Attempts {
		if record.Number >= 0 && record.Number < total {
			endedBy[record.Number] = record.Cause.Type
		}
	}
	counts := map[v1.CauseType]int64{}
	for _, cause := range endedBy {
		counts[cause]++
	}
	if earlier := int64(total) - int64(len(endedBy)); earlier > 0 {
		counts[CauseEarlier] = earlier
	}
	return counts
}

// losses collects the lost time of jobs.
type losses map[v1.CauseType]Loss

func (l losses) add(more Loss) {
	loss := l[more.Cause]
	loss.Cause = more.Cause
	loss.Restarts += more.Restarts
	loss.NPUSeconds += more.NPUSeconds
	loss.NPUHours = hours(loss.NPUSeconds)
	loss.Estimated = loss.Estimated || more.Estimated
	if loss.NPUSeconds > 0 || loss.Restarts > 0 {
		l[more.Cause] = loss
	}
}

// addJob divides a job's hung and restarting time among its causes. The parts add up to that time exactly.
func (l losses) addJob(status *v1.AscendJobStatus, used Totals) {
	l.add(Loss{Cause: v1.CauseHung, NPUSeconds: used.NPUSeconds.Hung})
	rest := used.NPUSeconds.Restarting
	if last := lastRecord(status); last != nil && isRestartingAfter(last, status.UsageInterval) {
		stored := usage.Stored(status).NPUSeconds.Restarting
		l.add(Loss{Cause: last.Cause.Type, NPUSeconds: rest - stored})
		rest = stored
	}

	shares := restartShares(status, used.RestartsByCause)
	isEstimated := len(shares) > 1 && rest > 0
	var sharesLeft int64
	for _, count := range shares {
		sharesLeft += count
	}
	for _, cause := range slices.Sorted(maps.Keys(shares)) {
		part := rest * shares[cause] / sharesLeft
		l.add(Loss{Cause: cause, Restarts: used.RestartsByCause[cause], NPUSeconds: part, Estimated: isEstimated})
		rest -= part
		sharesLeft -= shares[cause]
	}
}

// isRestartingAfter reports whether the open interval is the restart that follows a record.
func isRestartingAfter(record *v1.Attempt, open *v1.UsageInterval) bool {
	return open != nil && open.Category == v1.UsageRestarting &&
		!record.EndTime.Time.Before(open.CategorySince.Truncate(time.Second))
}

// restartShares says how many equal shares of the restarting time each cause gets. It is never empty.
func restartShares(status *v1.AscendJobStatus, restarts map[v1.CauseType]int64) map[v1.CauseType]int64 {
	shares := maps.Clone(restarts)
	// A restart that has begun costs time, even if it is not counted yet or the job has failed in the middle of it.
	if last := lastRecord(status); last != nil && last.Number >= restartCount(status) {
		if last.Action != v1.ActionFailJob || status.Attempt > last.Number || len(shares) == 0 {
			shares[last.Cause.Type]++
		}
	}
	if len(shares) == 0 {
		shares[CauseUnknown] = 1
	}
	return shares
}

func (l losses) sorted() []Loss {
	list := slices.AppendSeq([]Loss{}, maps.Values(l))
	slices.SortFunc(list, func(a, b Loss) int {
		return cmp.Or(cmp.Compare(b.NPUSeconds, a.NPUSeconds), cmp.Compare(a.Cause, b.Cause))
	})
	return list
}
