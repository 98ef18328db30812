package evidence

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/evidence/archive"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
)

var writeBackOff = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 4, Jitter: 0.1, Steps: 5}

// permanentError is an error that a retry would not cure.
type permanentError struct{ error }

// write adds an entry to a job's archive. It reports false if the archive already has better evidence of the attempt.
func (c *Collector) write(ctx context.Context, r *request, entry archive.Entry) (written bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	release, err := c.writes.acquire(ctx, r.job.Namespace)
	if err != nil {
		return false, err
	}
	defer release()
	isTemporary := func(err error) bool {
		return ctx.Err() == nil && !kube.IsDenial(err) && !errors.As(err, &permanentError{})
	}
	// OnError takes a timeout for the end of its retries, and then returns the error before it, or none.
	_ = retry.OnError(writeBackOff, isTemporary, func() error {
		written, err = c.tryWrite(ctx, r, entry)
		return err
	})
	if err != nil {
		return false, fmt.Errorf("writing the ConfigMap: %w", err)
	}
	return written, nil
}

func (c *Collector) tryWrite(ctx context.Context, r *request, entry archive.Entry) (bool, error) {
	configMaps := c.Core.ConfigMaps(r.job.Namespace)
	key := types.NamespacedName{Namespace: r.job.Namespace, Name: archive.Name(r.job)}
	var entries archive.Archive
	existing, err := configMaps.Get(ctx, key.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		existing = nil
	case err != nil:
		return false, err
	default:
		if entries, err = archive.Read(r.job, existing); err != nil {
			return false, permanentError{err}
		}
	}

	if old := entries.Find(entry.Attempt); old == nil || old.EndTime.Unix() != entry.EndTime.Unix() {
		entry.SetRanks(r.placement())
	} else if improves(entry, *old, r) {
		// The ranks were recorded while all pods existed.
		entry.Ranks = old.Ranks
		entry.RanksProblem = old.RanksProblem
	} else {
		return false, nil
	}

	var next archive.Archive
	undo, err := c.space.reserve(key, func(allowed int) (int, bool) {
		next = entries.With(entry, allowed)
		return next.Bytes(), next != nil
	})
	if err != nil {
		return false, permanentError{err}
	}
	if existing == nil {
		_, err = configMaps.Create(ctx, next.ConfigMap(r.job), metav1.CreateOptions{})
	} else {
		patch := patchBetween(existing, next.ConfigMap(r.job))
		_, err = configMaps.Patch(ctx, key.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	if err != nil {
		undo()
	}
	return err == nil, err
}

// improves reports whether an entry's log is better than the one that is kept for the same attempt.
func improves(entry, old archive.Entry, r *request) bool {
	isOtherLog := entry.Pod != old.Pod || entry.Container != old.Container
	return entry.Log != nil && (old.Log == nil || isOtherLog && entry.Pod == r.record.Cause.Pod)
}

// patchBetween returns a merge patch that applies only to the version that was read.
func patchBetween(old, next *corev1.ConfigMap) []byte {
	patch, _ := json.Marshal(map[string]any{ // It has only strings and bytes.
		"metadata":   map[string]any{"resourceVersion": old.ResourceVersion, "annotations": next.Annotations},
		"data":       replacement(old.Data, next.Data),
		"binaryData": replacement(old.BinaryData, next.BinaryData),
	})
	return patch
}

func replacement[V any](old, next map[string]V) map[string]any {
	changes := map[string]any{}
	for key := range old {
		changes[key] = nil
	}
	for key, value := range next {
		changes[key] = value
	}
	return changes
}
