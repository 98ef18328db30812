package ascendjob

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/limits"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

const (
	// MaxCopiedBytes bounds what the operations of a JSON patch copy. Each of them can double a list.
	MaxCopiedBytes = 128 << 10
	maxOperations  = 1000
)

// serveJSONPatch checks the result of a JSON patch against the limits. The patch alone does not show that result,
// because it can copy and move values.
func (f *WriteFilter) serveJSONPatch(w http.ResponseWriter, r *http.Request, info *request.RequestInfo,
	body []byte) error {
	patch, err := decodeJSONPatch(body)
	if err != nil {
		return err
	}
	return f.servePinned(w, r, info, types.JSONPatchType, func(job v1.AscendJob) ([]byte, error) {
		var current any = &job
		if info.Subresource == "scale" {
			scale := scaleOfJob(&job)
			scale.SetGroupVersionKind(scaleKind)
			current = scale
		}
		document, err := json.Marshal(current)
		if err != nil {
			return nil, err
		}
		if document, err = patch.Apply(document); err != nil {
			return nil, &apierrors.StatusError{ErrStatus: metav1.Status{
				Status:  metav1.StatusFailure,
				Code:    http.StatusUnprocessableEntity,
				Reason:  metav1.StatusReasonInvalid,
				Message: fmt.Sprintf("the JSON patch cannot be applied: %v", err),
			}}
		}
		if err := limits.Check(document, func() *v1.AscendJob { return &job }); err != nil {
			return nil, invalid(job.Name, err)
		}
		if len(patch) == 0 {
			return body, nil
		}
		_, operations, _ := bytes.Cut(body, []byte("["))
		const pinned = `[{"op":"test","path":"/metadata/resourceVersion","value":%q},%s`
		return fmt.Appendf(nil, pinned, job.ResourceVersion, operations), nil
	})
}

func decodeJSONPatch(body []byte) (jsonpatch.Patch, error) {
	if err := limits.CheckPatch(body, limits.MaxValues); err != nil {
		return nil, patchTooLarge(types.JSONPatchType, err)
	}
	patch, err := jsonpatch.DecodePatch(body)
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("error decoding patch: %v", err))
	}
	if len(patch) > maxOperations {
		return nil, patchTooLarge(types.JSONPatchType, fmt.Errorf("it may have at most %d operations", maxOperations))
	}

	// The time to apply a patch grows with the depth of its result, and each move or copy can add to that depth.
	var deepest, added int
	for _, operation := range patch {
		path, _ := operation.Path() // Applying the patch reports a missing path.
		deepest = max(deepest, strings.Count(path, "/"))
		if from, err := operation.From(); err == nil {
			added += max(0, strings.Count(path, "/")-strings.Count(from, "/"))
		}
	}
	if deepest+added > limits.MaxDepth {
		return nil, patchTooLarge(types.JSONPatchType,
			fmt.Errorf("its paths, moves and copies may reach at most %d levels deep", limits.MaxDepth))
	}
	return patch, nil
}
