package ranktable

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func FuzzEncodeAgreesWithTheLibrary(f *testing.F) {
	for _, seed := range []string{"", "10.0.0.1", "fe80::1", `a"b\`, "<&>/", "\x00\n\u2028", "昇腾\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		assert.Equal(t, string(marshal(map[string]string{"key": value})), string(jsonText(nil).field(`{"key":`, value).raw("}")))
	})
}
