// Package exit defines the exit codes of `kubectl acjob`. It is not for use outside this module.
package exit

import "errors"

// The exit codes. Users' scripts depend on their values.
const (
	Yes         = 0
	No          = 1
	Error       = 2
	Undecided   = 3
	Interrupted = 130
)

// A command returns one of these errors after it has printed an answer other than yes. They are not printed.
var (
	// ErrNo means that the job has failed, the file is invalid or the cluster has an error.
	ErrNo = errors.New("the answer is no")
	// ErrUndecided means that it is too early to tell, or that too little could be read.
	ErrUndecided = errors.New("there is no answer yet")
)

// Code returns the exit code for the error that a command has returned.
func Code(err error) int {
	switch {
	case err == nil:
		return Yes
	case errors.Is(err, ErrNo):
		return No
	case errors.Is(err, ErrUndecided):
		return Undecided
	}
	return Error
}
