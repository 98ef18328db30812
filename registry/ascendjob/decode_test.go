package ascendjob

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/install"
)

func TestWrongTypesAreNamedByPath(t *testing.T) {
	scheme := runtime.NewScheme()
	install.Install(scheme)
	mediaTypes := serializer.NewCodecFactory(scheme).SupportedMediaTypes()
	yaml, _ := runtime.SerializerInfoForMediaType(mediaTypes, runtime.ContentTypeYAML)
	decoder := NamingFields(yaml.Serializer)
	const template = "spec: {replicaSpecs: {worker: {template: "

	for _, test := range []struct{ document, want string }{
		{
			"metadata: {labels: {fault-retry-times: 3}}",
			"metadata.labels[fault-retry-times]: Invalid value: 3: must be a string; put it in quotes",
		},
		{
			template + "{metadata: {labels: {pod-rescheduling: on}}}}}}",
			"spec.replicaSpecs[worker].template.metadata.labels[pod-rescheduling]: " +
				"Invalid value: true: must be a string",
		},
		{
			template + "{spec: {hostNetwork: 'true'}}}}}",
			`template.spec.hostNetwork: Invalid value: "true": must be true or false`,
		},
		{
			template + "{spec: {containers: {name: ascend}}}}}}",
			`template.spec.containers: Invalid value: {"name":"ascend"}: must be a list`,
		},
		{
			template + "{spec: {volumes: [{name: data, hostPath: /data}]}}}}}",
			`volumes[0].hostPath: Invalid value: "/data": must be an object (in "data")`,
		},
		{
			template + "{spec: {containers: [{resources: {limits: {cpu: lots}}}]}}}}}",
			`containers[0].resources.limits[cpu]: Invalid value: "lots"`,
		},
		{
			"spec: {replicaSpecs: {Worker: {replicas: 3000000000}}}",
			"spec.replicaSpecs[Worker].replicas: Invalid value: 3000000000: must be a whole number of at most 32 bits",
		},
	} {
		document := "apiVersion: mindxdl.gitee.com/v1\nkind: AscendJob\n" + test.document
		_, _, err := decoder.Decode([]byte(document), nil, nil)
		assert.ErrorContains(t, err, test.want)
	}
}
