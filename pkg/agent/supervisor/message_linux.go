package supervisor

import (
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"unicode"
	"unicode/utf8"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/torchrun"
)

// tailBytes is more than a message needs, because progress bars, colours and torchrun's report are removed from it.
const tailBytes = 64 << 10

// terminalCodes matches the sequences that set colours and move the cursor.
var terminalCodes = regexp.MustCompile("\x1b\\[[0-9;?]*[A-Za-z]")

// tail keeps the end of the output of both streams.
type tail struct {
	mutex sync.Mutex
	data  []byte
}

func (t *tail) write(data []byte) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.data = append(t.data, data[max(len(data)-tailBytes, 0):]...)
	if len(t.data) > 2*tailBytes {
		t.data = append(t.data[:0], t.data[len(t.data)-tailBytes:]...)
	}
}

// lastLines returns the last lines that fit in a message, as a terminal would show them.
func (t *tail) lastLines() string {
	t.mutex.Lock()
	text := string(t.data)
	t.mutex.Unlock()

	var lines []string
	for line := range strings.Lines(terminalCodes.ReplaceAllString(text, "")) {
		line = strings.TrimRight(line, "\r\n")
		lines = append(lines, strings.Map(dropControl, line[strings.LastIndexByte(line, '\r')+1:]))
	}
	whole := strings.TrimSpace(strings.Join(torchrun.WithoutReport(lines), "\n"))
	message := lastBytes(whole)
	if cut := len(whole) - len(message); cut > 0 && whole[cut-1] != '\n' {
		if _, rest, found := strings.Cut(message, "\n"); found {
			return rest
		}
	}
	return message
}

func dropControl(r rune) rune {
	if unicode.IsControl(r) && r != '\t' {
		return -1
	}
	return r
}

// lastBytes returns the end of a valid text that fits in a message.
func lastBytes(text string) string {
	text = text[max(len(text)-heartbeat.MaxMessageBytes, 0):]
	for text != "" && !utf8.RuneStart(text[0]) {
		text = text[1:]
	}
	return text
}

// openMessage opens the termination message. The kubelet creates that file. Anything but a regular file could block.
func openMessage(name string, flags int) (file *os.File, size int64, ok bool) {
	file, err := os.OpenFile(name, flags|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, 0, false
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		_ = file.Close()
		return nil, 0, false
	}
	return file, info.Size(), true
}

// readMessage returns the termination message that the command has left. Like the kubelet, it keeps the end.
func readMessage(name string) string {
	file, size, ok := openMessage(name, os.O_RDONLY)
	if !ok {
		return ""
	}
	defer func() { _ = file.Close() }()
	data, _ := io.ReadAll(io.NewSectionReader(file, max(size-tailBytes, 0), tailBytes))
	return lastBytes(strings.ToValidUTF8(string(data), string(utf8.RuneError)))
}

// writeMessage replaces the termination message. If that fails, the text is still in the log.
func writeMessage(name, text string) {
	if file, _, ok := openMessage(name, os.O_WRONLY|os.O_TRUNC); ok {
		_, _ = file.WriteString(text)
		_ = file.Close()
	}
}

func clearMessage(name string) { writeMessage(name, "") }
