// +k8s:deepcopy-gen=package
// +groupName=mindxdl.gitee.com

// Package mindxdl holds the hub version of the API, through which the server converts. The fields
// are documented in package v1. It is not for use outside this module.
package mindxdl
