// Package jsonfile reads hand-written JSON. It continues after common mistakes, and keeps the position of every value,
// so that each finding can name its line and column. It is not for use outside this module.
package jsonfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// Severity says whether a finding makes a file unusable.
type Severity string

const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Finding is one thing that is wrong with a file.
type Finding struct {
	Severity Severity `json:"severity"`
	// Line and Column count from 1, in characters.
	Line   int `json:"line"`
	Column int `json:"column"`
	// Path is such as server_list[0].server_id. It is empty for the file as a whole.
	Path    string `json:"path,omitempty"`
	Message string `json:"message"`

	offset int
}

// File is a file that has been read, and what has been found in it so far.
type File struct {
	// Root is nil if the file could not be read as JSON.
	Root *Value

	text     []byte
	findings []Finding
}

// Parse reads a file's content.
func Parse(content []byte) *File {
	f := &File{}
	f.decode(content)
	if len(bytes.TrimSpace(f.text)) == 0 {
		f.note(Error, 0, "", "the file is empty")
		return f
	}
	text := f.blankOutMistakes()
	// The tokenizer's errors have no reliable offset, so the syntax is checked first.
	var syntax *json.SyntaxError
	if errors.As(json.Unmarshal(text, new(json.RawMessage)), &syntax) {
		f.noteSyntax(text, syntax)
		return f
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	f.Root = &Value{file: f}
	f.Root.read(decoder, text)
	return f
}

// Findings returns all that has been found, in the order of the file.
func (f *File) Findings() []Finding {
	findings := append([]Finding{}, f.findings...)
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(a.offset, b.offset) })
	line := 1
	column := 1
	offset := 0
	for i := range findings {
		for _, r := range string(f.text[offset:findings[i].offset]) {
			column++
			if r == '\n' {
				line++
				column = 1
			}
		}
		findings[i].Line = line
		findings[i].Column = column
		offset = findings[i].offset
	}
	return findings
}

func (f *File) note(severity Severity, offset int, path, format string, args ...any) {
	f.findings = append(f.findings, Finding{
		Severity: severity,
		Path:     path,
		Message:  fmt.Sprintf(format, args...),
		offset:   offset,
	})
}

// decode sets the text, in UTF-8. JSON starts with an ASCII character, so a zero among the first
// two bytes indicates UTF-16 that has no byte order mark.
func (f *File) decode(content []byte) {
	var marked bool
	f.text, marked = bytes.CutPrefix(content, []byte("\uFEFF"))
	if marked {
		f.note(Warning, 0, "",
			"the file starts with a byte order mark, which some readers refuse, such as Python's; "+
				"save it as UTF-8 without one")
		return
	}
	if len(content) < 2 {
		return
	}
	order := unicode.LittleEndian
	switch start := string(content[:2]); {
	case start == "\xfe\xff" || start[0] == 0 && start[1] != 0:
		order = unicode.BigEndian
	case start == "\xff\xfe" || start[0] != 0 && start[1] == 0:
	default:
		return
	}
	if text, err := unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(content); err == nil {
		f.text = text
		f.note(Error, 0, "", "the file is in UTF-16; save it as UTF-8")
	}
}

// blankOutMistakes reports comments and trailing commas, and returns the text with blanks in their place.
func (f *File) blankOutMistakes() []byte {
	text := bytes.Clone(f.text)
	comma := -1
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == ' ' || c == '\t' || c == '\r' || c == '\n':
			continue
		case c == '/' || c == '#':
			if length := commentLength(text[i:]); length > 0 {
				f.note(Error, i, "", "JSON has no comments; remove this one")
				copy(text[i:], bytes.Repeat([]byte(" "), length))
				continue
			}
		case c == ',':
			comma = i
			continue
		case (c == '}' || c == ']') && comma >= 0:
			f.note(Error, comma, "", "JSON allows no comma before %q; remove it", c)
			text[comma] = ' '
		case c == '"':
			start := i
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
			if !utf8.Valid(text[start:min(i, len(text))]) {
				f.note(Error, start, "", "this string is not in UTF-8; save the file as UTF-8")
			}
		}
		comma = -1
	}
	return text
}

// commentLength is 0 unless the text starts with a comment.
func commentLength(text []byte) int {
	switch {
	case bytes.HasPrefix(text, []byte("/*")):
		if inner, _, closed := bytes.Cut(text[2:], []byte("*/")); closed {
			return len(inner) + len("/**/")
		}
	case text[0] == '#' || bytes.HasPrefix(text, []byte("//")):
		line, _, _ := bytes.Cut(text, []byte("\n"))
		return len(line)
	}
	return 0
}

func (f *File) noteSyntax(text []byte, syntax *json.SyntaxError) {
	offset := max(int(syntax.Offset)-1, 0)
	// Only a text that is cut short is still wrong at its very end when a blank is added.
	var again *json.SyntaxError
	if errors.As(json.Unmarshal(append(text, ' '), new(json.RawMessage)), &again) && int(again.Offset) > len(text) {
		f.note(Error, len(text), "",
			"the file ends in the middle of the JSON: it is cut short, or a bracket or quote is not closed")
		return
	}
	switch r, _ := utf8.DecodeRune(text[offset:]); {
	case r == utf8.RuneError:
		f.note(Error, offset, "", "not JSON: the byte %#x is not UTF-8", text[offset])
	case r >= utf8.RuneSelf || r == '\'':
		f.note(Error, offset, "",
			"not JSON: unexpected %q (%U); use straight double quotes, and ASCII commas, colons and spaces", r, r)
	default:
		f.note(Error, offset, "", "not JSON: %v", syntax)
	}
}
