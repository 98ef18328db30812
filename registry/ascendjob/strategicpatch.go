package ascendjob

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/limits"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// maxStrategicValues bounds a strategic merge patch. Merging a list takes quadratic time.
const maxStrategicValues = 2000

// serveStrategicPatch serves a strategic merge patch of a job. The library's handler fails inside a map of structs,
// such as replicaSpecs, and cannot be given another schema. So the patch is translated into the merge patch that has
// the same effect on the current job.
func (f *WriteFilter) serveStrategicPatch(w http.ResponseWriter, r *http.Request, info *request.RequestInfo,
	body []byte) error {
	if err := limits.CheckPatch(body, maxStrategicValues); err != nil {
		return patchTooLarge(types.StrategicMergePatchType, err)
	}
	var document any
	if err := json.Unmarshal(body, &document); err != nil {
		return apierrors.NewBadRequest(fmt.Sprintf("error decoding patch: %v", err))
	}
	if repeatsContainer(document) {
		return apierrors.NewBadRequest("a strategic merge patch may name each container only once")
	}
	if info.Subresource == "scale" {
		f.Next.ServeHTTP(w, withBody(r, string(types.StrategicMergePatchType), body))
		return nil
	}
	return f.servePinned(w, r, info, types.MergePatchType, func(job v1.AscendJob) ([]byte, error) {
		merge, err := toMergePatch(&job, body)
		if err != nil {
			return nil, apierrors.NewBadRequest(err.Error())
		}
		return merge, nil
	})
}

// repeatsContainer reports whether a patch names a container twice. Each repetition would merge the container's long
// lists again.
func repeatsContainer(patch any) bool {
	object, _ := patch.(map[string]any)
	for key, value := range object {
		if containers, ok := value.([]any); ok && strings.HasSuffix(strings.ToLower(key), "containers") {
			names := sets.New[string]()
			for _, item := range containers {
				container, _ := item.(map[string]any)
				name, _ := container["name"].(string)
				if names.Has(name) {
					return true
				} else if container["$patch"] == nil { // An item with a directive is not merged.
					names.Insert(name)
				}
			}
		} else if repeatsContainer(value) {
			return true
		}
	}
	return false
}

// toMergePatch returns a patch that carries the job's resourceVersion, unless the user's names one.
func toMergePatch(job *v1.AscendJob, strategic []byte) (merge []byte, err error) {
	defer func() {
		// The library compares merge keys with ==, which panics if the patch has an object for one.
		if recover() != nil {
			err = errors.New("the patch has a list item whose merge key, such as name, is not a plain value")
		}
	}()
	current, err := json.Marshal(job)
	if err != nil {
		return nil, err
	}
	jobSchema := schemaOf(reflect.TypeFor[v1.AscendJob]())
	wanted, err := strategicpatch.StrategicMergePatchUsingLookupPatchMeta(current, strategic, jobSchema)
	if err != nil {
		return nil, err
	}
	job.ResourceVersion = ""
	if current, err = json.Marshal(job); err != nil {
		return nil, err
	}
	return jsonpatch.CreateMergePatch(current, wanted)
}

// patchSchema reads patch strategies from struct tags, like the library's schema, and also descends into maps.
type patchSchema struct {
	strategicpatch.PatchMetaFromStruct
}

func schemaOf(t reflect.Type) patchSchema {
	return patchSchema{strategicpatch.PatchMetaFromStruct{T: t}}
}

func (s patchSchema) LookupPatchMetadataForStruct(
	key string,
) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	if s.T.Kind() == reflect.Map {
		return schemaOf(s.T.Elem()), strategicpatch.PatchMeta{}, nil
	}
	field, meta, err := s.PatchMetaFromStruct.LookupPatchMetadataForStruct(key)
	if err != nil {
		return nil, meta, err
	}
	return schemaOf(field.(strategicpatch.PatchMetaFromStruct).T), meta, nil
}
