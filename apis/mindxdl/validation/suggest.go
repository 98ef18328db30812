package validation

import (
	"fmt"
	"strings"
)

// maxTypos is the most edits that still leave a word recognisable.
const maxTypos = 2

// suggest proposes the choice that was probably meant, or else lists them all.
func suggest[S ~string](value S, choices []S) string {
	if meant, ok := nearest(value, choices); ok {
		return fmt.Sprintf("did you mean %q?", meant)
	}
	return "use " + list(choices)
}

// nearest returns the choice that is fewest typos away from value, casing and spaces aside.
func nearest[S ~string](value S, choices []S) (meant S, ok bool) {
	word, fewest := strings.ToLower(strings.TrimSpace(string(value))), maxTypos+1
	for _, choice := range choices {
		if len(word) > len(choice)+maxTypos {
			continue
		}
		if typos := editDistance(word, strings.ToLower(string(choice))); typos < fewest && typos < len(choice) {
			meant, fewest, ok = choice, typos, true
		}
	}
	return meant, ok
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

// list writes "1, 2, 4 or 8".
func list[T ~string | ~int64](items []T) string {
	var text strings.Builder
	for i, item := range items {
		switch {
		case i == 0:
		case i == len(items)-1:
			text.WriteString(" or ")
		default:
			text.WriteString(", ")
		}
		fmt.Fprint(&text, item)
	}
	return text.String()
}
