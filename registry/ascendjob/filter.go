package ascendjob

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/limits"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// maxDeleteBytes bounds DeleteOptions. They can come as protobuf, which the filter does not read.
const maxDeleteBytes = 64 << 10

// WriteFilter checks the body of each write against the limits, before the library decodes it.
type WriteFilter struct {
	// Next is the API's handler. The request has been authorized by now.
	Next       http.Handler
	Jobs       rest.Getter
	Serializer runtime.NegotiatedSerializer
	MaxBytes   int64
}

func (f *WriteFilter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	info, ok := request.RequestInfoFrom(r.Context())
	if !ok || info.Resource != "ascendjobs" || r.Method == http.MethodGet {
		f.Next.ServeHTTP(w, r)
	} else if err := f.serve(w, r, info); err != nil {
		responsewriters.ErrorNegotiated(err, f.Serializer, v1.SchemeGroupVersion, w, r)
	}
}

func (f *WriteFilter) serve(w http.ResponseWriter, r *http.Request, info *request.RequestInfo) error {
	maxBytes := f.MaxBytes
	if r.Method == http.MethodDelete {
		maxBytes = maxDeleteBytes
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBytes+1))
	if err != nil {
		return apierrors.NewBadRequest(fmt.Sprintf("the body could not be read: %v", err))
	} else if int64(len(body)) > maxBytes {
		return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("limit is %d", maxBytes))
	}

	mediaType, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";")
	isPatch := func(of types.PatchType) bool { return r.Method == http.MethodPatch && mediaType == string(of) }
	if isPatch(types.JSONPatchType) {
		return f.serveJSONPatch(w, r, info, body)
	}

	document := body
	if strings.Contains(strings.ToLower(mediaType), "yaml") && !json.Valid(body) {
		if document, err = limits.YAMLToJSON(body, int(maxBytes)); err != nil {
			return apierrors.NewBadRequest(err.Error())
		}
	}
	stored := func() *v1.AscendJob {
		job, _ := f.get(r.Context(), info) // Without a stored job, the limits apply as they are.
		return job
	}
	if err := limits.Check(document, stored); err != nil {
		return invalid(cmp.Or(info.Name, nameIn(document)), err)
	}

	if isPatch(types.StrategicMergePatchType) {
		return f.serveStrategicPatch(w, r, info, body)
	}
	if isPatch(types.MergePatchType) {
		if err := limits.CheckPatch(body, limits.MaxValues); err != nil {
			return patchTooLarge(types.MergePatchType, err)
		}
	}
	f.Next.ServeHTTP(w, withBody(r, r.Header.Get("Content-Type"), body))
	return nil
}

func (f *WriteFilter) get(ctx context.Context, info *request.RequestInfo) (*v1.AscendJob, error) {
	object, err := f.Jobs.Get(request.WithNamespace(ctx, info.Namespace), info.Name, &metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	job := versioned(object)
	job.SetGroupVersionKind(jobKind)
	return job, nil
}

// servePinned serves a patch that is valid for only one version of the job, and fails for any other. If the job changes
// meanwhile, it prepares the patch again.
func (f *WriteFilter) servePinned(w http.ResponseWriter, r *http.Request, info *request.RequestInfo,
	patchType types.PatchType, prepare func(v1.AscendJob) ([]byte, error)) error {
	job, err := f.get(r.Context(), info) // It fails once the request has ended.
	for err == nil {
		var patch []byte
		if patch, err = prepare(*job); err != nil {
			break
		}
		answer := httptest.NewRecorder()
		f.Next.ServeHTTP(answer, withBody(r, string(patchType), patch))

		pinned := job.ResourceVersion
		if answer.Code == http.StatusConflict || answer.Code == http.StatusUnprocessableEntity {
			job, err = f.get(r.Context(), info)
		}
		if err == nil && job.ResourceVersion == pinned {
			maps.Copy(w.Header(), answer.Header())
			w.WriteHeader(answer.Code)
			_, _ = answer.Body.WriteTo(w) // An error means that the client has disconnected.
			break
		}
	}
	return err
}

// nameIn returns the name of the job in a document, if it can be found.
func nameIn(document []byte) string {
	var job struct{ Metadata struct{ Name string } }
	_ = json.Unmarshal(document, &job) // The name is only used in an error message.
	return job.Metadata.Name
}

func withBody(r *http.Request, contentType string, body []byte) *http.Request {
	r = r.Clone(r.Context())
	r.Header.Set("Content-Type", contentType)
	r.Body = io.NopCloser(bytes.NewReader(body))
	r.ContentLength = int64(len(body))
	return r
}
