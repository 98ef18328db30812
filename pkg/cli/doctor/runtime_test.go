package doctor

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRuntimeLogOfEveryRelease(t *testing.T) {
	for log, want := range map[string]*runtimeReport{
		"[INFO] device-plugin set ascend docker as: true\n":  {node: "a", inUse: true},
		"[INFO] device-plugin set ascend docker as: false\n": {node: "a"},
		"[INFO] device-plugin set npu docker as: true\n":     {node: "a", inUse: true},
		"[INFO] device-plugin set npu docker as: false\n":    {node: "a"},
		"[INFO] starting\n": nil,
	} {
		assert.Equal(t, want, parseRuntimeLog("a", []byte(log)), log)
	}
}
