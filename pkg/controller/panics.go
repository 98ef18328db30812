package controller

import (
	"context"
	"errors"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/panics"
)

// syncContained is sync, except that a panic is reported on the job. The queue retries it with back-off.
func (c *Controller) syncContained(ctx context.Context, key jobKey) error {
	err := panics.Contain(ctx, func() error { return c.sync(ctx, key) })
	job := c.Caches.Jobs.Get(key.Namespace, key.Name)
	if !errors.Is(err, panics.ErrPanic) || job == nil {
		return err
	}
	memory := c.remember(key, job)
	message := err.Error() + "; the job is retried with back-off, and the server's log has the details"
	return errors.Join(err, c.reportStall(ctx, memory.latest(job), memory, "InternalError", message))
}
