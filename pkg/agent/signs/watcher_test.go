package signs

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFirstStepIsAnnouncedWithoutAReport(t *testing.T) {
	w := New(Config{})
	go w.Run(t.Context())
	_, err := io.WriteString(w.Stream(), " iteration        7/     100 | lm loss: 2.5 |\n")
	require.NoError(t, err)
	<-w.FirstStep()
	require.EqualValues(t, 7, w.Signs().Steps.Step)
}
