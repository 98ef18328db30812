package jsonfile

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// kind is a JSON type, as a message names it.
type kind string

const (
	null    kind = "null"
	boolean kind = "true or false"
	number  kind = "a number"
	text    kind = "a string"
	list    kind = "a list"
	object  kind = "an object"
)

// Value is a part of a File. Reading it as the wrong type adds a finding. A nil Value stands for a missing one. All its
// methods can be called and add no finding, so each mistake is reported once.
type Value struct {
	file   *File
	parent *Value
	offset int
	// key or index is the value's place in its parent.
	key   string
	index int

	kind     kind
	scalar   string
	children []*Value
}

// read consumes one value of a text whose syntax is known to be right.
func (v *Value) read(decoder *json.Decoder, source []byte) {
	for v.offset = int(decoder.InputOffset()); strings.IndexByte(" \t\r\n,:", source[v.offset]) >= 0; {
		v.offset++
	}
	token, _ := decoder.Token()
	switch token := token.(type) {
	case nil:
		v.kind = null
	case bool:
		v.kind = boolean
	case json.Number:
		v.kind = number
		v.scalar = token.String()
	case string:
		v.kind = text
		v.scalar = token
	case json.Delim:
		v.kind = list
		if token == '{' {
			v.kind = object
		}
		v.readChildren(decoder, source)
		_, _ = decoder.Token() // The closing bracket.
	}
}

func (v *Value) readChildren(decoder *json.Decoder, source []byte) {
	positions := map[string]int{}
	for decoder.More() {
		child := &Value{file: v.file, parent: v, index: len(v.children)}
		if v.kind == object {
			key, _ := decoder.Token()
			child.key, _ = key.(string)
		}
		child.read(decoder, source)
		if position, twice := positions[child.key]; twice {
			child.Errorf("the key appears twice in its object, and one of its values is lost")
			v.children[position] = child
			continue
		}
		if v.kind == object {
			positions[child.key] = child.index
		}
		v.children = append(v.children, child)
	}
}

// Path is the JSON path of the value. It is safe to print.
func (v *Value) Path() string {
	switch {
	case v == nil || v.parent == nil:
		return ""
	case v.parent.kind == list:
		return fmt.Sprintf("%s[%d]", v.parent.Path(), v.index)
	case v.key == "" || strconv.Quote(v.key) != `"`+v.key+`"`:
		return fmt.Sprintf("%s[%.64q]", v.parent.Path(), v.key)
	}
	return strings.TrimPrefix(v.parent.Path()+"."+v.key, ".")
}

// Errorf adds an error at the value.
func (v *Value) Errorf(format string, args ...any) { v.note(Error, format, args...) }

// Warnf adds a warning at the value.
func (v *Value) Warnf(format string, args ...any) { v.note(Warning, format, args...) }

func (v *Value) note(severity Severity, format string, args ...any) {
	if v != nil {
		v.file.note(severity, v.offset, v.Path(), format, args...)
	}
}

func (v *Value) is(want kind) bool {
	if v != nil && v.kind != want {
		v.Errorf("must be %s, not %s", want, v.kind)
	}
	return v != nil && v.kind == want
}

// Object returns the value if it is an object, and otherwise nil.
func (v *Value) Object() *Value {
	if !v.is(object) {
		return nil
	}
	return v
}

// Optional returns a field of an Object, or nil.
func (v *Value) Optional(key string) *Value {
	return v.find(func(child *Value) bool { return child.key == key })
}

// Required returns a field of an Object, and reports it if it is missing.
func (v *Value) Required(key string) *Value {
	if field := v.Optional(key); field != nil {
		return field
	}
	if typo := v.misspelled(key); typo != nil {
		typo.Errorf("the key must be spelled %q", key)
		return typo
	}
	v.Errorf("the key %q is missing", key)
	return nil
}

// Expected is Optional, but warns of a key that looks like a misspelling, which a reader would ignore.
func (v *Value) Expected(key string) *Value {
	field := v.Optional(key)
	if field == nil {
		v.misspelled(key).Warnf("is ignored, because the key must be spelled %q", key)
	}
	return field
}

var withoutSeparators = strings.NewReplacer("_", "", "-", "", " ", "")

func (v *Value) misspelled(key string) *Value {
	bare := withoutSeparators.Replace(key)
	return v.find(func(child *Value) bool { return strings.EqualFold(withoutSeparators.Replace(child.key), bare) })
}

func (v *Value) find(match func(*Value) bool) *Value {
	if v != nil {
		if i := slices.IndexFunc(v.children, match); i >= 0 {
			return v.children[i]
		}
	}
	return nil
}

// List returns the items of a list.
func (v *Value) List() (items []*Value, ok bool) {
	if !v.is(list) {
		return nil, false
	}
	return v.children, true
}

// Text returns a string. A number in its place is reported, and then taken as its digits.
func (v *Value) Text() (value string, ok bool) {
	if v != nil && v.kind == number {
		v.Errorf("must be a string: write %.64q, with the quotes", v.scalar)
	} else if !v.is(text) {
		return "", false
	}
	return v.scalar, true
}

// Numeral returns a number as it is written. A string in its place is reported, and then taken.
func (v *Value) Numeral() (digits string, ok bool) {
	if v != nil && v.kind == text {
		v.Errorf("must be a number, without quotes, not the string %.64q", v.scalar)
	} else if !v.is(number) {
		return "", false
	}
	return v.scalar, true
}
