// Package chart draws SVG that needs no script or style sheet, and reads well on light and dark pages.
package chart

import (
	"cmp"
	"fmt"
	"html"
	"html/template"
	"math"
	"strings"
)

// Colour is a colour that shows on both light and dark backgrounds.
type Colour string

// The colours. Red is kept for alerts.
const (
	Blue   Colour = "#2f7de1"
	Amber  Colour = "#d98200"
	Green  Colour = "#1a9e6b"
	Purple Colour = "#a163e0"
	Grey   Colour = "#8a919c"
	Red    Colour = "#e5484d"
)

// Point is a point in the data's units. A NaN in Y breaks the line.
type Point struct{ X, Y float64 }

// Series is one line.
type Series struct {
	Name   string
	Colour Colour
	Points []Point
	// Width is in pixels. Zero is 1.5.
	Width float64
}

// Band shades a segment of the X axis. One of no width is a line.
type Band struct {
	From, To float64
	Colour   Colour
}

// Chart is a line chart that takes the width that it is given, with text that keeps its size.
type Chart struct {
	// Title is for screen readers. Unit follows each number on the Y axis.
	Title, Unit string
	X           Axis
	Series      []Series
	Bands       []Band
	// Include lists values that the Y axis must reach.
	Include []float64
	// Height is in pixels. Zero is 240.
	Height int
}

const legendHeight, axisHeight = 38, 22

// SVG draws the chart. Horizontal positions are in percent, so that one drawing suits any width.
func (c Chart) SVG() template.HTML {
	x, y := rangesOf(c.Series)
	for _, value := range c.Include {
		y.include(value)
	}
	x, y = x.widened(0), y.widened(0.05)
	height := float64(c.Height)
	if c.Height == 0 {
		height = 240
	}
	plotHeight := height - legendHeight - axisHeight
	var b strings.Builder
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" width="100%%" height="%g" role="img" aria-label="%s" font-family="system-ui,sans-serif" font-size="12" fill="currentColor">`, height, html.EscapeString(c.Title))
	c.drawLegend(&b)
	for _, band := range c.Bands {
		from, to := max(x.fraction(band.From), 0)*100, min(x.fraction(band.To), 1)*100
		if band.From == band.To && from == to {
			fmt.Fprintf(&b, `<line x1="%.2f%%" x2="%.2f%%" y1="%d" y2="%g" stroke="%s" stroke-width="2"/>`, from, from, legendHeight, height-axisHeight, band.Colour)
		} else if from < to {
			fmt.Fprintf(&b, `<rect x="%.2f%%" width="%.2f%%" y="%d" height="%g" fill="%s" opacity=".16"/>`, from, to-from, legendHeight, plotHeight, band.Colour)
		}
	}
	fmt.Fprintf(&b, `<svg y="%d" width="100%%" height="%g" viewBox="0 0 %d %d" preserveAspectRatio="none">`, legendHeight, plotHeight, canvas, canvas)
	for _, series := range c.Series {
		drawSeries(&b, series, x, y)
	}
	b.WriteString(`</svg>`)
	for _, tick := range numberTicks(y, max(plotHeight/45, 2)) {
		at := legendHeight + (1-y.fraction(tick.value))*plotHeight
		fmt.Fprintf(&b, `<line x2="100%%" y1="%.1f" y2="%.1f" stroke="currentColor" opacity=".14"/><text class="level" y="%.1f" stroke="Canvas" stroke-width="3" paint-order="stroke" opacity=".85">%s %s</text>`, at, at, at-3, tick.label, html.EscapeString(c.Unit))
	}
	for _, tick := range c.X.ticks(x) {
		if fraction := x.fraction(tick.value); fraction > 0.06 && fraction < 0.94 {
			fmt.Fprintf(&b, `<text x="%.2f%%" y="%g" text-anchor="middle" opacity=".8">%s</text>`, fraction*100, height-5, html.EscapeString(tick.label))
		}
	}
	b.WriteString(`</svg>`)
	return template.HTML(b.String())
}

func (c Chart) drawLegend(b *strings.Builder) {
	b.WriteString(`<text x="100%" y="13" text-anchor="end">`)
	for _, series := range c.Series {
		if series.Name != "" {
			fmt.Fprintf(b, `&#8195;<tspan fill="%s">●</tspan> %s`, series.Colour, html.EscapeString(series.Name))
		}
	}
	b.WriteString(`</text>`)
}

// canvas is the size of the grid on which lines are drawn: finer than any screen.
const canvas = 4000

func drawSeries(b *strings.Builder, series Series, x, y span) {
	fmt.Fprintf(b, `<path fill="none" stroke="%s" stroke-width="%g" stroke-linejoin="round" stroke-linecap="round" vector-effect="non-scaling-stroke" d="`, series.Colour, cmp.Or(series.Width, 1.5))
	drawing := false
	for _, point := range series.Points {
		if math.IsNaN(point.Y) {
			drawing = false
			continue
		}
		across, down := int(x.fraction(point.X)*canvas), int((1-y.fraction(point.Y))*canvas)
		if drawing {
			fmt.Fprintf(b, "L%d %d", across, down)
		} else {
			// The step of no length makes a lone point show.
			fmt.Fprintf(b, "M%d %dh0", across, down)
		}
		drawing = true
	}
	b.WriteString(`"/>`)
}
