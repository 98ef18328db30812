package lifecycle

import (
	"strings"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// These start kube-apiserver's messages about a ResourceQuota. It has no status reason for them.
const (
	// exceededQuota is followed by the quota's name and a comma.
	exceededQuota = "exceeded quota"
	// failedQuota is for a pod that lacks a request or a limit that the quota needs.
	failedQuota = "failed quota"
)

// CreateError is why the cluster does not create one of a job's objects. The zero value is no error.
type CreateError struct {
	gate.Wait
	// Quota is the name of the ResourceQuota that has no room, if that is the cause.
	Quota string
	// Permanent is set if the cluster has rejected the object itself, or if the create has failed many times.
	Permanent bool
}

// NewCreateError classifies the message of a failed create. conditionReason says what kind of object it was.
func NewCreateError(conditionReason, message string) CreateError {
	wait := gate.Wait{Reason: v1.WaitingCreateFailed, Message: message, ConditionReason: conditionReason}
	if strings.Contains(message, exceededQuota) || strings.Contains(message, failedQuota) {
		wait.Reason = v1.WaitingResourceQuota
	}
	_, rest, _ := strings.Cut(message, exceededQuota+": ")
	quota, _, _ := strings.Cut(rest, ",")
	return CreateError{Wait: wait, Quota: quota}
}

// ofKind returns the error if it has this condition reason, and otherwise the zero value.
func (e CreateError) ofKind(conditionReason string) CreateError {
	if e.ConditionReason == conditionReason {
		return e
	}
	return CreateError{}
}
