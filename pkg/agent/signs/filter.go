package signs

import (
	"bytes"
	"iter"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode"
)

const (
	// maxKeywords bounds the number of passes over the output for one pattern.
	maxKeywords = 4
	// The pieces of a long line overlap, so that a match of this length is whole in one of them.
	overlap = 256
	// After this many lines of one chunk, only the end of the chunk is searched. It takes a flood of very short lines.
	maxCandidates = 1024
)

// filter finds the lines that can match a pattern. A search for a fixed text is about a hundred times faster than a
// regular expression.
type filter struct {
	// Every match has one of the keywords. The empty keyword selects every line.
	keywords [][]byte
	// If ignoreCase is set, the keywords are in lower case, and so must the searched text be.
	ignoreCase bool
}

var everyLine = filter{keywords: [][]byte{nil}}

func filterFor(pattern *regexp.Regexp) filter {
	parsed, err := syntax.Parse(pattern.String(), syntax.Perl)
	if err != nil {
		return everyLine
	}
	f := requiredBy(parsed)
	if f.ignoreCase {
		for i, keyword := range f.keywords {
			f.keywords[i] = appendLower(nil, keyword)
		}
	}
	return f
}

// requiredBy returns the most selective keywords without which the expression cannot match.
func requiredBy(re *syntax.Regexp) filter {
	switch re.Op {
	case syntax.OpLiteral:
		ignoreCase := re.Flags&syntax.FoldCase != 0
		if ignoreCase && slices.ContainsFunc(re.Rune, hasCaseBeyondASCII) {
			return everyLine
		}
		return filter{keywords: [][]byte{[]byte(string(re.Rune))}, ignoreCase: ignoreCase}
	case syntax.OpCapture, syntax.OpPlus:
		return requiredBy(re.Sub[0])
	case syntax.OpRepeat:
		if re.Min > 0 {
			return requiredBy(re.Sub[0])
		}
	case syntax.OpConcat:
		best := everyLine
		for _, sub := range re.Sub {
			if f := requiredBy(sub); f.shortest() > best.shortest() {
				best = f
			}
		}
		return best
	case syntax.OpAlternate:
		var either filter
		for _, sub := range re.Sub {
			f := requiredBy(sub)
			either.keywords = append(either.keywords, f.keywords...)
			either.ignoreCase = either.ignoreCase || f.ignoreCase
		}
		if len(either.keywords) <= maxKeywords && either.shortest() > 0 {
			return either
		}
	}
	return everyLine
}

func hasCaseBeyondASCII(r rune) bool { return r > unicode.MaxASCII && unicode.SimpleFold(r) != r }

func (f filter) shortest() int {
	return len(slices.MinFunc(f.keywords, func(a, b []byte) int { return len(a) - len(b) }))
}

// candidates yields the start and end of each line that has a keyword, in order. It yields a long line in pieces.
func (f filter) candidates(text []byte) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		// next has each keyword's next position, so that no part of the text is searched twice for it.
		next := [maxKeywords]int{-1, -1, -1, -1}
		for from, count := 0, 0; from < len(text); count++ {
			if count == maxCandidates {
				from = max(from, len(text)-overlap)
			}
			// The empty keyword would select each empty line.
			for len(f.keywords[0]) == 0 && from < len(text) && isLineEnd(text[from]) {
				from++
			}
			first := len(text)
			for i, keyword := range f.keywords {
				if next[i] < from {
					next[i] = indexFrom(text, keyword, from)
				}
				first = min(first, next[i])
			}
			if first == len(text) {
				return
			}
			start := lineStart(text, first)
			end := lineEnd(text, first)
			if start < end && !yield(start, end) {
				return
			}
			from = end + 1
			if end == first+reach {
				from -= overlap
			}
		}
	}
}

// indexFrom returns len(text) if the keyword is not found.
func indexFrom(text, keyword []byte, from int) int {
	if i := bytes.Index(text[from:], keyword); i >= 0 {
		return from + i
	}
	return len(text)
}
