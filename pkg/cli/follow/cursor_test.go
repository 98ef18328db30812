package follow

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type logLine struct {
	at   time.Time
	text string
}

// serve returns what a kubelet sends for a request with timestamps.
func serve(log []logLine, since *metav1.Time) string {
	var text strings.Builder
	for _, line := range log {
		if since == nil || !line.at.Before(since.Time) {
			text.WriteString(line.at.Format(time.RFC3339Nano) + " " + line.text)
		}
	}
	return text.String()
}

type printed []string

func (p *printed) add(line []byte) { *p = append(*p, string(line)) }

// The log has equal lines, equal timestamps and timestamps out of order. Each connection ends at a random byte.
func TestEachLineIsPrintedOnceWhereverTheConnectionBreaks(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		at := time.Date(2026, 1, 1, 0, 0, 0, 0, time.FixedZone("", 8*3600))
		var log []logLine
		var want, got printed
		for range 60 {
			at = at.Add(time.Duration(random.IntN(3)) * 300 * time.Millisecond)
			early := time.Duration(random.IntN(2)) * 400 * time.Millisecond
			want = append(want, []string{"", "same", fmt.Sprint("line ", len(want))}[random.IntN(3)])
			log = append(log, logLine{at.Add(-early), want[len(want)-1] + "\n"})
		}
		want = append(want, "no newline")
		log = append(log, logLine{at, "no newline"})

		var c cursor
		for range 8 {
			text := serve(log, c.since())
			// A proxy can turn a broken connection into a clean end.
			end := []error{io.EOF, io.ErrUnexpectedEOF}[random.IntN(2)]
			part := strings.NewReader(text[:random.IntN(len(text))])
			err := c.copy(io.MultiReader(part, iotest.ErrReader(end)), got.add)
			require.Equal(t, errors.Is(end, io.EOF), err == nil)
		}
		require.NoError(t, c.copy(strings.NewReader(serve(log, c.since())), got.add))
		c.flush(got.add)
		require.Equal(t, want, got, "seed %d", seed)
		require.Less(t, len(c.printed), 30, "old timestamps are forgotten")
	}
}

func TestALongLineIsSplitAndNotRepeated(t *testing.T) {
	long := strings.Repeat("x", 2*maxLineBytes)
	log := []logLine{{time.Now(), long + "\n"}}
	var c cursor
	var got printed
	for range 2 {
		require.NoError(t, c.copy(strings.NewReader(serve(log, c.since())), got.add))
	}
	assert.Len(t, got, 3)
	assert.Len(t, strings.Join(got, ""), len(long))
}

func TestALogWithoutTimestampsIsResumedByItsLength(t *testing.T) {
	var c cursor
	var got printed
	for _, log := range []string{"a b\na b\n", "a b\na b\na b\nc\n"} {
		require.NoError(t, c.copy(strings.NewReader(log), got.add))
	}
	assert.Equal(t, printed{"a b", "a b", "a b", "c"}, got)
}
