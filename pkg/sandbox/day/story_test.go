package day

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// A story with its times in the wrong order, or too close together, would leave a gap in its totals.
func TestTotalsCoverTheLifeOfEachJob(t *testing.T) {
	for _, s := range stories {
		totals, _ := s.totals()
		parts := totals.NPUSeconds
		if s.waits {
			assert.Zero(t, parts, s.name)
			continue
		}
		active := int64(time.Duration(s.start - s.end()).Seconds())
		assert.Equal(t, s.npus()*active, parts.Starting+parts.Running+parts.Hung+parts.Restarting, s.name)
		hasHung := s.hungSince != 0 || slices.ContainsFunc(s.restarts, func(i incident) bool {
			return i.cause == v1.CauseHung
		})
		assert.Equal(t, hasHung, parts.Hung > 0, s.name)
	}
}
