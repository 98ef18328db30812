//go:build browser

// Package browser opens the pages of `kubectl acjob report` in Chromium. It needs no cluster.
package browser

import (
	"bufio"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// answerTimeout ends a test whose browser has stopped answering.
const answerTimeout = 2 * time.Minute

type params = map[string]any

// message is an answer or an event of the Chrome DevTools Protocol.
type message struct {
	ID     int
	Method string
	Params json.RawMessage
	Result json.RawMessage
	Error  json.RawMessage
}

// tab speaks the DevTools protocol over two pipes. That needs no library, and opens no port.
type tab struct {
	commands, answers *os.File
	reader            *bufio.Reader
	session           string
	lastID            int
	// events are those since the page was opened.
	events []message
}

func startChromium(t *testing.T) *tab {
	binary, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	require.NoError(t, err, "install Chromium, or set CHROMIUM to its path")
	args := []string{
		"--headless", "--remote-debugging-pipe", "--user-data-dir=" + t.TempDir(), "--hide-scrollbars",
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync",
		// A page that wrongly sends a request must fail the test, and reach nobody.
		"--host-resolver-rules=MAP * ~NOTFOUND",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium does not start as root without it.
	}
	theirCommands, commands, err := os.Pipe()
	require.NoError(t, err)
	answers, theirAnswers, err := os.Pipe()
	require.NoError(t, err)
	var log strings.Builder
	process := exec.Command(binary, args...)
	process.ExtraFiles = []*os.File{theirCommands, theirAnswers}
	process.Stderr = &log
	require.NoError(t, process.Start())
	require.NoError(t, cmp.Or(theirCommands.Close(), theirAnswers.Close()))
	t.Cleanup(func() {
		_ = commands.Close() // Chromium exits at the end of its commands.
		kill := time.AfterFunc(answerTimeout, func() { _ = process.Process.Kill() })
		defer kill.Stop()
		if err := cmp.Or(process.Wait(), answers.Close()); err != nil {
			t.Logf("Chromium: %v\n%s", err, log.String())
		}
	})

	b := &tab{commands: commands, answers: answers, reader: bufio.NewReader(answers)}
	var ids struct{ TargetID, SessionID string }
	b.call(t, "Target.createTarget", params{"url": "about:blank"}, &ids)
	b.call(t, "Target.attachToTarget", params{"targetId": ids.TargetID, "flatten": true}, &ids)
	b.session = ids.SessionID
	for _, domain := range []string{"Page", "Network", "Log"} {
		b.call(t, domain+".enable", nil, nil)
	}
	return b
}

func (b *tab) receive(t *testing.T) (m message) {
	require.NoError(t, b.answers.SetReadDeadline(time.Now().Add(answerTimeout)))
	text, err := b.reader.ReadBytes(0)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text[:len(text)-1], &m))
	if m.Method != "" {
		b.events = append(b.events, m)
	}
	return m
}

// call decodes the answer into result, unless that is nil.
func (b *tab) call(t *testing.T, method string, arguments params, result any) {
	b.lastID++
	text, err := json.Marshal(struct {
		ID        int    `json:"id"`
		SessionID string `json:"sessionId,omitempty"`
		Method    string `json:"method"`
		Params    params `json:"params,omitempty"`
	}{b.lastID, b.session, method, arguments})
	require.NoError(t, err)
	_, err = b.commands.Write(append(text, 0))
	require.NoError(t, err)
	answer := b.receive(t)
	for answer.ID != b.lastID {
		answer = b.receive(t)
	}
	require.Empty(t, string(answer.Error), method)
	if result != nil {
		require.NoError(t, json.Unmarshal(answer.Result, result))
	}
}

// open loads a page from a file, as its reader would, and returns the file's URL.
func (b *tab) open(t *testing.T, page []byte) string {
	path := filepath.Join(t.TempDir(), "report.html")
	require.NoError(t, os.WriteFile(path, page, 0o600))
	b.events = nil
	b.call(t, "Page.navigate", params{"url": "file://" + path}, nil)
	for !slices.ContainsFunc(b.events, func(m message) bool { return m.Method == "Page.loadEventFired" }) {
		b.receive(t)
	}
	return "file://" + path
}

// traffic returns the URLs that the page has asked for, and what Chromium has logged about the page. The
// latter includes everything that the Content-Security-Policy has blocked.
func (b *tab) traffic(t *testing.T) (requests, complaints []string) {
	for _, event := range b.events {
		var details struct {
			Request struct{ URL string }
			Entry   struct{ Text string }
		}
		switch event.Method {
		case "Network.requestWillBeSent":
			require.NoError(t, json.Unmarshal(event.Params, &details))
			requests = append(requests, details.Request.URL)
		case "Log.entryAdded":
			require.NoError(t, json.Unmarshal(event.Params, &details))
			complaints = append(complaints, details.Entry.Text)
		}
	}
	return requests, complaints
}

// medium is how a page is looked at.
type medium struct {
	name, media, scheme string
	width               int
}

func (b *tab) emulate(t *testing.T, m medium) {
	b.call(t, "Emulation.setDeviceMetricsOverride",
		params{"width": m.width, "height": 900, "deviceScaleFactor": 1, "mobile": false}, nil)
	b.call(t, "Emulation.setEmulatedMedia",
		params{"media": m.media, "features": []params{{"name": "prefers-color-scheme", "value": m.scheme}}}, nil)
}

func evaluate[T any](t *testing.T, b *tab, expression string) T {
	var answer struct {
		Result           struct{ Value T }
		ExceptionDetails json.RawMessage
	}
	request := params{"expression": expression, "returnByValue": true, "awaitPromise": true}
	b.call(t, "Runtime.evaluate", request, &answer)
	require.Empty(t, string(answer.ExceptionDetails))
	return answer.Result.Value
}

// box is a part of the page, in CSS pixels.
type box struct{ X, Y, Width, Height float64 }

// screenshot returns a PNG file.
func (b *tab) screenshot(t *testing.T, of box, beyondViewport bool) []byte {
	var answer struct{ Data []byte }
	clip := params{"x": of.X, "y": of.Y, "width": of.Width, "height": of.Height, "scale": 1}
	b.call(t, "Page.captureScreenshot", params{"clip": clip, "captureBeyondViewport": beyondViewport}, &answer)
	return answer.Data
}
