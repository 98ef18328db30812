package ray

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWorkerPortsAvoidTheOtherPorts(t *testing.T) {
	for _, taken := range [][]int{{2222, 0}, {19999, 8265}, {29500, 19000}, {19000, 29000}} {
		first, last := workerPorts(taken...)
		assert.Greater(t, last-first, 4000)
		assert.Greater(t, first, clientPort)
		for _, port := range taken {
			assert.False(t, first <= port && port <= last, "%d is in %d to %d", port, first, last)
		}
	}
}
