package main

import (
	"fmt"
	"log"
	"math"
	"slices"
	"strconv"
	"strings"
)

// unit is how a figure is printed. Figures are kept in seconds, bytes, items, cores or bytes per second.
type unit struct {
	suffix string
	size   float64
}

var (
	items        = unit{"", 1}
	seconds      = unit{" s", 1}
	milliseconds = unit{" ms", 1e-3}
	kibibytes    = unit{" KiB", 1 << 10}
	mebibytes    = unit{" MiB", 1 << 20}
	megabytes    = unit{" MB", 1e6}

	percentOfCore      = unit{"% of a core", 0.01}
	megabytesPerSecond = unit{" MB/s", 1e6}
)

// number has three significant digits, or all those before the point.
func (u unit) number(value float64) string {
	value /= u.size
	if math.Abs(value) >= 100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

func (u unit) summary(samples []float64) string {
	if len(samples) == 0 {
		return ""
	}
	text := u.number(median(samples)) + u.suffix
	if least, most := slices.Min(samples), slices.Max(samples); least != most {
		text += fmt.Sprintf(" (%s to %s)", u.number(least), u.number(most))
	}
	return text
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// target limits a figure, or its ratio to the floor.
type target struct {
	limit    float64
	relative bool
	// everyRun compares the limit with the worst run, and not with the median.
	everyRun bool
	// isMinimum is for a figure of which more is better.
	isMinimum bool
}

// atMost and atLeast take a limit in the figure's unit.
func atMost(limit float64) *target  { return &target{limit: limit} }
func atLeast(limit float64) *target { return &target{limit: limit, isMinimum: true} }

// never is for a count of what must not happen.
var never = &target{everyRun: true}

func timesFloor(limit float64) *target { return &target{limit: limit, relative: true} }

// figure is one line of the report.
type figure struct {
	row, work string
	unit      unit
	target    *target
	// floorIs names what the figure is compared with, if that is not the bare client.
	floorIs string
}

type line struct {
	figure
	measured, floor []float64
	// omission says why a line has no samples.
	omission string
}

func (l *line) cells() []string {
	if l.omission != "" {
		return []string{l.row, l.omission, "", "", "", "", ""}
	}
	var ratioText, targetText, holds string
	compared := median(l.measured) / l.unit.size
	floorText := l.unit.summary(l.floor)
	if len(l.floor) > 0 && median(l.floor) != 0 {
		ratio := median(l.measured) / median(l.floor)
		ratioText = fmt.Sprintf("%.2f×", ratio)
		if l.target != nil && l.target.relative {
			compared = ratio
		}
	}
	if l.floorIs != "" {
		floorText += ": " + l.floorIs
	}
	if l.target != nil {
		targetText = fmt.Sprintf("≤ %g%s", l.target.limit, l.unit.suffix)
		holds = "**no**"
		if l.target.relative {
			targetText = fmt.Sprintf("≤ %g×", l.target.limit)
		}
		if l.target.everyRun {
			compared = slices.Max(l.measured) / l.unit.size
		}
		isMet := compared <= l.target.limit
		if l.target.isMinimum {
			targetText = fmt.Sprintf("≥ %g%s", l.target.limit, l.unit.suffix)
			isMet = compared >= l.target.limit
		}
		if isMet {
			holds = "yes"
		}
	}
	return []string{l.row, l.work, l.unit.summary(l.measured), floorText, ratioText, targetText, holds}
}

type report struct {
	lines []*line
	notes []string
}

func (r *report) lineOf(f figure) *line {
	if i := slices.IndexFunc(r.lines, func(l *line) bool { return l.row == f.row && l.work == f.work }); i >= 0 {
		return r.lines[i]
	}
	r.lines = append(r.lines, &line{figure: f})
	return r.lines[len(r.lines)-1]
}

// record adds one run's sample of a figure that has no floor.
func (r *report) record(f figure, measured float64) {
	l := r.lineOf(f)
	l.measured = append(l.measured, measured)
	log.Printf("%s: %s: %s%s", f.row, f.work, f.unit.number(measured), f.unit.suffix)
}

// compare adds one run's sample of a figure and of its floor.
func (r *report) compare(f figure, measured, floor float64) {
	l := r.lineOf(f)
	l.measured = append(l.measured, measured)
	l.floor = append(l.floor, floor)
	log.Printf("%s: %s: %s against %s%s", f.row, f.work, f.unit.number(measured), f.unit.number(floor), f.unit.suffix)
}

func (r *report) omit(row string, reason unsupportedError) {
	r.explain(row, "not possible: "+string(reason))
}

func (r *report) explain(row, omission string) {
	omission = strings.Join(strings.Fields(strings.ReplaceAll(omission, "|", " ")), " ")
	r.lineOf(figure{row: row, work: omission}).omission = omission
	log.Printf("%s: %s", row, omission)
}

func (r *report) notef(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

func (r *report) markdown() string {
	text := []string{"| Row | Work | Measured | Floor | Ratio | Target | Holds |", "|---|---|---|---|---|---|---|"}
	for _, l := range r.lines {
		text = append(text, "| "+strings.Join(l.cells(), " | ")+" |")
	}
	return strings.Join(text, "\n") + "\n\n" + strings.Join(r.notes, "\n") + "\n"
}
