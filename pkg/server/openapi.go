package server

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	openapinamer "k8s.io/apiserver/pkg/endpoints/openapi"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/ascendjob/ascendjob-apiserver/generated/openapi"
)

// unadvertisedPatch is accepted but left out of the documents. kubectl cannot compute such a patch
// through a map of roles: `kubectl apply` would print warnings and then send a merge patch anyway.
const unadvertisedPatch = string(types.StrategicMergePatchType)

func configureOpenAPI(config *genericserver.Config) {
	namer := openapinamer.NewDefinitionNamer(scheme)
	config.OpenAPIConfig = genericserver.DefaultOpenAPIConfig(usedDefinitions, namer)
	config.OpenAPIV3Config = genericserver.DefaultOpenAPIV3Config(usedDefinitions, namer)
	config.OpenAPIConfig.Info.Title = name
	config.OpenAPIV3Config.Info.Title = name
	config.OpenAPIConfig.PostProcessSpec = adjustV2
	config.OpenAPIV3Config.PostProcessSpec = adjustV3
}

// usedDefinitions leaves out the core types that a job does not use. The library keeps several copies.
func usedDefinitions(ref common.ReferenceCallback) map[string]common.OpenAPIDefinition {
	all := openapi.GetOpenAPIDefinitions(ref)
	used := map[string]common.OpenAPIDefinition{}
	var use func(name string)
	use = func(name string) {
		if _, done := used[name]; !done {
			used[name] = all[name]
			for _, dependency := range all[name].Dependencies {
				use(dependency)
			}
		}
	}
	for name := range all {
		if !strings.HasPrefix(name, "io.k8s.api.core.") {
			use(name)
		}
	}
	return used
}

func adjustV2(document *spec.Swagger) (*spec.Swagger, error) {
	// The cluster merges this document into its own, and keeps these copies of its types where the versions
	// differ. Two types that claim the kind Status would make client-go reject it, for everyone.
	for name, definition := range document.Definitions {
		if strings.HasPrefix(name, "io.k8s.") {
			delete(definition.Extensions, "x-kubernetes-group-version-kind")
		}
	}
	for _, path := range document.Paths.Paths {
		if patch := path.Patch; patch != nil {
			patch.Consumes = slices.DeleteFunc(slices.Clone(patch.Consumes), func(media string) bool {
				return media == unadvertisedPatch
			})
		}
	}
	return document, nil
}

func adjustV3(document *spec3.OpenAPI) (*spec3.OpenAPI, error) {
	for _, path := range document.Paths.Paths {
		if path.Patch != nil {
			delete(path.Patch.RequestBody.Content, unadvertisedPatch)
		}
	}
	return document, nil
}

// removeSharedDocuments drops the v3 documents that every API server has under the same names.
// The cluster would list its own or this server's at random, and half the requests for them would fail.
// It must be called after PrepareRun, which creates them.
func removeSharedDocuments(server *genericserver.GenericAPIServer) {
	for _, path := range []string{"apis", "version"} {
		server.OpenAPIV3VersionedService.DeleteGroupVersion(path)
	}
}
