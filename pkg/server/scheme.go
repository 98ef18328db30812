package server

import (
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/install"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/registry/ascendjob"
)

var (
	scheme = newScheme()
	codecs = serializer.NewCodecFactory(scheme)
)

func newScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	install.Install(scheme)
	ascendjob.AddScale(scheme)
	// The generic server looks for its own types in the core group.
	core := schema.GroupVersion{Version: "v1"}
	metav1.AddToGroupVersion(scheme, core)
	scheme.AddUnversionedTypes(core,
		&metav1.Status{}, &metav1.APIVersions{}, &metav1.APIGroupList{}, &metav1.APIGroup{},
		&metav1.APIResourceList{})
	return scheme
}

// groupSerializer reads and writes the objects of the API group.
type groupSerializer struct {
	serializer.CodecFactory
}

// SupportedMediaTypes leaves out protobuf, which the group's types do not have. If it were offered, the
// namespace controller would choose it, fail, and never finish deleting any namespace.
func (s groupSerializer) SupportedMediaTypes() []runtime.SerializerInfo {
	all := slices.Clone(s.CodecFactory.SupportedMediaTypes())
	return slices.DeleteFunc(all, func(info runtime.SerializerInfo) bool {
		return info.MediaType == runtime.ContentTypeProtobuf
	})
}

func (s groupSerializer) DecoderToVersion(decoder runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return ascendjob.NamingFields(s.CodecFactory.DecoderToVersion(decoder, version))
}

func (s groupSerializer) EncoderForVersion(encoder runtime.Encoder, version runtime.GroupVersioner) runtime.Encoder {
	return ascendjob.ShorteningErrors(s.CodecFactory.EncoderForVersion(encoder, version))
}

// writeError answers with a Status, for a handler that runs outside the library's own.
func writeError(w http.ResponseWriter, request *http.Request, err error) {
	responsewriters.ErrorNegotiated(err, groupSerializer{codecs}, v1.SchemeGroupVersion, w, request)
}
