package server

import (
	"strings"

	openapinamer "k8s.io/apiserver/pkg/endpoints/openapi"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/ascendjob/ascendjob-apiserver/generated/openapi"
)

func configureOpenAPI(config *genericserver.Config) {
	namer := openapinamer.NewDefinitionNamer(scheme)
	config.OpenAPIConfig = genericserver.DefaultOpenAPIConfig(openapi.GetOpenAPIDefinitions, namer)
	config.OpenAPIV3Config = genericserver.DefaultOpenAPIV3Config(openapi.GetOpenAPIDefinitions, namer)
	config.OpenAPIConfig.Info.Title, config.OpenAPIV3Config.Info.Title = name, name
	config.OpenAPIConfig.PostProcessSpec = disownBorrowedKinds
}

// disownBorrowedKinds keeps our copies of Kubernetes' own types from claiming their kinds. The
// cluster merges our v2 document into its own and keeps both copies where the versions differ.
// Two definitions of the kind Status would then make client-go reject the document, for everyone.
func disownBorrowedKinds(document *spec.Swagger) (*spec.Swagger, error) {
	for name, definition := range document.Definitions {
		if strings.HasPrefix(name, "io.k8s.") {
			delete(definition.Extensions, "x-kubernetes-group-version-kind")
		}
	}
	return document, nil
}
