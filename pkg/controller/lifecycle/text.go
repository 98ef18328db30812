package lifecycle

import (
	"strings"
	"unicode"
)

// maxMessageRunes bounds a message, which may quote a webhook or a container.
const maxMessageRunes = 1024

// printable makes text from other programs safe for one line of a terminal.
func printable(text string) string {
	runes := []rune(strings.TrimSpace(text))
	if len(runes) > maxMessageRunes {
		runes = append(runes[:maxMessageRunes-1], '…')
	}
	for i, r := range runes {
		if !unicode.IsPrint(r) {
			runes[i] = ' '
		}
	}
	return string(runes)
}

// truncateMiddle keeps both ends of a long message. The end of a program's output matters most, and the start of a
// tool's error.
func truncateMiddle(message string, maxRunes int) string {
	head := maxRunes / 4
	if runes := []rune(message); len(runes) > maxRunes {
		return string(runes[:head]) + "…" + string(runes[len(runes)-(maxRunes-head-1):])
	}
	return message
}
