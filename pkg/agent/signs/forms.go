package signs

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// maxNumber keeps the product of an epoch and a step within an int64.
const maxNumber = 1<<31 - 1

// kind says what a counter counts. Of the kinds from otherSteps on, a higher one is more surely the training.
type kind int

const (
	// chore is work such as loading or saving. It is no progress, but it excuses the lack of it.
	chore kind = iota
	evaluation
	otherSteps
	trainingBar
	trainingLog
)

// reading is one value of a counter in the output.
type reading struct {
	counter counterID
	step    int64
	// epoch tells apart equal steps of different epochs. It is 0 if the line has none.
	epoch int64
	// perEpoch is set if the step starts again in each epoch, and the length of an epoch is not printed.
	perEpoch bool
	// bar is set for a progress bar, and opening if it has been drawn before its first step.
	bar     bool
	opening bool
}

type counterID struct {
	kind  kind
	label string
	total int64
}

// form is one way to print a step.
type form struct {
	pattern *regexp.Regexp
	filter  filter
	parse   func(match) (reading, bool)
}

func newForm(pattern *regexp.Regexp, parse func(match) (reading, bool)) *form {
	return &form{pattern: pattern, filter: filterFor(pattern), parse: parse}
}

func formsFor(pattern *regexp.Regexp) []*form {
	if pattern != nil {
		return []*form{newForm(pattern, parseUserLine)}
	}
	return builtInForms()
}

var builtInForms = sync.OnceValue(func() []*form {
	return []*form{
		newForm(regexp.MustCompile(`\b[Ii]teration:? +(?P<step>\d+) */ *(?P<total>\d+)`), parseMegatron),
		newForm(regexp.MustCompile(`Evaluating iter +(?P<step>\d+) */ *(?P<total>\d+)`), parseMegatronEvaluation),
		newForm(regexp.MustCompile(`(?:[Ee]poch: ?\[ *(?P<epoch>\d+)/ *(?P<epochs>\d+)\],? +)?step:`+
			`(?: ?\[ *(?P<step>\d+)/ *(?P<total>\d+)\]| (?P<step>\d+), loss is)`), parseMindSpore),
		newForm(regexp.MustCompile(`\d+%\|[^|]*\| *(?P<step>[\d.]+[kMGT]?)/(?P<total>[\d.]+[kMGT]?) \[`+barTimes),
			parseBar),
		newForm(regexp.MustCompile(`(?P<step>\d+)it \[`+barTimes), parseBar),
	}
})

func (f *form) read(l line) (reading, bool) {
	text := string(l.text)
	positions := f.pattern.FindStringSubmatchIndex(text)
	if positions == nil || l.cut && positions[1] == len(text) && !strings.HasSuffix(text, "]") {
		return reading{}, false
	}
	return f.parse(match{text: text, names: f.pattern.SubexpNames(), positions: positions})
}

type match struct {
	text      string
	names     []string
	positions []int
}

// span returns the position of the first group of that name that took part in the match, or 0 and 0.
func (m match) span(name string) (start, end int) {
	for i, candidate := range m.names {
		if candidate == name && m.positions[2*i] >= 0 {
			return m.positions[2*i], m.positions[2*i+1]
		}
	}
	return 0, 0
}

func (m match) group(name string) string {
	start, end := m.span(name)
	return m.text[start:end]
}

var separators = strings.NewReplacer(",", "", "_", "", " ", "")

// number returns 0 and false unless the group has a whole number that JSON can carry exactly.
func (m match) number(name string) (int64, bool) {
	n, err := strconv.ParseUint(separators.Replace(m.group(name)), 10, 53)
	if err != nil {
		return 0, false
	}
	return int64(n), true
}

// beforeStep returns a short part of the line, which says what the step is a step of.
func (m match) beforeStep() string {
	start, _ := m.span("step")
	return m.text[max(start-120, 0):start]
}

var (
	epochNumber      = regexp.MustCompile(`(?i)epoch\W{0,4}(\d{1,9})`)
	endsInEvaluation = regexp.MustCompile(`(?i)\b(?:eval|val|(?:evaluat|validat|predict)[a-z]*)[\W_]+(?:[a-z]+\W*)?$`)
	endsInCheckpoint = regexp.MustCompile(`(?i)\b(?:at|from|of|checkpoint) iteration:? +$`)
)

func epochIn(text string) int64 {
	found := epochNumber.FindStringSubmatch(text)
	if found == nil {
		return 0
	}
	epoch, _ := strconv.ParseInt(found[1], 10, 64)
	return epoch
}

func (m match) reading(kind kind) (reading, bool) {
	step, ok := m.number("step")
	total, _ := m.number("total")
	return reading{counter: counterID{kind: kind, total: total}, step: step, epoch: epochIn(m.beforeStep())}, ok
}

func parseUserLine(m match) (reading, bool) {
	if endsInEvaluation.MatchString(m.beforeStep()) {
		// The user may have meant these lines, so they give the step until another line matches.
		return m.reading(otherSteps)
	}
	return m.reading(trainingLog)
}

func parseMegatron(m match) (reading, bool) {
	switch before := m.beforeStep(); {
	case endsInCheckpoint.MatchString(before):
		return m.reading(chore)
	case endsInEvaluation.MatchString(before):
		return m.reading(evaluation)
	}
	return m.reading(trainingLog)
}

func parseMegatronEvaluation(m match) (reading, bool) { return m.reading(evaluation) }

// parseMindSpore reads LossMonitor and MindFormers' MFLossMonitor. Both count from 1 in each epoch.
func parseMindSpore(m match) (reading, bool) {
	r, ok := m.reading(trainingLog)
	if endsInEvaluation.MatchString(m.beforeStep()) {
		r.counter.kind = evaluation
	}
	epochs, _ := m.number("epochs")
	length := r.counter.total
	switch {
	case max(r.step, length, epochs) > maxNumber:
		return reading{}, false
	case length == 0:
		r.perEpoch = true
	case epochs > 0:
		r.counter.total = epochs * length
		// Some versions print the step of the whole run.
		if r.step <= length {
			r.step += max(r.epoch-1, 0) * length
		}
	}
	return r, ok
}
