package ray

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestRayIsToldAMemoryLimitThatItCannotSee(t *testing.T) {
	const v1, v2 = "sys/fs/cgroup/memory/memory.limit_in_bytes", "sys/fs/cgroup/memory.max"
	with := func(file, text string) fstest.MapFS { return fstest.MapFS{file: {Data: []byte(text)}} }
	assert.Empty(t, limitFlags(with(v2, "max\n"), 0, 0, 0))
	assert.Empty(t, limitFlags(with(v2, "1000\n"), 0, 1000, 0))
	assert.Empty(t, limitFlags(with(v1, "1000\n"), 0, 1000, 0))

	told := []string{"--memory=700", "--object-store-memory=300"}
	assert.Equal(t, told, limitFlags(with(v2, "max\n"), 0, 1000, 0))
	assert.Equal(t, told, limitFlags(with(v1, "9223372036854771712\n"), 0, 1000, 0))

	for sharedMemory, want := range map[int64]string{64e6: "10000000000", 100e9: "95000000000", 1e12: "200000000000"} {
		assert.Contains(t, limitFlags(fstest.MapFS{}, 0, 1e12, sharedMemory), "--object-store-memory="+want)
	}
}
