package cache

import (
	"bytes"
	"reflect"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/klauspost/compress/gzip"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
)

// Snapshot is a table at one moment. It is shared by all its readers, and never changes.
type Snapshot struct {
	Workload *Workload
	Table    *ranktable.Table
	// Summary is the RankTable without its hccl field.
	Summary *v1.RankTable

	// ETag identifies Table.JSON, and is the same from every replica of the server.
	ETag func() string
	// Gzipped is Table.JSON, compressed once for all who ask.
	Gzipped func() []byte
}

// newSnapshot returns previous if nothing has changed.
func newSnapshot(workload *Workload, table *ranktable.Table, previous *Snapshot, now time.Time) *Snapshot {
	if previous != nil && previous.Workload == workload && reflect.DeepEqual(previous.Table, table) {
		return previous
	}
	condition := metav1.Condition{
		Type:               v1.RankTableConditionCompleted,
		Status:             metav1.ConditionFalse,
		Reason:             table.Reason,
		Message:            table.Message,
		LastTransitionTime: metav1.NewTime(now).Rfc3339Copy(),
	}
	if table.Completed() {
		condition.Status = metav1.ConditionTrue
		condition.Reason = "AllPodsReported"
	}
	if previous != nil && previous.Table.Completed() == table.Completed() {
		condition.LastTransitionTime = previous.Summary.Status.Conditions[0].LastTransitionTime
	}

	summary := &v1.RankTable{
		ObjectMeta: metav1.ObjectMeta{
			Name:      workload.Key().Name,
			Namespace: workload.Namespace,
			// Not the workload's own UID, which the garbage collector takes to be unique.
			UID:               types.UID(uuid.NewSHA1(uuid.NameSpaceURL, []byte("ranktable:"+workload.UID)).String()),
			CreationTimestamp: metav1.NewTime(workload.Created),
			Labels:            workload.Labels,
		},
		Status: table.Status,
	}
	summary.Status.Conditions = []metav1.Condition{condition}

	return &Snapshot{
		Workload: workload,
		Table:    table,
		Summary:  summary,
		ETag:     sync.OnceValue(func() string { return tablefile.ETag(table.JSON) }),
		Gzipped:  sync.OnceValue(func() []byte { return compress(table.JSON) }),
	}
}

func compress(data []byte) []byte {
	const usualCompression = 8
	// The level is valid and a Buffer takes every write, so nothing here can fail.
	buffer := bytes.NewBuffer(make([]byte, 0, len(data)/usualCompression))
	writer, _ := gzip.NewWriterLevel(buffer, gzip.BestSpeed)
	_, _ = writer.Write(data)
	_ = writer.Close()
	return buffer.Bytes()
}

// Describes reports whether this is the table of a job as given, or of a later state of it.
func (s *Snapshot) Describes(job metav1.Object, gangGeneration int32) bool {
	return s.Workload.UID == job.GetUID() && s.Workload.Generation >= job.GetGeneration() &&
		s.Workload.Spec.Generation >= gangGeneration
}
