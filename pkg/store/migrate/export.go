package migrate

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
)

// annotationFormerUID is on a job that was created after the switch, since a CRD cannot be given a UID.
const annotationFormerUID = v1.GroupName + "/former-uid"

// formerUID is the UID that one of the CRD's jobs had in the server's store.
func formerUID(job metav1.Object) types.UID {
	if former := job.GetAnnotations()[annotationFormerUID]; former != "" {
		return types.UID(former)
	}
	return job.GetUID()
}

// writeToCRD brings the CRD's jobs, which are as they were at the switch, up to date with the saved jobs.
func (m *migration) writeToCRD(ctx context.Context, saved savedJobs) error {
	if err := m.deleteObsoleteJobs(ctx, saved); err != nil {
		return err
	}
	live := saved.liveUIDs()
	var failures []error
	for i, job := range saved.jobs {
		if !live.Has(job.UID) {
			continue
		}
		err := m.writeJob(ctx, saved.Jobs[i])
		if isPermanent(err) {
			m.printJobNote(job, "the CRD does not take it, so it is only in %q: %v", m.BackupFile, err)
		} else if err != nil {
			failures = append(failures, fmt.Errorf("writing %s/%s: %w", job.Namespace, job.Name, err))
		}
	}
	if len(failures) > 0 {
		failures = append(failures, m.adoptDependents(ctx)) // The other jobs need not wait for the failed ones.
	}
	return errors.Join(failures...)
}

// isPermanent reports whether the write of a job would fail on every retry.
func isPermanent(err error) bool {
	namespaceIsGone := apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
	return namespaceIsGone || apierrors.IsInvalid(err) || apierrors.IsAlreadyExists(err)
}

// deleteObsoleteJobs deletes from the CRD the jobs that were deleted after the switch.
func (m *migration) deleteObsoleteJobs(ctx context.Context, saved savedJobs) error {
	_, jobs, err := m.currentJobs(ctx)
	if err != nil {
		return err
	}
	live := saved.liveUIDs()
	for _, job := range jobs {
		// A job that is newer than the freeze was created by a user after writes were allowed again.
		if live.HasAny(job.UID, formerUID(job)) || !job.CreationTimestamp.Time.Before(saved.Taken) {
			continue
		}
		if err := m.deleteFromCRD(ctx, job); kube.IgnoreStale(err) != nil {
			return fmt.Errorf("deleting %s/%s, which was deleted after the switch: %w", job.Namespace, job.Name, err)
		}
	}
	return nil
}

func (m *migration) deleteFromCRD(ctx context.Context, job *v1.AscendJob) error {
	jobs := m.Dynamic.Resource(jobsResource).Namespace(job.Namespace)
	// The finalizers have done their work, or the job would still be in the server's store.
	if len(job.Finalizers) > 0 {
		patch := []byte(`{"metadata":{"finalizers":null}}`)
		if _, err := jobs.Patch(ctx, job.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	return jobs.Delete(ctx, job.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &job.UID}})
}

func (m *migration) writeJob(ctx context.Context, encoded []byte) error {
	job := &unstructured.Unstructured{}
	if err := job.UnmarshalJSON(encoded); err != nil {
		return err
	}
	jobs := m.Dynamic.Resource(jobsResource).Namespace(job.GetNamespace())
	uid := job.GetUID()
	job.SetManagedFields(nil)
	defaultQueue(job)
	dropLeaderPolicy(job)

	current, err := jobs.Get(ctx, job.GetName(), metav1.GetOptions{})
	if kube.IgnoreStale(err) != nil {
		return err
	}
	if err != nil || current.GetUID() != uid {
		job.SetAnnotations(labels.Merge(job.GetAnnotations(), labels.Set{annotationFormerUID: string(uid)}))
	}
	if err == nil && (current.GetUID() == uid || formerUID(current) == uid) {
		job.SetUID(current.GetUID())
		job.SetResourceVersion(current.GetResourceVersion())
		current, err = jobs.Update(ctx, job, metav1.UpdateOptions{})
	} else {
		job.SetUID("")
		job.SetResourceVersion("")
		current, err = jobs.Create(ctx, job, metav1.CreateOptions{})
	}
	if err == nil {
		current.Object["status"] = job.Object["status"]
		_, err = jobs.UpdateStatus(ctx, current, metav1.UpdateOptions{})
	}
	return err
}

// defaultQueue sets the queue, because Ascend Operator fails a job whose scheduling policy names none.
func defaultQueue(job *unstructured.Unstructured) {
	field, _, _ := unstructured.NestedFieldNoCopy(job.Object, "spec", "runPolicy", "schedulingPolicy")
	if policy, ok := field.(map[string]any); ok && policy["queue"] == nil {
		policy["queue"] = ascend.DefaultQueue
	}
}

// dropLeaderPolicy removes a value that the CRD would keep, and for which Ascend Operator would fail the job.
func dropLeaderPolicy(job *unstructured.Unstructured) {
	policy, _, _ := unstructured.NestedString(job.Object, "spec", "successPolicy")
	if v1.SuccessPolicy(policy) == v1.SuccessPolicyLeader {
		unstructured.RemoveNestedField(job.Object, "spec", "successPolicy")
	}
}
