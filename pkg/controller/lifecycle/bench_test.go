package lifecycle

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func BenchmarkDecide(b *testing.B) {
	for _, pods := range []int32{128, 2048, 8192} {
		b.Run(fmt.Sprint("pods=", pods), func(b *testing.B) {
			whole := running(b, Size(pods-1, 8), Policy(v1.FailurePolicy{})).Observed
			b.Run("running", deciding(whole, v1.JobRunning))
			broken := whole
			broken.Pods = whole.Pods[1:]
			b.Run("one lost", deciding(broken, v1.JobRestarting))
		})
	}
}

func deciding(observed Observed, want v1.JobConditionType) func(*testing.B) {
	return func(b *testing.B) {
		require.Equal(b, want, Decide(observed).Status.State)
		b.ReportAllocs()
		for b.Loop() {
			Decide(observed)
		}
	}
}
