//go:build !linux

package supervisor

import (
	"fmt"
	"os"
)

// Run fails, because only Linux lets a process find and end all of its descendants.
func Run(Options) int {
	fmt.Fprintln(os.Stderr, prefix+"--supervise works only on Linux")
	return 1
}
