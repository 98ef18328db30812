package cluster

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestCallersShareOnlyACallThatBeginsAfterThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		finish := make(chan int)
		shared := sharedCall[int]{timeout: time.Hour, call: func(context.Context) (int, error) { return <-finish, nil }}
		results := make(chan int)
		ask := func() {
			result, _ := shared.do(t.Context())
			results <- result
		}
		go ask()
		synctest.Wait()
		go ask()
		go ask()
		synctest.Wait()

		finish <- 1
		assert.Equal(t, 1, <-results)
		finish <- 2
		assert.Equal(t, []int{2, 2}, []int{<-results, <-results})
	})
}

func TestACallOutlivesItsCallerUntilItsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended := make(chan error)
		shared := sharedCall[int]{timeout: time.Hour, call: func(ctx context.Context) (int, error) {
			<-ctx.Done()
			ended <- ctx.Err()
			return 0, ctx.Err()
		}}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := shared.do(ctx)
		assert.ErrorIs(t, err, context.Canceled)
		assert.ErrorIs(t, <-ended, context.DeadlineExceeded)
	})
}
