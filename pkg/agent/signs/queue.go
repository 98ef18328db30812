package signs

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"slices"
	"time"
)

const (
	maxQueuedLines = 256
	maxQueuedBytes = 64 << 10
	maxShapes      = 64
)

// line is a line of output that may have a step.
type line struct {
	text []byte
	time time.Time
	// cut is set if the line may continue after text.
	cut   bool
	order int
}

// lineQueue has the lines that wait to be parsed. When it is full, it keeps only the newest line of each shape. Lines
// have the same shape if they differ only in their numbers. So a flood of warnings cannot push out the newest step.
type lineQueue struct {
	first []line
	bytes int
	added int
	// When newer is full, it replaces older.
	older, newer shapes
}

type shapes struct {
	index map[uint64]int
	lines []line
}

// add copies the line's text.
func (q *lineQueue) add(l line) {
	q.added++
	l.order = q.added
	if len(q.first) < maxQueuedLines && q.bytes < maxQueuedBytes {
		l.text = bytes.Clone(l.text)
		q.first = append(q.first, l)
		q.bytes += len(l.text)
		return
	}

	shape := shapeOf(l)
	i, found := q.newer.index[shape]
	if !found {
		if q.newer.index == nil || len(q.newer.lines) == maxShapes {
			q.older, q.newer = q.newer, q.older
			q.newer.reset()
		}
		i = len(q.newer.lines)
		q.newer.lines = q.newer.lines[:i+1]
		q.newer.index[shape] = i
	}
	l.text = append(q.newer.lines[i].text[:0], l.text...)
	q.newer.lines[i] = l
}

// reset keeps the lines' buffers, so that a flood allocates nothing.
func (s *shapes) reset() {
	if s.index == nil {
		s.index = make(map[uint64]int, maxShapes)
		s.lines = make([]line, 0, maxShapes)
	}
	clear(s.index)
	s.lines = s.lines[:0]
}

// lines returns the oldest line first.
func (q *lineQueue) lines() []line {
	all := slices.Concat(q.first, q.older.lines, q.newer.lines)
	slices.SortFunc(all, func(a, b line) int { return cmp.Compare(a.order, b.order) })
	return all
}

// shapeOf hashes a line without its digits, its padding, and the blocks of a progress bar. A sum is several times
// faster than a hash that depends on the order.
func shapeOf(l line) uint64 {
	var hash uint64
	if l.cut {
		hash = 1
	}
	for _, c := range l.text {
		hash += shapeTable[c]
	}
	return hash
}

var shapeTable = func() (table [256]uint64) {
	for c := byte('!'); c <= '~'; c++ {
		if c < '0' || c > '9' {
			table[c] = maphash.Comparable(hashSeed, c)
		}
	}
	return table
}()
