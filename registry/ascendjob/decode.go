package ascendjob

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/yaml"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/validation"
)

// NamingFields improves a decoder's errors for jobs. The library's error for a number in place of a string names the
// field, but not the role, container or variable that it belongs to.
func NamingFields(decoder runtime.Decoder) runtime.Decoder { return fieldNamer{decoder} }

type fieldNamer struct{ runtime.Decoder }

func (d fieldNamer) Decode(data []byte, defaults *schema.GroupVersionKind,
	into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	object, kind, err := d.Decoder.Decode(data, defaults, into)
	if err == nil || runtime.IsStrictDecodingError(err) || kind == nil || *kind != jobKind {
		return object, kind, err
	}
	if document, convertErr := yaml.ToJSON(data); convertErr == nil {
		var search mismatchSearch
		search.descend(document, reflect.TypeFor[v1.AscendJob](), nil, nil)
		if len(search.found) > 0 {
			err = search.found.ToAggregate()
		}
	}
	return object, kind, err
}

// mismatchSearch finds the values in a document that do not decode into their Go types.
type mismatchSearch struct {
	found field.ErrorList
}

// visit checks one value. names are the names of the list items that contain it.
func (s *mismatchSearch) visit(value json.RawMessage, into reflect.Type, path *field.Path, names []string) {
	if len(s.found) >= maxCauses {
		return
	}
	for into.Kind() == reflect.Pointer {
		into = into.Elem()
	}
	decodesItself := reflect.PointerTo(into).Implements(reflect.TypeFor[json.Unmarshaler]())
	if !decodesItself && s.descend(value, into, path, names) {
		return
	}
	err := json.Unmarshal(value, reflect.New(into).Interface())
	if err == nil {
		return
	}
	detail := describeType(into)
	if decodesItself {
		detail = fmt.Sprintf("%.200q", err)
	}
	if len(names) > 0 {
		detail += " (in " + strings.Join(names, ", ") + ")"
	}
	detail = fmt.Sprintf("%.64s: %s", printableJSON(value), detail)
	s.found = append(s.found, field.TypeInvalid(path, field.OmitValueType{}, detail))
}

// descend visits the items or fields of a value. It returns false unless the value is the list or object that its type
// requires.
func (s *mismatchSearch) descend(value json.RawMessage, into reflect.Type, path *field.Path, names []string) bool {
	var items []json.RawMessage
	var entries map[string]json.RawMessage
	switch kind := into.Kind(); {
	case kind == reflect.Slice && json.Unmarshal(value, &items) == nil:
		for i, item := range items {
			var named struct{ Name string }
			itemNames := names
			if json.Unmarshal(item, &named) == nil && named.Name != "" {
				itemNames = append(slices.Clip(names), fmt.Sprintf("%.64q", named.Name))
			}
			s.visit(item, into.Elem(), path.Index(i), itemNames)
		}
	case kind == reflect.Map && json.Unmarshal(value, &entries) == nil:
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			s.visit(entries[key], into.Elem(), validation.Key(path, key), names)
		}
	case kind == reflect.Struct && json.Unmarshal(value, &entries) == nil:
		for member := range into.Fields() {
			if name, _, _ := strings.Cut(member.Tag.Get("json"), ","); name == "" && member.Anonymous {
				s.descend(value, member.Type, path, names)
			} else if entry, ok := entries[name]; ok {
				s.visit(entry, member.Type, path.Child(name), names)
			}
		}
	default:
		return false
	}
	return true
}

func describeType(of reflect.Type) string {
	switch of.Kind() {
	case reflect.String:
		return "must be a string; put it in quotes"
	case reflect.Bool:
		return "must be true or false, without quotes"
	case reflect.Int32, reflect.Int64:
		return fmt.Sprintf("must be a whole number of at most %d bits, without quotes", of.Bits())
	case reflect.Slice:
		return "must be a list"
	default:
		return "must be an object"
	}
}

// printableJSON joins the lines of a value into one.
func printableJSON(value json.RawMessage) string {
	return strings.Join(strings.Fields(fmt.Sprintf("%.1000s", value)), " ")
}
