package validation

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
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

// notSupported is field.NotSupported, and also proposes the choice that was probably meant.
func notSupported[S ~string](path *field.Path, value S, choices []S) *field.Error {
	err := field.NotSupported(path, value, choices)
	if meant, ok := nearest(value, choices); ok {
		err.Detail += fmt.Sprintf("; did you mean %q?", meant)
	}
	return err
}

// nearest returns the choice with the smallest edit distance from value. It ignores case and surrounding spaces.
func nearest[S ~string](value S, choices []S) (meant S, ok bool) {
	word := strings.ToLower(strings.TrimSpace(string(value)))
	fewest := maxTypos + 1
	for _, choice := range choices {
		if len(word) > len(choice)+maxTypos {
			continue
		}
		typos := editDistance(word, strings.ToLower(string(choice)))
		if typos < fewest && typos < len(choice) {
			meant = choice
			fewest = typos
			ok = true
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
			above := row[j+1]
			row[j+1] = min(diagonal, row[j]+1, above+1)
			diagonal = above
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
