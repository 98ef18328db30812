package ascendjob

import (
	"fmt"
	"io"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// These bound an error that is sent to a client.
const (
	maxCauses       = 50
	maxCauseBytes   = 1 << 10
	maxMessageBytes = 16 << 10
)

var jobKind = v1.SchemeGroupVersion.WithKind("AscendJob")

func invalid(name string, errs ...*field.Error) error {
	return apierrors.NewInvalid(jobKind.GroupKind(), name, firstErrors(errs))
}

func patchTooLarge(patchType types.PatchType, problem error) error {
	message := fmt.Sprintf("the patch of type %s is too large: %v", patchType, problem)
	return apierrors.NewRequestEntityTooLargeError(message)
}

// firstErrors shortens a list of errors before the library joins them into one message, which takes quadratic time.
func firstErrors(errs field.ErrorList) field.ErrorList {
	if len(errs) > maxCauses {
		more := fmt.Sprintf("%d more errors, from this field on, are not shown", len(errs)-maxCauses+1)
		errs = append(errs[:maxCauses-1], &field.Error{
			Type: field.ErrorTypeInvalid, Field: errs[maxCauses-1].Field, BadValue: field.OmitValueType{}, Detail: more,
		})
	}
	for _, err := range errs {
		err.Detail = shorten(err.Detail, maxCauseBytes)
		if value := reflect.ValueOf(err.BadValue); value.Kind() == reflect.Slice {
			err.BadValue = field.OmitValueType{}
		} else if value.Kind() == reflect.String {
			err.BadValue = shorten(value.String(), maxCauseBytes/4)
		}
	}
	return errs
}

// ShorteningErrors limits the size of the errors that an encoder writes. The library's errors can repeat the whole
// request.
func ShorteningErrors(encoder runtime.Encoder) runtime.Encoder { return errorShortener{encoder} }

type errorShortener struct{ runtime.Encoder }

func (e errorShortener) Encode(object runtime.Object, w io.Writer) error {
	status, ok := object.(*metav1.Status)
	if !ok {
		return e.Encoder.Encode(object, w)
	}
	status = status.DeepCopy()
	status.Message = shorten(status.Message, maxMessageBytes)
	if details := status.Details; details != nil {
		details.Name = shorten(details.Name, maxCauseBytes)
		details.Causes = details.Causes[:min(len(details.Causes), maxCauses)]
		for i, cause := range details.Causes {
			details.Causes[i] = shortCause(cause)
		}
	}
	return e.Encoder.Encode(status, w)
}

func shortCause(cause metav1.StatusCause) metav1.StatusCause {
	cause.Field = shorten(cause.Field, maxCauseBytes)
	cause.Message = shorten(cause.Message, maxCauseBytes)
	return cause
}

// shorten cuts out the middle of a long text. An error has the field at its start, and the reason at its end.
func shorten(text string, maxBytes int) string {
	const gap = " ... "
	if len(text) <= maxBytes {
		return text
	}
	kept := (maxBytes - len(gap)) / 2
	return strings.ToValidUTF8(text[:kept]+gap+text[len(text)-kept:], "")
}
