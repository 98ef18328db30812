package follow

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// slowLog delivers a byte after each pause, until the context ends.
type slowLog struct {
	ctx   context.Context
	pause time.Duration
}

func (l slowLog) Read([]byte) (int, error) {
	select {
	case <-l.ctx.Done():
		return 0, l.ctx.Err()
	case <-time.After(l.pause):
		return 1, nil
	}
}

func TestOnlyALogThatOutlivesItsJobIsCut(t *testing.T) {
	const reads = 20
	for name, c := range map[string]struct {
		jobRuns, follow         bool
		logPause, printingPause time.Duration
		isCut                   bool
	}{
		"a silent job":         {jobRuns: true, follow: true, logPause: 15 * time.Second},
		"a silent container":   {follow: true, logPause: time.Hour, isCut: true},
		"a talking container":  {follow: true, logPause: time.Second, isCut: true},
		"a lost node":          {logPause: time.Hour, isCut: true},
		"a slow last read":     {logPause: time.Second},
		"a user who is paging": {follow: true, logPause: time.Microsecond, printingPause: 15 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			finished := make(chan struct{})
			if !c.jobRuns {
				close(finished)
			}
			log := &timedReader{reader: slowLog{ctx, c.logPause}}
			go log.cancelWhenStalled(ctx, cancel, finished, c.follow)
			var err error
			for i := 0; i < reads && err == nil; i++ {
				_, err = log.Read(nil)
				time.Sleep(c.printingPause) // The test's clock is simulated.
			}
			assert.Equal(t, c.isCut, err != nil, name)
		})
	}
}
