package limits

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// node is one value in a JSON document.
type node struct {
	parent *node
	// key is the value's key in an object, and index its position in an object or a list.
	key   string
	index int
	depth int
	// goType is the type that the value decodes into. It is nil if the API does not know the value.
	goType reflect.Type
	// token is the value itself, or the bracket that opens it.
	token json.Token
	// source is the value as written. It is set only when the walk leaves the value.
	source []byte
}

// walker visits the values of a document in order, without building them. Unlike a decoded document, it shows every
// value of a repeated key. The API's decoder parses all of them too.
type walker struct {
	// enter is called before a value's children, and leave after them. An error ends the walk.
	enter, leave func(*node) *field.Error

	document []byte
	decoder  *json.Decoder
}

// walk returns the first error of enter or leave. It stops at a syntax error, and leaves that to the decoder.
func (w walker) walk(document []byte, root reflect.Type) *field.Error {
	w.document = document
	w.decoder = json.NewDecoder(bytes.NewReader(document))
	w.decoder.UseNumber()
	found, _ := w.visit(&node{goType: root}).(*field.Error) //nolint:errorlint // visit wraps no error.
	return found
}

func (w walker) visit(n *node) (err error) {
	start := w.decoder.InputOffset()
	if n.token, err = w.decoder.Token(); err != nil {
		return err
	}
	if err := w.enter(n); err != nil {
		return err
	}
	if _, opens := n.token.(json.Delim); opens {
		if err := w.visitChildren(n); err != nil {
			return err
		}
	}
	if w.leave != nil {
		n.source = bytes.TrimLeft(w.document[start:w.decoder.InputOffset()], ":, \t\r\n")
		if err := w.leave(n); err != nil {
			return err
		}
	}
	return nil
}

func (w walker) visitChildren(parent *node) error {
	for index := 0; w.decoder.More(); index++ {
		child := &node{parent: parent, index: index, depth: parent.depth + 1}
		if !parent.isList() {
			key, err := w.decoder.Token()
			if err != nil {
				return err
			}
			child.key, _ = key.(string)
		}
		child.goType = childType(parent.goType, child.key)
		if err := w.visit(child); err != nil {
			return err
		}
	}
	_, err := w.decoder.Token()
	return err
}

func (n *node) isList() bool { return n.token == json.Delim('[') }

// isField reports whether the value is a field that the API knows, and not an entry of a list or a map.
func (n *node) isField() bool { return n.goType != nil && n.parent.goType.Kind() == reflect.Struct }

// text returns a string or a number as text, and "" for any other value.
func (n *node) text() string {
	if number, ok := n.token.(json.Number); ok {
		return number.String()
	}
	text, _ := n.token.(string)
	return text
}

func (n *node) path() *field.Path {
	switch {
	case n.parent == nil:
		return nil
	case n.parent.isList():
		return n.parent.path().Index(n.index)
	case n.isField():
		return n.parent.path().Child(n.key)
	}
	quoted := fmt.Sprintf("%.100q", n.key)
	return n.parent.path().Key(quoted[1 : len(quoted)-1])
}

func childType(parent reflect.Type, key string) (child reflect.Type) {
	if parent == nil {
		return nil
	}
	switch parent.Kind() {
	case reflect.Slice, reflect.Map:
		child = parent.Elem()
	case reflect.Struct:
		child = fieldTypes(parent)[key]
	}
	if child != nil && child.Kind() == reflect.Pointer {
		return child.Elem()
	}
	return child
}

var fieldTypeCache sync.Map

// fieldTypes returns the types of a struct's fields by their names in JSON.
func fieldTypes(of reflect.Type) map[string]reflect.Type {
	if cached, ok := fieldTypeCache.Load(of); ok {
		return cached.(map[string]reflect.Type)
	}
	types := map[string]reflect.Type{}
	for member := range of.Fields() {
		name, _, _ := strings.Cut(member.Tag.Get("json"), ",")
		if name == "" && member.Anonymous && member.Type.Kind() == reflect.Struct {
			maps.Copy(types, fieldTypes(member.Type))
		} else if name != "" && name != "-" {
			types[name] = member.Type
		}
	}
	fieldTypeCache.Store(of, types)
	return types
}
