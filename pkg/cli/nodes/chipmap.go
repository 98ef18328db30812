package nodes

import (
	"slices"
	"strings"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
)

// The characters of a map. They are ASCII, and need no colour.
const (
	symbolFree        = '.'
	symbolNoNetwork   = '~'
	symbolOtherHolder = '#'
	symbolDead        = 'x'
	symbolDeadAndHeld = '!'
	symbolWithheld    = '-'
	symbolUnknown     = '?'
	// letters ends before X, which looks like a dead chip.
	letters = "ABCDEFGHIJKLMNOPQRSTUVW"
)

// legend explains the characters, in the order in which they are printed.
var legend = []struct {
	symbol  byte
	meaning string
}{
	{symbolFree, "free"},
	{letters[0], "held by that line's A"},
	{symbolOtherHolder, "held by others"},
	{symbolDead, "dead"},
	{symbolDeadAndHeld, "dead and held"},
	{symbolNoNetwork, "free, without network"},
	{symbolWithheld, "withheld by the device plugin"},
	{symbolUnknown, "unknown"},
}

// drawMap gives a letter to each holder in the scope. A shared chip shows the letter of its first such holder.
func drawMap(chips []inventory.Chip, scope inventory.Scope) (string, []Holding) {
	var holders []*inventory.Holder
	var holdings []Holding
	symbols := make([]byte, len(chips))
	for i, chip := range chips {
		letter := byte(symbolOtherHolder)
		for _, holder := range chip.Holders {
			if !scope.IncludesHolder(holder) {
				continue
			}
			if !slices.Contains(holders, holder) {
				holdings = append(holdings,
					Holding{Workload: holder.Workload, Mark: holder.Mark(), Letter: letterAt(len(holders))})
				holders = append(holders, holder)
			}
			holding := &holdings[slices.Index(holders, holder)]
			holding.NPUs++
			if !chip.Assumed {
				holding.Chips = append(holding.Chips, chip.ID)
			}
			if letter == symbolOtherHolder {
				letter = holding.Letter[0]
			}
		}
		symbols[i] = symbolOf(chip, letter)
	}
	return string(symbols), holdings
}

// withoutLetters is for a line of several nodes, where a letter would mean another holder on each.
func withoutLetters(chipMap string) string {
	return strings.Map(func(symbol rune) rune {
		if strings.ContainsRune(letters, symbol) {
			return symbolOtherHolder
		}
		return symbol
	}, chipMap)
}

func letterAt(index int) string {
	if index >= len(letters) {
		return string(symbolOtherHolder)
	}
	return letters[index : index+1]
}

func symbolOf(chip inventory.Chip, letter byte) byte {
	switch {
	case chip.State == inventory.Held:
		return letter
	case chip.State == inventory.Dead && len(chip.Holders) > 0:
		return symbolDeadAndHeld
	case chip.State == inventory.Dead:
		return symbolDead
	case chip.State == inventory.Free && chip.NetworkFault:
		return symbolNoNetwork
	case chip.State == inventory.Free:
		return symbolFree
	case chip.State == inventory.Withheld:
		return symbolWithheld
	}
	return symbolUnknown
}
