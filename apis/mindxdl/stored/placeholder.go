package stored

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"unicode"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// placeholder returns the job that is served in place of an unreadable record. Every server replica computes the same
// one.
//
// It has no owners, because a damaged reference would cause the garbage collector to delete the job. It has no
// finalizers, so that one command removes it.
func placeholder(key string, record []byte, cause error) *v1.AscendJob {
	job := &v1.AscendJob{ObjectMeta: Metadata(record)}
	if Key(job) != key || uuid.Validate(string(job.UID)) != nil {
		job.ObjectMeta = metav1.ObjectMeta{UID: substituteUID(key)}
		job.Namespace, job.Name, _ = strings.Cut(key, "/")
	}
	message := fmt.Sprintf("the stored job cannot be read: %.300s", strings.Map(printable, cause.Error()))
	job.SetGroupVersionKind(jobKind)
	job.Spec.ReplicaSpecs = map[v1.ReplicaType]v1.ReplicaSpec{}
	job.Status = v1.AscendJobStatus{
		State:           v1.JobUnreadable,
		WaitingFor:      message,
		WaitingReason:   v1.WaitingServerError,
		ReplicaStatuses: map[v1.ReplicaType]v1.ReplicaStatus{},
		Conditions: []v1.JobCondition{{
			Type: v1.JobCreated, Status: corev1.ConditionTrue, Reason: string(v1.JobUnreadable), Message: message,
			LastUpdateTime: job.CreationTimestamp, LastTransitionTime: job.CreationTimestamp,
		}},
	}
	return job
}

func printable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return ' '
}

func substituteUID(key string) types.UID {
	return types.UID(uuid.NewSHA1(uuid.Nil, []byte(key)).String())
}

// IsPlaceholder reports whether a job is the placeholder of an unreadable record. The job may be nil. No request can
// create a job with that state, or without roles.
func IsPlaceholder(job *v1.AscendJob) bool {
	return job != nil && job.Status.State == v1.JobUnreadable && len(job.Spec.ReplicaSpecs) == 0
}

// Describe names a placeholder's job, and says why it cannot be read.
func Describe(job *v1.AscendJob) string {
	return strings.Map(printable, Key(job)+": "+job.Status.WaitingFor)
}

// UIDIsLost reports whether a placeholder has a substitute for the UID that the job's pods refer to.
func UIDIsLost(job *v1.AscendJob) bool {
	return IsPlaceholder(job) && job.UID == substituteUID(Key(job))
}

// Metadata returns the name, namespace, UID, labels and creation time in a record, as far as they are intact.
func Metadata(record []byte) (meta metav1.ObjectMeta) {
	wanted := map[string]any{
		"name": &meta.Name, "namespace": &meta.Namespace, "uid": &meta.UID,
		"labels": &meta.Labels, "creationTimestamp": &meta.CreationTimestamp,
	}
	tokens := json.NewDecoder(bytes.NewReader(record))
	// A value that does not decode is left out. After an error of syntax there are no more keys.
	for key := range objectKeys(tokens) {
		if key == "metadata" {
			break
		}
		_ = tokens.Decode(new(json.RawMessage))
	}
	for key := range objectKeys(tokens) {
		into, ok := wanted[key]
		if !ok {
			into = new(json.RawMessage)
		}
		_ = tokens.Decode(into)
	}

	if len(metavalidation.ValidateLabels(meta.Labels, nil)) > 0 {
		meta.Labels = nil
	}
	if _, outOfRange := meta.CreationTimestamp.UTC().MarshalText(); outOfRange != nil {
		meta.CreationTimestamp = metav1.Time{}
	}
	return meta
}

// objectKeys yields the keys of the object that comes next. The caller must consume each value.
func objectKeys(tokens *json.Decoder) iter.Seq[string] {
	return func(yield func(string) bool) {
		if opening, _ := tokens.Token(); opening != json.Delim('{') {
			return
		}
		for {
			token, _ := tokens.Token()
			if key, ok := token.(string); !ok || !yield(key) {
				return
			}
		}
	}
}
