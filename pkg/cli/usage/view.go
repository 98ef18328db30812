// Package usage is `kubectl acjob usage`. It adds up the time of the jobs that still exist. It is not for use outside
// this module.
package usage

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
)

// Grouping says what a row of a View stands for.
type Grouping string

// These are the values of the flag --by.
const (
	ByNamespace Grouping = "namespace"
	ByQueue     Grouping = "queue"
	ByJob       Grouping = "job"
)

const (
	// CauseEarlier stands for the restarts that a job's status has no record of. It keeps only the last ten.
	CauseEarlier v1.CauseType = "Earlier"
	// CauseUnknown stands for the restarting time of a job that has not restarted. A job with minAvailable has such
	// time while a late pod starts.
	CauseUnknown v1.CauseType = "Unknown"
)

// View is the result of `usage`.
type View struct {
	// Time is when the jobs were read. Their time is counted up to then.
	Time metav1.Time `json:"time"`
	// Namespace and Selector are empty unless they limit which jobs are counted.
	Namespace string   `json:"namespace,omitempty"`
	Selector  string   `json:"selector,omitempty"`
	By        Grouping `json:"by"`
	// Rows has the largest user first.
	Rows  []Row  `json:"rows"`
	Total Totals `json:"total"`
	// Lost divides the hung and the restarting time of all rows among its causes. The largest comes first.
	Lost []Loss `json:"lost"`
	// Uncounted has the jobs whose time is in no row.
	Uncounted []UncountedJob `json:"uncounted"`
	// Gaps is set if some jobs could not be listed.
	Gaps []inventory.Gap `json:"gaps,omitempty"`
	// Notes say in sentences what the figures cover, and what they lack.
	Notes []string `json:"notes"`
}

// Row is the use of one namespace, queue or job. A job's row also has its namespace, queue and state.
type Row struct {
	Namespace string              `json:"namespace,omitempty"`
	Queue     string              `json:"queue,omitempty"`
	Job       string              `json:"job,omitempty"`
	State     v1.JobConditionType `json:"state,omitempty"`
	Totals
}

// Totals is the use of some jobs.
type Totals struct {
	Jobs int `json:"jobs"`
	// NPUSeconds is exact. NPUHours is the same time, rounded to four decimal places.
	NPUSeconds    v1.NPUSeconds `json:"npuSeconds"`
	NPUHours      Hours         `json:"npuHours"`
	QueuedSeconds int64         `json:"queuedSeconds"`
	// Restarts includes those that do not count against a job's limit. It is the sum of RestartsByCause.
	Restarts        int64                  `json:"restarts"`
	RestartsByCause map[v1.CauseType]int64 `json:"restartsByCause"`
}

// Hours is v1.NPUSeconds in hours.
type Hours struct {
	Total      float64 `json:"total"`
	Running    float64 `json:"running"`
	Hung       float64 `json:"hung"`
	Restarting float64 `json:"restarting"`
	Starting   float64 `json:"starting"`
	Unknown    float64 `json:"unknown"`
}

// Loss is the time that one cause has cost. It does not include the work since the last checkpoint, which is unknown.
type Loss struct {
	Cause      v1.CauseType `json:"cause"`
	Restarts   int64        `json:"restarts"`
	NPUSeconds int64        `json:"npuSeconds"`
	NPUHours   float64      `json:"npuHours"`
	// Estimated is set if a part of the time is a share of a job that has restarted for several causes. A status has
	// only the sum of a job's restarting time, so each restart gets an equal share.
	Estimated bool `json:"estimated"`
}

// UncountedJob is a job whose time is not known.
type UncountedJob struct {
	Namespace string          `json:"namespace"`
	Job       string          `json:"job"`
	Reason    UncountedReason `json:"reason"`
}

// UncountedReason says why a job's time is not known.
type UncountedReason string

const (
	// NoAccounting is a job that ran under Ascend Operator, or under a release that did not count time.
	NoAccounting UncountedReason = "NoAccounting"
	// Unreadable is a job whose stored record cannot be read.
	Unreadable UncountedReason = "Unreadable"
)
