// Package limits checks that a job is cheap to process, and that every client can read it back. It works on the job's
// JSON, so it can run before the job is decoded. It is not for use outside this module.
package limits

import (
	"encoding/json"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// The limits are listed in docs/reference/limits.md. The largest public manifest has about 500 values and 14 levels.
const (
	// MaxDepth is the most levels of nesting.
	MaxDepth = 32
	// MaxValues is the most values in each part of a job: metadata, managedFields, spec and status.
	MaxValues = 40_000
	// maxLength is the most entries of one list or map. Field management takes time that is quadratic in that number.
	maxLength = 5_000
	// maxEntries is the most entries that can be invalid in a template, or in another part of a job. Kubernetes reports
	// errors in time that is quadratic in their number.
	maxEntries = 2_000
	// maxCostlyLength is the most entries of one of the costlyLists.
	maxCostlyLength = 256
	// maxKeyBytes bounds a key as JSON writes it. YAML parsers fail at 1,024 bytes, and each error repeats its keys.
	maxKeyBytes = 512
	// maxNestedBytes bounds the sum of the sizes of all values in a patch. Applying it copies each level again.
	maxNestedBytes = 20 << 20
)

// managedFieldsPath is the path of a job's own managedFields, which the server keeps.
const managedFieldsPath = "metadata.managedFields"

// costlyLists have entries that cost far more than others.
var costlyLists = map[string]bool{
	"containers": true, "initContainers": true, "ephemeralContainers": true,
	"finalizers": true, "ownerReferences": true, "managedFields": true,
}

var (
	jobType      = reflect.TypeFor[v1.AscendJob]()
	templateType = reflect.TypeFor[corev1.PodTemplateSpec]()
	envType      = reflect.TypeFor[corev1.EnvVar]()
)

// Check returns the first limit that a job, or a patch in the shape of a job, exceeds.
//
// stored returns the job that is being updated, or nil. It is called only if a limit is exceeded. Where the stored job
// already exceeds a limit, the update may exceed it by as much.
func Check(document []byte, stored func() *v1.AscendJob) *field.Error {
	var before usage
	return measure(document, func(name string, amount int) bool {
		if before == nil {
			before = usageOf(stored())
		}
		return amount <= before[name]
	})
}

// CheckPatch limits the size of a patch of any shape.
func CheckPatch(patch []byte, maxValues int) error {
	var values, nestedBytes int
	stopIf := func(tooLarge bool) *field.Error {
		if tooLarge {
			return field.Forbidden(nil, "")
		}
		return nil
	}
	enter := func(n *node) *field.Error {
		values++
		return stopIf(values > maxValues || n.depth > MaxDepth)
	}
	leave := func(n *node) *field.Error {
		nestedBytes += len(n.source)
		return stopIf(nestedBytes > maxNestedBytes)
	}
	switch {
	case (walker{enter: enter, leave: leave}).walk(patch, nil) == nil:
		return nil
	case values > maxValues:
		return fmt.Errorf("it may have at most %d values", maxValues)
	case nestedBytes > maxNestedBytes:
		return fmt.Errorf("its size times its depth may be at most %d MiB", maxNestedBytes>>20)
	}
	return fmt.Errorf("it may be nested at most %d levels deep", MaxDepth)
}

// usage maps the name of each limit to an amount.
type usage map[string]int

// usageOf returns the highest amount of each limit that a job exceeds.
func usageOf(job *v1.AscendJob) usage {
	highest := usage{}
	document, _ := json.Marshal(job) // A job that was decoded can be encoded.
	_ = measure(document, func(name string, amount int) bool {
		highest[name] = max(highest[name], amount)
		return true
	})
	return highest
}

// measure returns the first excess that tolerate does not accept.
func measure(document []byte, tolerate func(name string, amount int) bool) *field.Error {
	m := &meter{totals: usage{}, tolerate: tolerate}
	return walker{enter: m.checkSize, leave: m.checkContent}.walk(document, jobType)
}

type meter struct {
	totals   usage
	tolerate func(name string, amount int) bool
}

func (m *meter) exceeds(name string, amount, limit int) bool {
	return amount > limit && !m.tolerate(name, amount)
}

// count adds one to a total, and reports whether it now exceeds its limit.
func (m *meter) count(name string, limit int) bool {
	m.totals[name]++
	return m.exceeds(name, m.totals[name], limit)
}

func (m *meter) checkSize(n *node) *field.Error {
	// Suspending a job that is at a limit must not take it past that limit.
	if n.parent == nil || n.isField() && n.key == "suspend" {
		return nil
	}
	if m.exceeds("depth", n.depth, MaxDepth) {
		return field.Forbidden(n.path(), fmt.Sprintf("a job may be nested at most %d levels deep", MaxDepth))
	}
	if m.exceeds("key", encodedLength(n.key), maxKeyBytes) {
		return field.Forbidden(n.path(), fmt.Sprintf("a key may have at most %d bytes as JSON", maxKeyBytes))
	}

	part, role := scopeOf(n)
	length := maxLength
	if n.parent.isList() && costlyLists[n.parent.key] {
		length = maxCostlyLength
	} else if part == managedFieldsPath {
		length++ // The key "." stands for the list itself.
	}
	if n.index >= length && m.exceeds("length of "+n.parent.key, n.index+1, length) {
		return field.Forbidden(n.parent.path(), fmt.Sprintf("may have at most %d entries", length))
	}

	if m.count(part, MaxValues) {
		return field.Forbidden(field.NewPath(part), fmt.Sprintf("may have at most %d values in all", MaxValues))
	}
	if part != managedFieldsPath && canBeInvalid(n) && m.count("entries of "+part+role, maxEntries) {
		return field.Forbidden(n.parent.path(), fmt.Sprintf(
			"the lists and maps of a pod template, of metadata or of the status may have at most %d entries in all",
			maxEntries))
	}
	return nil
}

// scopeOf returns the part of the job that a value is in, and the role if it is in a pod template.
func scopeOf(n *node) (part, role string) {
	for ; n.depth > 1; n = n.parent {
		if n.goType == templateType {
			role = "/" + n.parent.key
		} else if n.depth == 2 && n.key == "managedFields" && n.parent.key == "metadata" {
			return managedFieldsPath, ""
		}
	}
	if n.key == "metadata" || n.key == "status" {
		return n.key, ""
	}
	return "spec", role
}

// canBeInvalid reports whether a value counts towards maxEntries. Real jobs can have very many arguments, variables
// and host names, so those do not count if they are plainly valid.
func canBeInvalid(n *node) bool {
	switch {
	case n.goType == nil:
		return true
	case n.parent.goType == envType:
		return n.key == "valueFrom" || n.key == "name" && len(validation.IsEnvVarName(n.text())) > 0
	case n.isField():
		return false
	}
	switch n.parent.key {
	case "command", "args", "env", "onExitCodes":
		return !n.parent.isField()
	case "values":
		name := n.text()
		return len(name) > validation.LabelValueMaxLength || len(validation.IsDNS1123Subdomain(name)) > 0
	}
	return true
}

func encodedLength(key string) int {
	const longestEscape = len(`\u003c`)
	if len(key)*longestEscape <= maxKeyBytes {
		return len(key) // It is short enough, whatever is in it.
	}
	encoded, _ := json.Marshal(key) // Every string can be encoded.
	return len(encoded) - len(`""`)
}
