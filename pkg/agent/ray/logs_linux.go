package ray

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// showDaemonErrors copies the end of the daemons' error logs to the container's log. The files go with the container,
// and `ray start` often says only that it has timed out.
func showDaemonErrors() {
	logs := filepath.Join(cmp.Or(os.Getenv("RAY_TMPDIR"), os.TempDir()), "ray", "session_latest", "logs")
	for _, name := range []string{"gcs_server.err", "raylet.err"} {
		path := filepath.Join(logs, name)
		if text := strings.TrimSpace(readEnd(path)); text != "" {
			say("%s ends with:\n%s", path, text)
		}
	}
}

// readEnd returns "" for a file that cannot be read.
func readEnd(path string) string {
	const maxBytes = 8 << 10
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	_, _ = file.Seek(-maxBytes, io.SeekEnd) // This fails for a shorter file, which is then read from its start.
	text, _ := io.ReadAll(io.LimitReader(file, maxBytes))
	return string(text)
}
