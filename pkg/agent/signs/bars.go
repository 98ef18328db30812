package signs

import (
	"hash/crc32"
	"regexp"
	"strings"
)

// barTimes is the end of a tqdm bar, after its "[". For example, "00:12<01:48,  1.20s/it, loss=2.1]".
const barTimes = `\d+:\d\d(?P<times>[^\]]*)\]`

var (
	// Launchers and loggers put such text before a line: "[rank3]:", "[default0]:" or "(Worker pid=71)".
	bracketed = regexp.MustCompile(`\[[^\]]*\]|\([^)]*\)`)
	word      = regexp.MustCompile(`\pL+`)

	evaluationLabel = regexp.MustCompile(`\b(?:eval|valid|val\b|test|predict|infer|sanity|sampl(?:e|ing)$)`)
	trainingLabel   = regexp.MustCompile(`^(?:(?:pre|re)?train|(?:fine ?)?tun|epoch|step|iter|global step|distill|fit)`)
	choreLabel      = regexp.MustCompile(`^(?:\w+ing|map|filter)\b|load|fetch|\bsav|checkpoint|shard|tokeniz|dataset`)
	choreUnit       = regexp.MustCompile(`^[^,]*,[^,]*(?:B|ba|(?:example|file|row|shard)s?)(?:/s|$|,)`)
)

func parseBar(m match) (reading, bool) {
	description := m.text[max(m.positions[0]-120, 0):m.positions[0]]
	// Numbers are left out, because a description often has the loss or the epoch.
	label := strings.Join(word.FindAllString(strings.ToLower(bracketed.ReplaceAllString(description, " ")), -1), " ")
	times := m.group("times")
	r := reading{
		counter: counterID{kind: kindOfBar(label, times), label: label},
		epoch:   epochIn(description),
		bar:     true,
	}
	r.counter.total, _ = m.number("total")
	step, whole := m.number("step")
	if !whole {
		// tqdm rounds numbers such as "1.2G". Only a change of the text is known.
		step = int64(crc32.ChecksumIEEE([]byte(m.group("step"))))
		r.counter.kind = min(r.counter.kind, evaluation)
	}
	r.step = step
	// tqdm has no speed to show when it first draws a bar, even if the bar starts above zero.
	r.opening = step == 0 || strings.HasPrefix(times, "<?") || strings.HasPrefix(times, ", ?")
	return r, true
}

func kindOfBar(label, times string) kind {
	isChore := choreLabel.MatchString(label)
	switch {
	case choreUnit.MatchString(times) && !trainingLabel.MatchString(label):
		return chore
	case evaluationLabel.MatchString(label) && !isChoreForEvaluation(label):
		return evaluation
	case trainingLabel.MatchString(label):
		return trainingBar
	case isChore:
		return chore
	}
	return otherSteps
}

// isChoreForEvaluation tells "Loading test data" from "Testing DataLoader" and "Running evaluation".
func isChoreForEvaluation(label string) bool {
	before := label[:evaluationLabel.FindStringIndex(label)[0]]
	return choreLabel.MatchString(before) && before != "running " && !trainingLabel.MatchString(before)
}
