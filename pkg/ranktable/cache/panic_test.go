package cache

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
)

func TestAPanicWithdrawsTheTableUntilItsCauseHasGone(t *testing.T) {
	c, job, _ := completedCache(t)
	controller := owner{job.Namespace, job.UID}
	c.mu.Lock()
	c.pods[controller]["broken"] = nil
	c.markStale(controller)
	c.mu.Unlock()

	table := get(t, c)
	assert.Equal(t, ranktable.Initializing, string(table.Table.JSON))
	assert.Equal(t, ranktable.ReasonInternalError, table.Summary.Status.Conditions[0].Reason)

	c.mu.Lock()
	c.setPod(controller, "broken", nil)
	c.mu.Unlock()
	assert.True(t, get(t, c).Table.Completed())
}
