// Package volcanocrds holds Volcano's CustomResourceDefinitions, generated from the types in
// volcano.sh/apis, for the sandbox to install. It is not for use outside this module.
package volcanocrds

import "embed"

// Files holds one definition in each YAML file.
//
//go:embed *.yaml
var Files embed.FS
