package client

import (
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

// message is a line on the standard error under --subprocess. It has either a warning or an error.
type message struct {
	Warning string              `json:"warning,omitempty"`
	Error   string              `json:"error,omitempty"`
	Reason  metav1.StatusReason `json:"reason,omitempty"`
}

// ReportError writes the error that has ended a command.
func (f *Factory) ReportError(err error) {
	if !f.Subprocess {
		f.Noticef("error: %v", err)
		return
	}
	reason := apierrors.ReasonForError(err)
	if isNotServed(err) {
		reason = metav1.StatusReasonServiceUnavailable // The 404 of a missing API does not mean that a job is gone.
	}
	f.writeMessage(message{Error: output.Printable(err.Error()), Reason: reason})
}

func (f *Factory) writeMessage(m message) {
	_ = json.NewEncoder(f.ErrOut).Encode(m) // If this write fails, there is nowhere left to report that.
}

func (f *Factory) warningHandler() rest.WarningHandler {
	if f.Subprocess {
		return jsonWarnings{f}
	}
	return rest.NewWarningWriter(f.ErrOut, rest.WarningWriterOptions{Deduplicate: true})
}

type jsonWarnings struct{ factory *Factory }

// HandleWarningHeader implements rest.WarningHandler.
func (w jsonWarnings) HandleWarningHeader(_ int, _, text string) {
	if text != "" {
		w.factory.writeMessage(message{Warning: output.Printable(text)})
	}
}
