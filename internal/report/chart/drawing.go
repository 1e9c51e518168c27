package chart

import (
	"fmt"
	"html"
	"html/template"
	"math"
	"strings"
)

// Drawing shows paths to scale, such as a layer of a part or a robot's path.
type Drawing struct {
	// Title is for screen readers.
	Title  string
	Series []Series
	// Markers are ringed in red.
	Markers []Point
	// Zoom, if set, shows only so wide a square around the first spot.
	Zoom float64
}

// Size returns the width and height of what is drawn, in the data's units.
func (d Drawing) Size() (width, height float64) {
	x, y := rangesOf(d.Series)
	return max(x.width(), 0), max(y.width(), 0)
}

// SVG draws the paths in a square, cut down to size if they are wide and flat.
func (d Drawing) SVG() template.HTML {
	x, y := rangesOf(append([]Series{{Points: d.Markers}}, d.Series...))
	x, y = x.widened(0.08), y.widened(0.08)
	if d.Zoom > 0 {
		x, y = span{d.Markers[0].X - d.Zoom/2, d.Markers[0].X + d.Zoom/2}, span{d.Markers[0].Y - d.Zoom/2, d.Markers[0].Y + d.Zoom/2}
	}
	side := max(x.width(), y.width())
	const minAspectRatio = 0.3
	height := int(max(y.width()/side, minAspectRatio) * canvas)
	for _, s := range []*span{&x, &y} {
		margin := (side - s.width()) / 2
		s.low, s.high = s.low-margin, s.high+margin
	}
	var b strings.Builder
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 %d %d %d" role="img" aria-label="%s">`, (canvas-height)/2, canvas, height, html.EscapeString(d.Title))
	for _, series := range d.Series {
		drawSeries(&b, series, x, y)
	}
	for _, marker := range d.Markers {
		fmt.Fprintf(&b, `<circle cx="%.0f" cy="%.0f" r="150" fill="none" stroke="%s" stroke-width="3" vector-effect="non-scaling-stroke"/>`, x.fraction(marker.X)*canvas, (1-y.fraction(marker.Y))*canvas, Red)
	}
	b.WriteString(`</svg>`)
	return template.HTML(b.String())
}

// Sparkline draws lines alone, stretched to any box. It is hidden from screen readers.
func Sparkline(lines ...Series) template.HTML {
	x, y := rangesOf(lines)
	// With no axis to give its scale, noise must not fill the height.
	margin := 0.12 * max(math.Abs(y.low), math.Abs(y.high))
	y = span{y.low - margin, y.high + margin}
	var b strings.Builder
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" preserveAspectRatio="none" aria-hidden="true">`, canvas, canvas)
	for _, series := range lines {
		drawSeries(&b, series, x.widened(0), y.widened(0))
	}
	b.WriteString(`</svg>`)
	return template.HTML(b.String())
}
