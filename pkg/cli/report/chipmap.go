package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/nodes"
)

const (
	// cell is the side of a chip's pattern in page/patterns.svg.
	cell = 8
	// Up to maxTiles nodes, each has a tile with its name and holders. In a larger cluster, a node is a column.
	maxTiles     = 128
	chipsPerRow  = 8
	columnHeight = 16
	// nodesPerStrip is the size of an A3 super pod.
	nodesPerStrip = 48
)

// These are the ways to draw a held chip whose holders do no work. The others are named as in inventory.ChipState.
const lookHung, lookFinished = "hung", "finished"

func lookOf(chip inventory.Chip) string {
	switch {
	case chip.State != inventory.Held || len(chip.Holders) == 0:
	case !slices.ContainsFunc(chip.Holders, func(h *inventory.Holder) bool { return !h.Finished }):
		return lookFinished
	case !slices.ContainsFunc(chip.Holders, func(h *inventory.Holder) bool { return !h.Hung }):
		return lookHung
	}
	return string(chip.State)
}

// drawing has one path for each look, however many chips it shows. So a browser draws 80,000 chips at once.
type drawing struct {
	Width, Height int
	paths         map[string][]byte
}

// addLine draws chips from a cell to the right, or downwards. Neighbours that look the same share a rectangle.
func (d *drawing) addLine(chips []inventory.Chip, column, row int, isVertical bool) {
	if d.paths == nil {
		d.paths = map[string][]byte{}
	}
	for first := 0; first < len(chips); {
		look := lookOf(chips[first])
		length := 1
		for first+length < len(chips) && lookOf(chips[first+length]) == look {
			length++
		}
		x, y, width, height := (column+first)*cell, row*cell, length*cell, cell
		if isVertical {
			x, y, width, height = column*cell, (row+first)*cell, cell, length*cell
		}
		// The last unit of a cell is a gap. In print, the edge of the next pattern would show there.
		d.paths[look] = fmt.Appendf(d.paths[look], "M%d %dh%dv%dH%dz", x, y, width-1, height-1, x)
		d.Width = max(d.Width, x+width)
		d.Height = max(d.Height, y+height)
		first += length
	}
}

// Paths returns the path data of each look.
func (d drawing) Paths() map[string]string {
	paths := map[string]string{}
	for look, path := range d.paths {
		paths[look] = string(path)
	}
	return paths
}

// chipNode is a node in the map.
type chipNode struct{ *nodes.Node }

func (n chipNode) HasProblem() bool {
	return n.Suspect || len(n.Closed)+len(n.Faults)+len(n.Unknown)+n.Chips.Dead+n.Chips.Withheld > 0
}

func (n chipNode) Tile() (tile drawing) {
	for i, row := range slices.Collect(slices.Chunk(n.Cells, chipsPerRow)) {
		tile.addLine(row, 0, i, false)
	}
	return tile
}

// Tooltip is short, because a page can have thousands.
func (n chipNode) Tooltip() string {
	const maxRunes = 160
	parts := slices.Clone(n.Closed)
	if n.Chips.Free > 0 {
		parts = append(parts, fmt.Sprint(n.Chips.Free, " free"))
	}
	for _, holding := range n.Holders {
		parts = append(parts, strings.TrimSpace(holding.String()+" "+holding.Mark))
	}
	return clip(maxRunes, strings.Join(slices.Insert(parts, 0, n.Name), "\n"))
}

// column is the place of a node in a strip.
type column struct {
	chipNode
	X, Width int
}

// strip shows nodes of one super pod side by side.
type strip struct {
	drawing
	Columns []column
	Free    int
	// Marked names the nodes with a problem, because paper and touch screens have no tooltips.
	Marked []string
}

func (s strip) Last() column { return s.Columns[len(s.Columns)-1] }

// superPod is a group of the map.
type superPod struct {
	nodes.SuperPod
	Members []chipNode
}

func (s superPod) Strips() (strips []strip) {
	for members := range slices.Chunk(s.Members, nodesPerStrip) {
		var next strip
		for _, node := range members {
			x := next.Width
			for line := range slices.Chunk(node.Cells, columnHeight) {
				next.addLine(line, next.Width/cell, 0, true)
			}
			next.Width = max(next.Width, x+cell)
			next.Columns = append(next.Columns, column{node, x, next.Width - x})
			next.Free += node.Chips.Free
			if node.HasProblem() {
				next.Marked = append(next.Marked, node.Name)
			}
		}
		strips = append(strips, next)
	}
	return strips
}

// SuperPods relies on the order of the view's nodes.
func (p clusterPage) SuperPods() (groups []superPod) {
	rest := p.Nodes.Nodes
	for _, summary := range p.Nodes.SuperPods {
		group := superPod{SuperPod: summary}
		for i := range summary.Nodes {
			group.Members = append(group.Members, chipNode{&rest[i]})
		}
		rest = rest[summary.Nodes:]
		groups = append(groups, group)
	}
	return groups
}

func (p clusterPage) HasTiles() bool { return len(p.Nodes.Nodes) <= maxTiles }

type legendEntry struct {
	Look, Meaning string
	Chips         int
}

// Legend has the looks that occur in the map.
func (p clusterPage) Legend() []legendEntry {
	chips := map[string]int{}
	for _, node := range p.Nodes.Nodes {
		for _, chip := range node.Cells {
			chips[lookOf(chip)]++
		}
	}
	var legend []legendEntry
	for _, entry := range []legendEntry{
		{Look: string(inventory.Free), Meaning: "free"},
		{Look: string(inventory.Held), Meaning: "held"},
		{Look: lookHung, Meaning: "held by a hung job"},
		{Look: lookFinished, Meaning: "held by a finished job"},
		{Look: string(inventory.Dead), Meaning: "dead"},
		{Look: string(inventory.Withheld), Meaning: "withheld by the device plugin"},
		{Look: string(inventory.Unknown), Meaning: "unknown"},
	} {
		if entry.Chips = chips[entry.Look]; entry.Chips > 0 {
			legend = append(legend, entry)
		}
	}
	return legend
}
