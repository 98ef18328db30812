package signs

import (
	"io"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
)

// fixture is a watcher with one stream, and a clock that only the test moves.
type fixture struct {
	*Watcher
	stream io.Writer
	clock  time.Time
}

func newFixture(pattern string) *fixture {
	var config Config
	if pattern != "" {
		config.StepPattern = regexp.MustCompile(pattern)
	}
	f := &fixture{Watcher: New(config), clock: time.Unix(1e9, 0)}
	f.now = func() time.Time { return f.clock }
	f.stream = f.Stream()
	return f
}

func (f *fixture) pass(d time.Duration) { f.clock = f.clock.Add(d) }

// print writes each text a second after the one before.
func (f *fixture) print(texts ...string) heartbeat.Signs {
	for _, text := range texts {
		f.pass(time.Second)
		_, _ = io.WriteString(f.stream, text)
		f.Signs()
	}
	return f.Signs()
}

func TestThereAreNoSignsAtFirst(t *testing.T) {
	assert.Equal(t, heartbeat.Signs{}, newFixture("").print(""))
}

func TestTheWaitForRayIsNoSteadyOutput(t *testing.T) {
	signs := newFixture("").print("Ray runtime started.\n", RayPrefix+"waiting\n", RayPrefix+"starting\n", "loading\n")
	assert.Equal(t, &heartbeat.Output{Span: 1000}, signs.Output)
}

func TestOutputOfBothStreamsCounts(t *testing.T) {
	f := newFixture("")
	f.print("starting")
	f.pass(4 * time.Second)
	n, err := f.Stream().Write([]byte{0, 0xff})
	require.NoError(t, err)
	assert.Equal(t, 2, n)
	f.pass(7 * time.Second)
	assert.Equal(t, heartbeat.Signs{Output: &heartbeat.Output{Age: 7000, Span: 4000}}, f.Signs())
}

func TestStreamsDoNotShareALine(t *testing.T) {
	f := newFixture("")
	f.print(" iteration 12/")
	_, _ = io.WriteString(f.Stream(), "3 warnings\n")
	assert.Equal(t, &heartbeat.Steps{Step: 12, Total: 500}, f.print("500 |\n").Steps)
}

func TestFirstStepIsAnnouncedWithoutAReport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := New(Config{})
		go w.Run(t.Context())
		stream := w.Stream()
		_, _ = io.WriteString(stream, opening("", 100))
		synctest.Wait()
		select {
		case <-w.FirstStep():
			t.Fatal("a bar at zero is no step")
		default:
		}
		_, _ = io.WriteString(stream, bar("", 1, 100))
		<-w.FirstStep()
	})
}

func TestNoteBusy(t *testing.T) {
	f := newFixture("")
	f.NoteBusy()
	f.pass(time.Minute)
	assert.Equal(t, new(heartbeat.Millis(60_000)), f.Signs().BusyAge)
}

func TestAPauseOfTheWatcherIsBusy(t *testing.T) {
	f := newFixture("")
	for range 5 {
		f.tick()
		f.pass(tickInterval)
	}
	assert.Nil(t, f.Signs().BusyAge)

	f.pass(time.Hour)
	assert.Equal(t, new(heartbeat.Millis(0)), f.Signs().BusyAge, "even before the next tick")
	f.tick()
	f.pass(time.Second)
	assert.Equal(t, new(heartbeat.Millis(1000)), f.Signs().BusyAge)
}

func TestAStuckSampleIsNotAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := New(Config{Processes: func() []int {
			<-t.Context().Done()
			return nil
		}})
		go w.Run(t.Context())
		time.Sleep(time.Minute) // The bubble's clock is not real.
		assert.Nil(t, w.Signs().BusyAge)
	})
}
