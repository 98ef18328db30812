package ascendjob

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/http/httptest"
	"reflect"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// patchAttempts is how often a patch is translated anew because the job changed meanwhile.
const patchAttempts = 20

// StrategicPatches makes strategic merge patches work on jobs. The library's own handler fails
// inside a map of structs, which replicaSpecs is, and cannot be given another schema. So each is
// translated into the merge patch that has the same effect on the job as it is now.
type StrategicPatches struct {
	// Next is the API's handler. The request has been authorized by now.
	Next       http.Handler
	Jobs       rest.Getter
	Serializer runtime.NegotiatedSerializer
	MaxBytes   int64
}

func (s *StrategicPatches) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	info, ok := request.RequestInfoFrom(r.Context())
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if !ok || info.Verb != "patch" || info.Resource != "ascendjobs" || info.Subresource == "scale" || mediaType != string(types.StrategicMergePatchType) {
		s.Next.ServeHTTP(w, r)
	} else if err := s.patch(w, r, info); err != nil {
		responsewriters.ErrorNegotiated(err, s.Serializer, v1.SchemeGroupVersion, w, r)
	}
}

func (s *StrategicPatches) patch(w http.ResponseWriter, r *http.Request, info *request.RequestInfo) error {
	strategic, err := io.ReadAll(io.LimitReader(r.Body, s.MaxBytes+1))
	if err != nil {
		return err
	} else if int64(len(strategic)) > s.MaxBytes {
		return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("limit is %d", s.MaxBytes))
	}
	for attempt := 1; ; attempt++ {
		job, err := s.Jobs.Get(request.WithNamespace(r.Context(), info.Namespace), info.Name, &metav1.GetOptions{})
		if err != nil {
			return err
		}
		merge, err := toMergePatch(versioned(job), strategic)
		if err != nil {
			return apierrors.NewBadRequest(err.Error())
		}
		translated := r.Clone(r.Context())
		translated.Header.Set("Content-Type", string(types.MergePatchType))
		translated.Body, translated.ContentLength = io.NopCloser(bytes.NewReader(merge)), int64(len(merge))

		answer := httptest.NewRecorder()
		s.Next.ServeHTTP(answer, translated)
		if answer.Code != http.StatusConflict || attempt == patchAttempts {
			maps.Copy(w.Header(), answer.Header())
			w.WriteHeader(answer.Code)
			_, _ = answer.Body.WriteTo(w) // A client that has gone cannot be told.
			return nil
		}
	}
}

// toMergePatch returns a patch that carries the job's resourceVersion, unless the user's names one.
func toMergePatch(job *v1.AscendJob, strategic []byte) (merge []byte, err error) {
	defer func() {
		// The library compares merge keys with ==, which panics if the patch has an object for one.
		if recover() != nil {
			err = errors.New("the patch has a list item whose merge key, such as name, is not a plain value")
		}
	}()
	job.TypeMeta = metav1.TypeMeta{APIVersion: v1.SchemeGroupVersion.String(), Kind: "AscendJob"}
	current, err := json.Marshal(job)
	if err != nil {
		return nil, err
	}
	wanted, err := strategicpatch.StrategicMergePatchUsingLookupPatchMeta(current, strategic, schemaOf(reflect.TypeFor[v1.AscendJob]()))
	if err != nil {
		return nil, err
	}
	job.ResourceVersion = ""
	if current, err = json.Marshal(job); err != nil {
		return nil, err
	}
	return jsonpatch.CreateMergePatch(current, wanted)
}

// patchSchema reads patch strategies from struct tags, as the library's does, and sees through maps.
type patchSchema struct {
	strategicpatch.PatchMetaFromStruct
}

func schemaOf(t reflect.Type) patchSchema {
	return patchSchema{strategicpatch.PatchMetaFromStruct{T: t}}
}

func (s patchSchema) LookupPatchMetadataForStruct(key string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	if s.T.Kind() == reflect.Map {
		return schemaOf(s.T.Elem()), strategicpatch.PatchMeta{}, nil
	}
	field, meta, err := s.PatchMetaFromStruct.LookupPatchMetadataForStruct(key)
	if err != nil {
		return nil, meta, err
	}
	return schemaOf(field.(strategicpatch.PatchMetaFromStruct).T), meta, nil
}
