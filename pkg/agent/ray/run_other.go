//go:build !linux

package ray

import "errors"

// Run fails, because only Linux lets a process find and end all of its descendants.
func Run(Options, []string) (int, error) { return 1, errors.New("--ray works only on Linux") }
