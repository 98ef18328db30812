package limits

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"
)

// maxDigits bounds the length and the exponent of a quantity. Parsing and comparing write out all of its digits.
const maxDigits = 64

var (
	quantityType = reflect.TypeFor[resource.Quantity]()
	timeType     = reflect.TypeFor[metav1.Time]()
	fieldsType   = reflect.TypeFor[metav1.FieldsV1]()

	quantityPattern = regexp.MustCompile(`^[+-]?[0-9.]*(?:[eE]([+-]?[0-9]+)|[numkKMGTPE]i?)?$`)
)

// CheckQuantities returns an error for the first quantity in a job whose length or exponent is above digits.
func CheckQuantities(document []byte, digits int) *field.Error {
	return walker{enter: func(n *node) *field.Error {
		if n.goType == quantityType && digitsOf(n.text()) > digits {
			return field.Invalid(n.path(), fmt.Sprintf("%.64s", n.text()), tooManyDigits(digits))
		}
		return nil
	}}.walk(document, jobType)
}

// checkContent rejects a value that is costly to parse, or that would not be read back as it was written.
func (m *meter) checkContent(n *node) *field.Error {
	text := n.text()
	problem := contentProblem(n)
	if problem == "" || m.tolerate(problem+n.key+text, 1) {
		return nil
	}
	if text == "" {
		return field.Invalid(n.path(), field.OmitValueType{}, problem)
	}
	return field.Invalid(n.path(), fmt.Sprintf("%.64s", text), problem)
}

func contentProblem(n *node) string {
	text := n.text()
	switch n.goType {
	case quantityType, nil:
		// An unknown value can be a number in fieldsV1, or a quantity in a document of another kind.
		if digitsOf(text) > maxDigits {
			return tooManyDigits(maxDigits)
		}
		if n.goType == quantityType && overflows(text) {
			return fmt.Sprintf("must be at most %d in magnitude", int64(math.MaxInt64))
		}
	case timeType:
		if _, isString := n.token.(string); isString && !isStorableTime(text) {
			return "must be a time as in 2006-01-02T15:04:05Z, within the years 0000 to 9999 in UTC"
		}
	case fieldsType:
		if n.token != nil && n.token != json.Delim('{') {
			return "must be an object"
		}
		// The server encodes the job's own managedFields again. Any others are stored as they were written.
		if part, _ := scopeOf(n); part != managedFieldsPath {
			if _, err := yaml.JSONToYAML(n.source); err != nil {
				return fmt.Sprintf("cannot be printed as YAML: %.200v", err)
			}
		}
	}
	return ""
}

// digitsOf returns the greater of a quantity's length and its exponent, or 0 if the text is not a quantity.
func digitsOf(text string) int {
	text = strings.TrimSpace(text)
	match := quantityPattern.FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	exponent, _ := strconv.ParseInt(match[1], 10, 31) // Out of range, it gives the nearest limit.
	return max(len(text), int(exponent), int(-exponent))
}

func tooManyDigits(digits int) string {
	return fmt.Sprintf("a number may have at most %d characters, and an exponent from -%[1]d to %[1]d", digits)
}

// overflows reports whether a quantity is larger than Kubernetes can represent. For example, 1000E is written back as
// 1.
func overflows(text string) bool {
	quantity, err := resource.ParseQuantity(strings.TrimSpace(text))
	return err == nil && (quantity.CmpInt64(math.MaxInt64) > 0 || quantity.CmpInt64(-math.MaxInt64) < 0)
}

// isStorableTime reports whether a time can be parsed, also after it has been written in UTC.
func isStorableTime(text string) bool {
	parsed, err := time.Parse(time.RFC3339, text)
	return err == nil && parsed.UTC().Year() >= 0 && parsed.UTC().Year() <= 9999
}
