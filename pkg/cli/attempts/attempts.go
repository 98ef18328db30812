// Package attempts reads the evidence that the server has kept of a job's ended attempts. It is not for use outside
// this module.
package attempts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/exit"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/evidence/archive"
)

// Record returns the status's record of an attempt, or nil.
func Record(job *v1.AscendJob, number int) *v1.Attempt {
	for i, record := range slices.Backward(job.Status.Attempts) {
		if int(record.Number) == number {
			return &job.Status.Attempts[i]
		}
	}
	return nil
}

// Find returns the evidence of an attempt, or nil if none is kept.
func Find(ctx context.Context, c *client.Client, job *v1.AscendJob, number int) (*archive.Entry, error) {
	if Record(job, number) == nil && number >= int(job.Status.Attempt) {
		return nil, nil
	}
	entries, err := Read(ctx, c, job)
	return EntryOf(entries, job, number), err
}

// Read returns the evidence of all attempts, with one request.
func Read(ctx context.Context, c *client.Client, job *v1.AscendJob) (archive.Archive, error) {
	configMap, err := c.Core.ConfigMaps(job.Namespace).Get(ctx, archive.Name(job), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the job's evidence: %w", err)
	}
	return archive.Read(job, configMap)
}

// EntryOf returns the evidence of an attempt among a job's entries, or nil.
func EntryOf(entries archive.Archive, job *v1.AscendJob, number int) *archive.Entry {
	entry := entries.Find(int32(number))
	if record := Record(job, number); entry != nil && record != nil && entry.EndTime.Unix() != record.EndTime.Unix() {
		return nil // It is of an earlier attempt with this number.
	}
	return entry
}

// Require is like Find. If no evidence is kept, it prints the reason, and returns exit.ErrUndecided.
func Require(ctx context.Context, c *client.Client, job *v1.AscendJob, number int) (*archive.Entry, error) {
	entry, err := Find(ctx, c, job, number)
	if entry != nil || err != nil {
		return entry, err
	}
	if reason := explainByStatus(job, number); reason != "" {
		c.Noticef("%s", reason)
	} else {
		c.Noticef("no evidence of attempt %d is kept", number)
		c.Noticef("%s", explainByEvents(ctx, c, job))
	}
	return nil, exit.ErrUndecided
}

// Damaged is the error for a part of an entry that cannot be decoded.
func Damaged(job *v1.AscendJob, err error) error {
	return errors.New("the ConfigMap " + archive.Name(job) + " is damaged: " + err.Error())
}

// explainByStatus returns "" if the attempt should have evidence.
func explainByStatus(job *v1.AscendJob, number int) string {
	current := int(job.Status.Attempt)
	switch record := Record(job, number); {
	case record != nil && archive.IsKeptFor(record.Cause.Type):
		return ""
	case record != nil:
		return fmt.Sprintf("attempt %d did not fail (%s), so no evidence is kept", number, record.Cause.Type)
	case number > current:
		return fmt.Sprintf("there is no attempt %d: the job's latest attempt is %d", number, current)
	case number == current && jobstatus.IsFinished(job):
		return fmt.Sprintf("attempt %d has no recorded failure, so no evidence is kept; leave out --attempt", number)
	case number == current:
		return fmt.Sprintf("attempt %d has not ended; leave out --attempt for the current attempt", number)
	}
	return fmt.Sprintf("attempt %d is not kept: evidence covers at most the last %d attempts",
		number, archive.MaxAttempts)
}

func explainByEvents(ctx context.Context, c *client.Client, job *v1.AscendJob) string {
	selector := fields.Set{"involvedObject.uid": string(job.UID), "reason": archive.ReasonNotKept}
	events, err := c.Core.Events(job.Namespace).List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
	if err != nil || len(events.Items) == 0 { // Events expire, and not every user may read them.
		return "evidence may be off (--keep-evidence=false), the server may be older than this plugin, " +
			"or later attempts may have needed the space; if the attempt has just ended, try again"
	}
	latest := slices.MaxFunc(events.Items, func(a, b corev1.Event) int {
		return cmp.Or(a.LastTimestamp.Compare(b.LastTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return "the server last reported: " + latest.Message
}
