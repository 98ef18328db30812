package supervisor

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
)

// useRealBinary replaces the test binary, which is larger, with ranktable-agent.
func (p *pod) useRealBinary() *pod {
	p.Path = p.path("ranktable-agent")
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", p.Path, "../../../cmd/ranktable-agent")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	out, err := build.CombinedOutput()
	require.NoError(p.t, err, "%s", out)
	p.Args[1] = "--supervise"
	return p
}

func (p *pod) peakMiB() float64 {
	status, err := os.ReadFile(p.proc("status"))
	require.NoError(p.t, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, err = fmt.Sscan(rest, &kib)
	require.NoError(p.t, err)
	return kib / 1024
}

func (p *pod) cpuTime() (total time.Duration) {
	threads, _ := filepath.Glob(p.proc("task/*/schedstat"))
	require.NotEmpty(p.t, threads)
	for _, thread := range threads {
		text, _ := os.ReadFile(thread)
		var used time.Duration
		_, _ = fmt.Sscan(string(text), &used)
		total += used
	}
	return total
}

// BenchmarkOutput passes 100 MB through the supervisor, and through a plain pipe for comparison.
func BenchmarkOutput(b *testing.B) {
	const size = 100_000_000
	const script = "while read; do for i in {1..10}; do cat data; done; done"
	binary := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(binary)
	for _, c := range []struct{ name, unit string }{
		{"logs", "[INFO] HCCL(4242,python):2026-01-01-00:00:00.000 [op_base.cc:12] AllReduce, count 4096\n"},
		{"steps", " iteration     1200/    5000 | consumed samples: 76800 | elapsed time (ms): 812.4 |\n"},
		{"one line", "x"},
		{"binary", string(binary)},
	} {
		b.Run(c.name, func(b *testing.B) {
			p := newPod(b, script).useRealBinary()
			p.write("data", strings.Repeat(c.unit, size/10/len(c.unit)+1)[:size/10])
			plain := exec.Command("bash", "-c", script)
			plain.Dir = p.dir
			plainIn, err := plain.StdinPipe()
			require.NoError(b, err)
			plainOut, err := plain.StdoutPipe()
			require.NoError(b, err)
			require.NoError(b, plain.Start())
			p.Stdout = nil
			out, err := p.StdoutPipe()
			require.NoError(b, err)
			p.start().server.awaitPhase(0, heartbeat.Running)

			buffer := make([]byte, bufferBytes)
			transfer := func(in io.Writer, out io.Reader) time.Duration {
				began := time.Now()
				_, err := io.WriteString(in, "\n")
				require.NoError(b, err)
				_, err = io.CopyBuffer(struct{ io.Writer }{io.Discard}, io.LimitReader(out, size), buffer)
				require.NoError(b, err)
				return time.Since(began)
			}
			var direct, supervised time.Duration
			b.SetBytes(size)
			for b.Loop() {
				supervised += transfer(p.stdin, out)
				b.StopTimer()
				direct += transfer(plainIn, plainOut)
				b.StartTimer()
			}
			b.ReportMetric(direct.Seconds()/supervised.Seconds(), "of-plain-pipe")
			b.ReportMetric(float64(b.N)*size/1e6/p.cpuTime().Seconds(), "MB/CPU-s")
			b.ReportMetric(p.peakMiB(), "peak-MiB")
			require.NoError(b, plainIn.Close())
			require.NoError(b, plain.Wait())
		})
	}
}

// BenchmarkIdle watches 32 silent processes for ten seconds, with a report every two.
func BenchmarkIdle(b *testing.B) {
	p := newPod(b, "for i in {1..32}; do sleep 1000 & done; wait").useRealBinary().start()
	p.server.direct(heartbeat.Directive{Interval: 2000})
	p.server.awaitPhase(0, heartbeat.Running)
	before := p.cpuTime()
	for b.Loop() {
		time.Sleep(10 * time.Second)
	}
	b.ReportMetric(100*(p.cpuTime()-before).Seconds()/b.Elapsed().Seconds(), "%-of-core")
	b.ReportMetric(p.peakMiB(), "peak-MiB")
}
