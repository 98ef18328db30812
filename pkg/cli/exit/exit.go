// Package exit defines the exit codes of `kubectl acjob`. It is not for use outside this module.
package exit

import (
	"errors"
	"fmt"
)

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

// JobError is the exit code of a job's container, which becomes that of the command. It is not printed.
type JobError int

func (e JobError) Error() string {
	return fmt.Sprintf("the job has failed with the exit code %d", int(e))
}

// IsAnswer reports whether an error is an answer that the command has already printed.
func IsAnswer(err error) bool {
	return errors.Is(err, ErrNo) || errors.Is(err, ErrUndecided) || errors.As(err, new(JobError))
}

// Code returns the exit code for the error that a command has returned.
func Code(err error) int {
	var job JobError
	switch {
	case err == nil:
		return Yes
	case errors.As(err, &job):
		return int(job)
	case errors.Is(err, ErrNo):
		return No
	case errors.Is(err, ErrUndecided):
		return Undecided
	}
	return Error
}
