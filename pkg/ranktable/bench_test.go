package ranktable

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func BenchmarkBuild(b *testing.B) {
	for _, format := range []struct {
		name string
		job  func(workers int32) []Option
	}{
		{"1.0", func(workers int32) []Option { return []Option{Size(workers, 8)} }},
		{"1.2", func(workers int32) []Option {
			return []Option{Size(workers, 16), Annotation(ascend.AnnotationSuperPodBlock, "512")}
		}},
		{"2.0", func(workers int32) []Option { return []Option{Size(workers, 8), Resource(ascend.ResourceA5, 8)} }},
	} {
		for _, pods := range []int32{128, 2048} {
			b.Run(fmt.Sprintf("format=%s/pods=%d", format.name, pods), func(b *testing.B) {
				g := newGang(format.job(pods - 1)...)
				infos := g.podInfos()
				b.Run("complete", building(g.spec, infos, true))
				b.Run("incomplete", building(g.spec, infos[:pods-1], false))
			})
		}
	}
}

func building(spec Spec, pods []*PodInfo, completes bool) func(*testing.B) {
	return func(b *testing.B) {
		table := Build(spec, pods)
		require.Equal(b, completes, table.Completed(), table.Message)
		b.ReportAllocs()
		for b.Loop() {
			Build(spec, pods)
		}
	}
}
