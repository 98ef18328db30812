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

// annotationFormerUID is on a job that was made after the switch, since a CRD cannot be given a UID.
const annotationFormerUID = v1.GroupName + "/former-uid"

// formerUID is the UID that one of the CRD's jobs had in our store.
func formerUID(job metav1.Object) types.UID {
	if former := job.GetAnnotations()[annotationFormerUID]; former != "" {
		return types.UID(former)
	}
	return job.GetUID()
}

// writeToCRD makes the CRD, which is as it was at the switch, agree with the saved jobs.
func (m *migration) writeToCRD(ctx context.Context, from saved) error {
	wanted := from.living()
	_, present, err := m.currentJobs(ctx)
	if err != nil {
		return err
	}
	for _, job := range present {
		// One that is younger than the freeze is a user's, made since the thaw.
		if !wanted.HasAny(job.UID, formerUID(job)) && job.CreationTimestamp.Time.Before(from.Taken) {
			if err := m.deleteFromCRD(ctx, job); kube.IgnoreStale(err) != nil {
				return fmt.Errorf("deleting %s/%s, which was deleted after the switch: %w", job.Namespace, job.Name, err)
			}
		}
	}
	var failures []error
	for i, job := range from.jobs {
		if !wanted.Has(job.UID) {
			continue
		}
		err := m.writeJob(ctx, from.Jobs[i])
		homeless := apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
		if homeless || apierrors.IsInvalid(err) || apierrors.IsAlreadyExists(err) {
			m.notef(job, "the CRD does not take it, so it is only in %q: %v", m.BackupFile, err)
		} else if err != nil {
			failures = append(failures, fmt.Errorf("writing %s/%s: %w", job.Namespace, job.Name, err))
		}
	}
	if len(failures) > 0 {
		failures = append(failures, m.reown(ctx)) // The others need not wait for these.
	}
	return errors.Join(failures...)
}

func (m *migration) deleteFromCRD(ctx context.Context, job *v1.AscendJob) error {
	jobs := m.Dynamic.Resource(jobsResource).Namespace(job.Namespace)
	if len(job.Finalizers) > 0 { // Their owners have done their work, or the job would be in our store.
		if _, err := jobs.Patch(ctx, job.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{}); err != nil {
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
	jobs, uid := m.Dynamic.Resource(jobsResource).Namespace(job.GetNamespace()), job.GetUID()
	job.SetManagedFields(nil)
	// Ascend Operator fails a job whose scheduling policy names no queue.
	if policy, _, _ := unstructured.NestedFieldNoCopy(job.Object, "spec", "runPolicy", "schedulingPolicy"); policy != nil {
		if policy, ok := policy.(map[string]any); ok && policy["queue"] == nil {
			policy["queue"] = ascend.DefaultQueue
		}
	}

	present, err := jobs.Get(ctx, job.GetName(), metav1.GetOptions{})
	if kube.IgnoreStale(err) != nil {
		return err
	}
	if err != nil || present.GetUID() != uid {
		job.SetAnnotations(labels.Merge(job.GetAnnotations(), labels.Set{annotationFormerUID: string(uid)}))
	}
	if err == nil && (present.GetUID() == uid || formerUID(present) == uid) {
		job.SetUID(present.GetUID())
		job.SetResourceVersion(present.GetResourceVersion())
		present, err = jobs.Update(ctx, job, metav1.UpdateOptions{})
	} else {
		job.SetUID("")
		job.SetResourceVersion("")
		present, err = jobs.Create(ctx, job, metav1.CreateOptions{})
	}
	if err == nil {
		present.Object["status"] = job.Object["status"]
		_, err = jobs.UpdateStatus(ctx, present, metav1.UpdateOptions{})
	}
	return err
}
