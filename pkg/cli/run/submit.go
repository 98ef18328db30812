package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/util/retry"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/run/workdir"
)

const (
	// writeTimeout limits the requests that Ctrl-C does not end. It is longer than a webhook may take.
	writeTimeout = 45 * time.Second
	// resumeTimeout limits the wait for the controller, which normally takes milliseconds.
	resumeTimeout = 10 * time.Second
)

// submit creates the job and stores its code. If it fails or is interrupted, it leaves nothing.
func submit(ctx context.Context, c *client.Client, p plan) (*v1.AscendJob, error) {
	job := p.job.DeepCopy()
	hasCode := job.Spec.Workdir != nil
	if hasCode {
		if err := workdir.CheckAccess(ctx, c, job.Name); err != nil {
			return nil, err
		}
		// The Secrets need the job as their owner, and its pods need the Secrets.
		job.Spec.RunPolicy.Suspend = new(true)
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	// Only the answer tells whether there is a job to delete, so an interrupt waits for it.
	createCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	created, err := create(createCtx, c, job, nil)
	if err != nil {
		return nil, err
	}
	job = created
	if hasCode {
		job, err = storeCodeAndResume(ctx, c, created, p.archive)
	}
	if err != nil || ctx.Err() != nil {
		return nil, withdraw(ctx, c, created, err)
	}
	return job, nil
}

func create(ctx context.Context, c *client.Client, job *v1.AscendJob, dryRun []string) (*v1.AscendJob, error) {
	// Without strict validation, an older server would drop the fields that it does not know.
	options := metav1.CreateOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict}
	created, err := c.Jobs.Create(ctx, job, options)
	switch {
	case apierrors.IsAlreadyExists(err):
		return nil, fmt.Errorf("%w in the namespace %s; choose another name, or delete that job", err, c.Namespace)
	case apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err):
		return nil, err // The namespace is what is missing.
	case dryRun == nil && mayHaveSucceeded(err):
		return nil, fmt.Errorf("%w; the job may exist nevertheless, so check `kubectl get acjob %s`", err, job.Name)
	}
	return created, c.ExplainError(err)
}

func mayHaveSucceeded(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || apierrors.IsTimeout(err) ||
		utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err)
}

func storeCodeAndResume(
	ctx context.Context, c *client.Client, job *v1.AscendJob, archive *workdir.Archive,
) (resumed *v1.AscendJob, err error) {
	if archive != nil {
		err = workdir.Store(ctx, c, job, archive)
	} else {
		err = workdir.Share(ctx, c, job)
	}
	if err != nil {
		return nil, err
	}
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"runPolicy":{"suspend":null}}}`, job.UID)
	resumed, err = c.Jobs.Patch(ctx, job.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return nil, c.ExplainError(err)
	}
	return awaitResumption(ctx, c, resumed), nil
}

// awaitResumption returns the job once its status no longer says that it is suspended, which the user has not asked
// for. The job is complete either way, so an error only leaves the older status.
func awaitResumption(ctx context.Context, c *client.Client, job *v1.AscendJob) *v1.AscendJob {
	ctx, cancel := context.WithTimeout(ctx, resumeTimeout)
	defer cancel()
	_ = client.WaitFor(ctx, c, c.Jobs, job, func(now *v1.AscendJob) bool {
		job = now
		return now.Status.ObservedGeneration >= now.Generation
	})
	return job
}

// withdraw deletes a job whose submission has not been completed, and returns the error to report.
func withdraw(ctx context.Context, c *client.Client, job *v1.AscendJob, cause error) error {
	deleteCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	isGone := func(err error) bool {
		return err == nil || apierrors.IsConflict(err) ||
			apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
	}
	mayPass := func(err error) bool { return !isGone(err) && !apierrors.IsForbidden(err) }
	err := retry.OnError(retry.DefaultBackoff, mayPass, func() error {
		return c.Jobs.Delete(deleteCtx, job.Name, *metav1.NewPreconditionDeleteOptions(string(job.UID)))
	})
	switch {
	case !isGone(err):
		c.Warnf("%s is incomplete and could not be deleted (%v); run `%s`", job.Name, err,
			c.CommandLine("kubectl delete acjob "+job.Name))
	case ctx.Err() != nil:
		c.Noticef("%s was not submitted", job.Name)
	}
	return cmp.Or(context.Cause(ctx), cause)
}
