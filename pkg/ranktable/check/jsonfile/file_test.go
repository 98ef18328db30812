package jsonfile

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func utf16(t *testing.T, order unicode.Endianness, mark unicode.BOMPolicy, text string) string {
	encoded, err := unicode.UTF16(order, mark).NewEncoder().String(text)
	require.NoError(t, err)
	return encoded
}

func TestParse(t *testing.T) {
	const plain = `{"a":"x"}`
	for name, test := range map[string]struct {
		text, finding string
		unreadable    bool
	}{
		"CRLF":                 {text: "{\r\n\"a\":\"x\"\r\n}\r\n"},
		"mistakes in a string": {text: `{"b":"\",] // /* #","a":"x"}`},
		"byte order mark": {
			text:    "\uFEFF" + plain,
			finding: "1:1 warning  the file starts with a byte order mark",
		},
		"UTF-16": {
			text:    utf16(t, unicode.LittleEndian, unicode.UseBOM, plain),
			finding: "1:1 error  the file is in UTF-16",
		},
		"bare UTF-16": {
			text:    utf16(t, unicode.BigEndian, unicode.IgnoreBOM, plain),
			finding: "1:1 error  the file is in UTF-16",
		},
		"GBK": {
			text:    "{\"a\":\"x\",\"b\":\"\xbd\xda\"}",
			finding: "1:14 error  this string is not in UTF-8",
		},
		"trailing comma": {
			text:    "{\r\n \"节点\":[1,\r\n],\"a\":\"x\"}",
			finding: "2:9 error  JSON allows no comma before ']'",
		},
		"line comment":  {text: "{ // it's \"here\n\"a\":\"x\"}", finding: "1:3 error  JSON has no comments"},
		"block comment": {text: "{\"a\":/*\n*/\"x\"}", finding: "1:6 error  JSON has no comments"},
		"duplicate key": {text: `{"a":"y","a":"x"}`, finding: "1:14 error a the key appears twice"},
		"odd key": {
			text:    `{"a":"x","b":[{"\u001b":1,"\u001b":2}]}`,
			finding: `1:36 error b[0]["\x1b"] the key appears twice`,
		},
		"misspelled key": {text: `{"A ":"x"}`, finding: `1:7 error A  the key must be spelled "a"`},
		"empty":          {text: " \n", finding: "1:1 error  the file is empty", unreadable: true},
		"missing comma": {
			text:       "{\"a\":\"x\"\n  \"b\":1}",
			finding:    "2:3 error  not JSON: invalid character '\"'",
			unreadable: true,
		},
		"full-width comma": {
			text:       `{"a":"x"，"b":1}`,
			finding:    "1:9 error  not JSON: unexpected '，' (U+FF0C)",
			unreadable: true,
		},
		"cut short": {
			text:       "{\"a\":\n\"x",
			finding:    "2:3 error  the file ends in the middle",
			unreadable: true,
		},
		"a bracket too many": {
			text:       plain + "}",
			finding:    "1:10 error  not JSON: invalid character '}'",
			unreadable: true,
		},
		"number for a string": {text: `{"a":"x","n":7}`, finding: `1:14 error n must be a string: write "7"`},
	} {
		t.Run(name, func(t *testing.T) {
			file := Parse([]byte(test.text))
			value, ok := file.Root.Object().Required("a").Text()
			file.Root.Optional("n").Text()
			assert.Equal(t, !test.unreadable, ok && value == "x")
			findings := file.Findings()
			if test.finding == "" {
				assert.Empty(t, findings)
				return
			}
			require.Len(t, findings, 1)
			f := findings[0]
			assert.Contains(t, fmt.Sprintf("%d:%d %s %s %s", f.Line, f.Column, f.Severity, f.Path, f.Message),
				test.finding)
		})
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"a":[1,{"b":null},true,],}`, "\xff\xfe{", `"\`, "/*", ",]", "# only"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		file := Parse(content)
		assert.True(t, len(file.Findings()) > 0 || file.Root != nil, "a file that cannot be read must say why")
	})
}
