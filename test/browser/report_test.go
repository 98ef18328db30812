//go:build browser

package browser

import (
	"bytes"
	_ "embed"
	"flag"
	"image/color"
	"image/png"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var screenshots = flag.String("screenshots", "", "A directory for a picture of each page in each medium.")

//go:embed testdata/checks.js
var checks string

var media = []medium{
	{name: "light", media: "screen", scheme: "light", width: 1280},
	{name: "dark", media: "screen", scheme: "dark", width: 760},
	{name: "narrow", media: "screen", scheme: "light", width: 360},
	{name: "print", media: "print", scheme: "dark", width: 700},
}

var chipStates = []string{"free", "held", "hung", "finished", "dead", "withheld", "unknown"}

type page interface{ HTML() ([]byte, error) }

// load opens a page, and requires that it needs nothing but its own file.
func load(t *testing.T, b *tab, p page) (size int) {
	text, err := p.HTML()
	require.NoError(t, err)
	url := b.open(t, text)
	evaluate[any](t, b, checks)
	requests, complaints := b.traffic(t)
	require.Equal(t, []string{url}, requests)
	require.Empty(t, complaints)
	return len(text)
}

func TestPages(t *testing.T) {
	b := startChromium(t)
	for _, test := range []struct {
		name        string
		page        page
		checksChips bool
	}{
		{"8-nodes", cluster(8, ""), true},
		{"5000-nodes", cluster(5000, ""), true},
		{"hostile-8-nodes", cluster(8, hostile), false},
		{"hostile-200-nodes", cluster(200, hostile), false},
		{"job", job(4, ""), false},
		{"job-of-20000-pods", job(20000, ""), false},
		{"hostile-job", job(4, hostile), false},
	} {
		t.Run(test.name, func(t *testing.T) {
			assert.Less(t, load(t, b, test.page), 5_000_000)
			for _, m := range media {
				b.emulate(t, m)
				savePicture(t, b, test.name+"-"+m.name)
				if test.checksChips {
					checkChipShapes(t, b, m)
				}
			}
			evaluate[any](t, b, "unfold()")
			for _, m := range media {
				b.emulate(t, m)
				assert.Empty(t, evaluate[[]string](t, b, "overflowing()"), m.name)
				checkContrast(t, b, m)
			}
			assert.False(t, evaluate[bool](t, b, "mayLoadImage()"), "the page's policy must forbid all loads")
		})
	}
}

func TestHostileTextStaysText(t *testing.T) {
	b := startChromium(t)
	for name, build := range map[string]func(suffix string) page{
		"8 nodes":   func(suffix string) page { return cluster(8, suffix) },
		"200 nodes": func(suffix string) page { return cluster(200, suffix) },
		"job":       func(suffix string) page { return job(4, suffix) },
	} {
		load(t, b, build(""))
		harmless := evaluate[[]string](t, b, "markup()")
		assert.NotContains(t, harmless, "script", name)

		load(t, b, build(hostile))
		assert.Subset(t, harmless, evaluate[[]string](t, b, "markup()"), name)
		assert.Equal(t, 1, evaluate[int](t, b, "document.styleSheets.length"), name)
		text := evaluate[string](t, b, "document.documentElement.textContent")
		assert.Regexp(t, `<script>alert\(1\)</script>.*\\x1b\[2J\\u202e\\u2066显存不足`, text, name)
		assert.NotRegexp(t, "[\x1b\u202e\u2066]", text, name)
	}
}

func checkContrast(t *testing.T, b *tab, m medium) {
	type weakest struct {
		Ratio float64
		What  string
	}
	text := evaluate[weakest](t, b, "weakestText()")
	assert.GreaterOrEqual(t, text.Ratio, 4.5, "%s: %s", m.name, text.What)
	shape := evaluate[weakest](t, b, "weakestShape()")
	assert.GreaterOrEqual(t, shape.Ratio, 3.0, "%s: %s", m.name, shape.What)
	isDark := evaluate[float64](t, b, "luminance(background(document.body))") < 0.5
	assert.Equal(t, m.media == "screen" && m.scheme == "dark", isDark, "%s: paper is never dark", m.name)
}

// checkChipShapes looks at one chip of each state in the map, with no colours and no shades of grey.
func checkChipShapes(t *testing.T, b *tab, m medium) {
	shapes := map[string][]bool{}
	for _, state := range chipStates {
		shape := silhouette(t, b.screenshot(t, evaluate[box](t, b, "firstChip('"+state+"')"), false), m)
		assert.Contains(t, shape, true, "%s: %s is invisible", m.name, state)
		for other, otherShape := range shapes {
			different := 0
			for i := range shape {
				if shape[i] != otherShape[i] {
					different++
				}
			}
			assert.Greater(t, different, len(shape)/10, "%s: %s looks like %s", m.name, state, other)
		}
		shapes[state] = shape
	}
}

// silhouette says for a grid of points in a picture whether they stand out from the page.
func silhouette(t *testing.T, file []byte, m medium) (isInk []bool) {
	const grid = 16
	picture, err := png.Decode(bytes.NewReader(file))
	require.NoError(t, err)
	size := picture.Bounds().Size()
	for i := range grid * grid {
		grey := color.GrayModel.Convert(picture.At(i%grid*size.X/grid, i/grid*size.Y/grid)).(color.Gray).Y
		if m.media == "screen" && m.scheme == "dark" {
			grey = 255 - grey
		}
		isInk = append(isInk, grey < 205)
	}
	return isInk
}

func savePicture(t *testing.T, b *tab, name string) {
	if *screenshots != "" {
		whole := evaluate[box](t, b, "({width: innerWidth, height: Math.min(document.body.offsetHeight, 8000)})")
		require.NoError(t, os.WriteFile(filepath.Join(*screenshots, name+".png"), b.screenshot(t, whole, true), 0o600))
	}
}
