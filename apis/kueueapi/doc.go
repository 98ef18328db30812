// Package kueueapi has the parts of Kueue's API v1beta2 that the server uses, and a client for them. Kueue's own module
// would bring in k8s.io/kubernetes. It is not for use outside this module.
//
// The types lack many fields, so an object is only ever changed with a patch.
//
// +k8s:deepcopy-gen=package
package kueueapi
