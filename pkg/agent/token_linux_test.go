package agent

import (
	"io"
	"os"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestUnreadableTokenFailsAtOnceWithTheRemedy(t *testing.T) {
	options := newOptions(t, newCA(t), "--servers=127.0.0.1:1")
	require.NoError(t, os.Chmod(options.Server.TokenFile, 0))
	if os.Geteuid() == 0 {
		// Root can read any file, so this thread opens files as another user for a while.
		const nobody = 65534
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		require.NoError(t, syscall.Setfsuid(nobody))
		defer func() { require.NoError(t, syscall.Setfsuid(0)) }()
	}
	assert.ErrorContains(t, Run(t.Context(), options, io.Discard), "securityContext.fsGroup")
}
