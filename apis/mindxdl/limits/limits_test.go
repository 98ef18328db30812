package limits

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func noJob() *v1.AscendJob { return nil }

func inTemplate(template string) string {
	return `{"spec":{"replicaSpecs":{"Worker":{"template":` + template + `}}}}`
}

func inContainer(fields string) string {
	return inTemplate(`{"spec":{"containers":[{` + fields + `}]}}`)
}

func cpu(quantity string) string {
	return inContainer(`"resources":{"limits":{"cpu":` + quantity + `}}`)
}

func created(time string) string {
	return inTemplate(`{"metadata":{"creationTimestamp":"` + time + `"}}`)
}

func fields(raw string) string {
	return inTemplate(`{"metadata":{"managedFields":[{"fieldsV1":` + raw + `}]}}`)
}

func TestEachLimitIsExact(t *testing.T) {
	for want, test := range map[string]struct {
		limit int
		job   func(amount int) string
	}{
		"nested at most 32 levels": {32, func(n int) string { return fields(Nested(n - 8)) }},
		"spec.containers: Forbidden: may have at most 256": {256, func(n int) string {
			return inTemplate(`{"spec":{"containers":[` + Repeat(n, `{}`) + `]}}`)
		}},
		"env: Forbidden: may have at most 5000": {5000, func(n int) string {
			return inContainer(`"env":[` + Repeat(n, `{"name":"V#","value":"x"}`) + `]`)
		}},
		"env[1999]: Forbidden: the lists and maps": {2000, func(n int) string {
			return inContainer(`"env":[` + Repeat(n-1, `{"name":"=#"}`) + `]`)
		}},
		"metadata.labels: Forbidden: the lists and maps": {2000, func(n int) string {
			return `{"metadata":{"labels":{` + Repeat(n, `"l#":""`) + `}}}`
		}},
		"spec: Forbidden: may have at most 40000 values": {40000, func(n int) string {
			return inContainer(Repeat(9, `"args":[`+Repeat(3999, `""`)+`]`) + `,"args":[` + Repeat(n-36008, `""`) + `]`)
		}},
		"a key may have at most 512 bytes": {512, func(n int) string {
			return fields(`{"` + strings.Repeat("<", 80) + strings.Repeat("a", n-480) + `":{}}`)
		}},
		"at most 64 characters":   {64, func(n int) string { return cpu("0." + strings.Repeat("1", n-2)) }},
		"exponent from -64 to 64": {64, func(n int) string { return cpu(fmt.Sprintf(`"1e-%d"`, n)) }},
	} {
		assert.Nil(t, Check([]byte(test.job(test.limit)), noJob), want)
		if err := Check([]byte(test.job(test.limit+1)), noJob); assert.NotNil(t, err, want) {
			assert.ErrorContains(t, err, want)
		}
	}
}

func TestValuesThatCannotBeReadBackAreRefused(t *testing.T) {
	for job, want := range map[string]string{
		created("9999-12-31T23:59:59-01:00"): "template.metadata.creationTimestamp",
		created("0000-01-01T00:00:00+01:00"): "years 0000 to 9999",
		created("10000-01-01T00:59:59Z"):     "years 0000 to 9999",
		cpu(`"1000E"`):                       "resources.limits[cpu]",
		cpu(`1e10000000`):                    "exponent",
		cpu(`"1e4294967297"`):                "exponent",
		cpu(`" 1E-1\u00300000000 "`):         "exponent",
		cpu(`"1e-10000000","cpu":"1"`):       "exponent",
		fields(`{"a":1e999}`):                "fieldsV1[a]",
		fields(`{"a":"\ud800"}`):             "YAML",
		fields(`5`):                          "must be an object",
		`{"kind":"AscendJobList","items":[` + cpu(`"1e-10000000"`) + `]}`:       "exponent",
		inTemplate(`{"spec":{"volumes":[{"emptyDir":{"sizeLimit":"1e-99"}}]}}`): "volumes[0].emptyDir.sizeLimit",
	} {
		if err := Check([]byte(job), noJob); assert.NotNil(t, err, job) {
			assert.ErrorContains(t, err, want)
		}
	}
	for _, job := range []string{
		created("9999-12-31T23:59:59Z"), cpu(`"8Ei"`), cpu(`0.5`), fields(`null`),
		inContainer(`"args":["1e-10000000","训练\u001b\u007f\u009b\n"]`),
	} {
		assert.Nil(t, Check([]byte(job), noJob), job)
	}
}

func TestAStoredJobMayStayPastALimit(t *testing.T) {
	stored := &v1.AscendJob{}
	container := `{"resources":{"limits":{"cpu":"1e99"}},"args":[` + Repeat(200, `"a"`) + `]}`
	record := inTemplate(`{"spec":{"containers":[` + Repeat(300, container) + `]}}`)
	require.NoError(t, json.Unmarshal([]byte(record), stored))
	check := func(change func(*v1.AscendJob)) error {
		job := stored.DeepCopy()
		change(job)
		document, err := json.Marshal(job)
		require.NoError(t, err)
		if err := Check(document, func() *v1.AscendJob { return stored }); err != nil {
			return err
		}
		return nil
	}

	assert.NoError(t, check(func(job *v1.AscendJob) {
		job.Spec.RunPolicy.Suspend = ptr.To(true)
		job.Labels = map[string]string{"team": "red"}
	}))
	assert.ErrorContains(t, check(func(job *v1.AscendJob) { job.Spec.SchedulerName = "one more" }), "40000 values")
	year10000 := metav1.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)
	assert.ErrorContains(t, check(func(job *v1.AscendJob) { job.CreationTimestamp = year10000 }), "9999")
}

func TestYAMLIsMeasuredBeforeItIsExpanded(t *testing.T) {
	document, err := YAMLToJSON([]byte("a: &x [1]\nb: *x\n"), 100)
	require.NoError(t, err)
	assert.JSONEq(t, `{"a":[1],"b":[1]}`, string(document))

	for _, costly := range []string{
		"a: &x " + strings.Repeat("x", 100) + "\nb: [" + Repeat(20, "*x") + "]",
		"a: &x [*x]",
		"[" + Repeat(maxYAMLPunctuation, "[]") + "]",
	} {
		_, err := YAMLToJSON([]byte(costly), 1000)
		assert.ErrorContains(t, err, "at most 100000")
	}
}
