package ascendjob

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyTheFirstStepOfADeletionMayGrowAJob(t *testing.T) {
	running := footprint{size: 10_000, finalizers: 2}
	deleting := footprint{size: 10_100, finalizers: 2, deleting: true}
	assert.True(t, windsDown(running, deleting))
	assert.True(t, windsDown(deleting, footprint{size: 10_090, finalizers: 1, deleting: true}))
	assert.False(t, windsDown(deleting, footprint{size: 11_000, finalizers: 1, deleting: true}))
	assert.False(t, windsDown(running, footprint{size: 20_000, suspended: true}))
}
