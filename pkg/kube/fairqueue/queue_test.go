package fairqueue

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"
)

// servedQueue counts, by namespace, the work that has started and the work that runs.
type servedQueue struct {
	*Queue
	mu      sync.Mutex
	started map[string]int
	running map[string]int
}

func serve(t *testing.T, workers int, work func(context.Context, types.NamespacedName)) *servedQueue {
	q := &servedQueue{Queue: New(""), started: map[string]int{}, running: map[string]int{}}
	count := func(counts map[string]int, namespace string, change int) {
		q.mu.Lock()
		defer q.mu.Unlock()
		counts[namespace] += change
	}
	noBacklog := func() []types.NamespacedName { return nil }
	go q.Serve(t.Context(), workers, noBacklog, func(ctx context.Context, key types.NamespacedName) error {
		count(q.started, key.Namespace, 1)
		count(q.running, key.Namespace, 1)
		defer count(q.running, key.Namespace, -1)
		work(ctx, key)
		return nil
	})
	synctest.Wait()
	return q
}

func (q *servedQueue) addMany(namespace string, count int) {
	for i := range count {
		q.Add(types.NamespacedName{Namespace: namespace, Name: strconv.Itoa(i)})
	}
	synctest.Wait()
}

// after lets time pass, and returns a count.
func (q *servedQueue) after(delay time.Duration, counts map[string]int, namespace string) int {
	time.Sleep(delay)
	synctest.Wait()
	q.mu.Lock()
	defer q.mu.Unlock()
	return counts[namespace]
}

func sleep(ctx context.Context, delay time.Duration) {
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	}
}

func TestHangingNamespacesDelayNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const workers, hanging, timeout = 32, 16, 30 * time.Second
		q := serve(t, workers, func(ctx context.Context, key types.NamespacedName) {
			if key.Namespace != "healthy" {
				sleep(ctx, timeout)
			}
		})
		for i := range hanging {
			q.addMany(strconv.Itoa(i), 1000)
		}
		assert.Equal(t, workers, q.after(0, q.running, "0"), "a namespace that is alone has every worker")

		q.addMany("healthy", 200)
		assert.Equal(t, 200, q.after(0, q.started, "healthy"))

		time.Sleep(2 * timeout)
		for i := range hanging {
			assert.InDelta(t, workers/hanging, q.after(0, q.running, strconv.Itoa(i)), 1, "the shares have evened out")
		}
	})
}

func TestABacklogDelaysNoOtherNamespace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const workers = 32
		q := serve(t, workers, func(ctx context.Context, _ types.NamespacedName) { sleep(ctx, time.Second) })
		q.addMany("busy", 5000)
		q.addMany("other", 64)
		assert.Equal(t, 64, q.after(3*time.Second, q.started, "other"), "it has half of the workers")
		assert.Equal(t, workers, q.after(time.Second, q.running, "busy"), "and gives them back")
	})
}

func TestAPanicIsRetriedWithBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := serve(t, 1, func(_ context.Context, key types.NamespacedName) {
			if key.Namespace == "bad" {
				panic("a bug")
			}
		})
		for range 10 {
			q.addMany("bad", 1)
		}
		assert.Equal(t, 1, q.after(0, q.started, "bad"), "a change does not cut the back-off short")
		q.addMany("good", 3)
		assert.Equal(t, 3, q.after(0, q.started, "good"))
		assert.Equal(t, 4, q.after(time.Second, q.started, "bad"), "after 0.1, 0.3 and 0.7 seconds")
	})
}

func TestABusyNamespaceMakesWayForHalfOfTheTimeAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const workers, step = 32, 10 * time.Millisecond
		busy := types.NamespacedName{Namespace: "busy"}
		starting := types.NamespacedName{Namespace: "quiet"}
		var q *servedQueue
		q = serve(t, workers, func(ctx context.Context, key types.NamespacedName) {
			sleep(ctx, step)
			if key.Namespace == busy.Namespace {
				q.Add(key)
			}
		})
		q.addMany(busy.Namespace, 100)

		q.Prioritize(busy)
		assert.False(t, q.MustYield(starting), "nobody yields to a busy namespace")
		q.Prioritize(starting)
		assert.False(t, q.MustYield(starting))
		assert.True(t, q.MustYield(busy))
		assert.Zero(t, q.after(2*step, q.running, busy.Namespace))
		q.addMany("other", 1)
		assert.Equal(t, 1, q.after(0, q.started, "other"), "only a busy namespace pauses")
		assert.Equal(t, workers, q.after(priorityPeriod, q.running, busy.Namespace))

		paused := 0
		for range 300 {
			q.Prioritize(starting)
			if q.after(10*step, q.running, busy.Namespace) == 0 {
				paused++
			}
		}
		assert.InDelta(t, 160, paused, 20, "half, and the burst")
	})
}
