// Package stored reads the record that the store holds for a job. A record that cannot be served is read as a
// placeholder, so that it breaks no list and the garbage collector keeps the job's pods. It is not for use outside
// this module.
package stored

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	jsonserializer "k8s.io/apimachinery/pkg/runtime/serializer/json"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/limits"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// envelopeDepth is more than the levels that a list, a table, a watch event or an admission review puts around a job.
const envelopeDepth = 8

// maxQuantityDigits bounds a quantity's length and exponent. It is far above the limit for new jobs, so that a stored
// job keeps running unless its quantities take too long to parse or to compare.
const maxQuantityDigits = 10_000

var jobKind = v1.SchemeGroupVersion.WithKind("AscendJob")

var decoder = func() runtime.Decoder {
	scheme := runtime.NewScheme()
	utilruntime.Must(v1.AddToScheme(scheme))
	options := jsonserializer.SerializerOptions{}
	return jsonserializer.NewSerializerWithOptions(jsonserializer.DefaultMetaFactory, scheme, scheme, options)
}()

// Key is the last part of a job's key in the store: NAMESPACE/NAME.
func Key(job *v1.AscendJob) string { return job.Namespace + "/" + job.Name }

// damageMark cannot be in valid JSON.
const damageMark = "\n(damaged envelope: "

// Damaged returns a record for a job that its store could not unpack: what is intact, and then the cause.
// Read reports that cause, also after a backup and a restore.
func Damaged(intact []byte, cause error) []byte {
	return fmt.Appendf(intact, "%s%v)", damageMark, cause)
}

// Read returns the job in a record. If the record cannot be served, it returns a placeholder and false.
func Read(key string, record []byte) (job *v1.AscendJob, readable bool) {
	job, err := Decode(record)
	if err == nil && (Key(job) != key || job.UID == "") {
		err = errors.New("it has no UID, or the name of another job")
	}
	if err == nil {
		return job, true
	}
	if _, cause, found := bytes.Cut(record, []byte(damageMark)); found {
		err = fmt.Errorf("its envelope is damaged: %s", bytes.TrimSuffix(cause, []byte(")")))
	}
	return placeholder(key, record, err), false
}

// Decode returns the job in a record. It fails unless clients can decode that job too, inside a list.
func Decode(record []byte) (*v1.AscendJob, error) {
	job, err := decode(record)
	if err != nil {
		return nil, err
	}
	// Clients get the job encoded again, and that encoding can differ. For example, a time is converted to UTC, which
	// can move it past the year 9999.
	served, err := json.Marshal(job)
	if err == nil && !bytes.Equal(served, bytes.TrimSpace(record)) {
		_, err = decode(served)
	}
	if err != nil {
		return nil, err
	}
	// Unlike the Go types, kubectl also parses the content of fieldsV1.
	enveloped := strings.Repeat("[", envelopeDepth) + string(served) + strings.Repeat("]", envelopeDepth)
	if err := json.Unmarshal([]byte(enveloped), new(any)); err != nil {
		return nil, fmt.Errorf("inside a list: %w", err)
	}
	return job, nil
}

func decode(record []byte) (*v1.AscendJob, error) {
	if err := limits.CheckQuantities(record, maxQuantityDigits); err != nil {
		return nil, err
	}
	object, err := runtime.Decode(decoder, record)
	if err != nil {
		return nil, err
	}
	job, ok := object.(*v1.AscendJob)
	if !ok {
		return nil, fmt.Errorf("it is not an %s", jobKind.Kind)
	}
	return job, nil
}
