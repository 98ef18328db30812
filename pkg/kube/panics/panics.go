// Package panics turns a panic in the work on one object into an error. It is not for use outside this module.
package panics

import (
	"context"
	"errors"
	"fmt"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
)

// ErrPanic is wrapped by the error that Contain returns for a panic.
var ErrPanic = errors.New("internal error in ascendjob-apiserver")

// Contain calls work, and turns a panic into an error. A bug that one object triggers must not stop the server for
// every tenant. The panic is counted, and logged with its stack. To pass it on to another goroutine's Contain, panic
// with the error.
func Contain(ctx context.Context, work func() error) (err error) {
	defer func() {
		value := recover()
		if passedOn, ok := value.(error); ok && errors.Is(passedOn, ErrPanic) {
			err = passedOn
		} else if value != nil {
			metrics.Panics.Inc()
			for _, handle := range utilruntime.PanicHandlers {
				handle(ctx, value)
			}
			err = fmt.Errorf("%w: %.200q", ErrPanic, fmt.Sprint(value))
		}
	}()
	return work()
}
