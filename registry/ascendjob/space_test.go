package ascendjob

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyTheFirstStepOfADeletionMayGrowAJob(t *testing.T) {
	running := jobUsage{size: 10_000, finalizers: 2}
	deleting := jobUsage{size: 10_100, finalizers: 2, deleting: true}
	assert.True(t, isSuspendOrDelete(running, deleting))
	assert.True(t, isSuspendOrDelete(deleting, jobUsage{size: 10_090, finalizers: 1, deleting: true}))
	assert.False(t, isSuspendOrDelete(deleting, jobUsage{size: 11_000, finalizers: 1, deleting: true}))
	assert.False(t, isSuspendOrDelete(running, jobUsage{size: 20_000, suspended: true}))
}
