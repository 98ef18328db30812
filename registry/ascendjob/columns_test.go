package ascendjob

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl"
)

func TestColumnsAfterTheReleasedOnes(t *testing.T) {
	end := metav1.NewTime(time.Now().Add(100*time.Hour + 30*time.Minute))
	steps := mindxdl.Progress{Step: 12, TotalSteps: 50, EstimatedCompletionTime: &end}
	hang := steps
	hang.HungSince = &end
	for name, test := range map[string]struct {
		status mindxdl.AscendJobStatus
		want   []any
	}{
		"progress": {
			mindxdl.AscendJobStatus{State: "Running", Attempt: 5, Restarts: 2, Progress: &steps},
			[]any{int64(3), "12/50", "4d4h", "<none>"},
		},
		"no total": {
			mindxdl.AscendJobStatus{State: "Running", Progress: &mindxdl.Progress{Step: 12}},
			[]any{int64(0), "12", "<none>", "<none>"},
		},
		"hung": {
			mindxdl.AscendJobStatus{State: "Running", Progress: &hang},
			[]any{int64(0), "12/50", "Hung", "<none>"},
		},
		"failed after a correction": {
			mindxdl.AscendJobStatus{
				State:      "Failed",
				Attempt:    1,
				Attempts:   []mindxdl.Attempt{{Number: 0, Action: "FailJob"}},
				Progress:   &steps,
				Conditions: []mindxdl.JobCondition{{Type: "Failed", Status: corev1.ConditionTrue, Message: "a\n b"}},
			},
			[]any{int64(0), "12/50", "<none>", "a b"},
		},
	} {
		cells := columns.Cells(&mindxdl.AscendJob{Status: test.status})
		assert.Len(t, cells, len(columns.Definitions), name)
		assert.Equal(t, test.want, cells[9:], name)
	}
}
