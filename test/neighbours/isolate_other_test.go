//go:build !linux

package neighbours

import (
	"errors"
	"syscall"
)

var errNeedsLinux = errors.New("the real neighbours run only on Linux, in namespaces of their own")

func isolate() error { return errNeedsLinux }

func makeRoot() (string, error) { return "", errNeedsLinux }

func confinedTo(string) *syscall.SysProcAttr { return nil }
