// +k8s:deepcopy-gen=package
// +k8s:conversion-gen=github.com/ascendjob/ascendjob-apiserver/apis/mindxdl
// +k8s:defaulter-gen=TypeMeta
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=com.gitee.mindxdl.v1
// +groupName=mindxdl.gitee.com

// Package v1 holds the types of the API mindxdl.gitee.com/v1.
package v1
