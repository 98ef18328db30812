package controller

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestUptimeStartsAgainAfterAGap(t *testing.T) {
	var u uptime
	start := time.Unix(1000, 0)
	assert.Equal(t, start, u.beat(start))
	assert.Equal(t, start, u.beat(start.Add(outageThreshold)))
	back := start.Add(time.Minute)
	assert.Equal(t, back, u.beat(back))
}
