package report

import (
	"html/template"
	"math"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/report/chart"
)

// Figure is a picture with its caption.
type Figure struct {
	Caption string
	SVG     template.HTML
}

// plotComparison plots expected against measured, or returns nil if nothing was compared.
func (r Report) plotComparison(buckets []bucket, alerts []detect.Alert, caption string) *Figure {
	if hasDeviations(buckets) {
		return r.plotDeviation(buckets, alerts)
	}
	lines := comparedLines(buckets)
	if lines == nil {
		return nil
	}
	plot := chart.Chart{
		Title: r.Description.Quantity + ", expected against measured", Unit: r.Description.Unit, X: r.timeFormatter().axis(),
		Series: lines, Bands: buildBands(buckets, alerts),
	}
	return &Figure{caption, plot.SVG()}
}

// comparedLines returns the measured and the expected line, or nil if nothing was compared.
func comparedLines(buckets []bucket) []chart.Series {
	expected, measured := chart.Series{Name: "expected", Colour: chart.Amber}, chart.Series{Name: "measured", Colour: chart.Blue}
	compared := false
	for _, b := range buckets {
		want, got := b.means()
		expected.Points, measured.Points = append(expected.Points, chart.Point{X: b.end, Y: want}), append(measured.Points, chart.Point{X: b.end, Y: got})
		compared = compared || b.compared > 0
	}
	if !compared {
		return nil
	}
	return []chart.Series{measured, expected}
}

// plotEvidence plots the score, cut at a few times the threshold so that the threshold stays in view.
func (r Report) plotEvidence(buckets []bucket) *Figure {
	const maxShownScore = 3
	if len(buckets) == 0 {
		return nil
	}
	score := chart.Series{Name: "evidence", Colour: chart.Purple}
	for _, b := range buckets {
		score.Points = append(score.Points, chart.Point{X: b.end, Y: min(b.peak, maxShownScore)})
	}
	threshold := chart.Series{Name: "alarm level", Colour: chart.Red, Points: []chart.Point{{X: buckets[0].end, Y: 1}, {X: buckets[len(buckets)-1].end, Y: 1}}}
	plot := chart.Chart{
		Title: "Evidence of a change", X: r.timeFormatter().axis(), Series: []chart.Series{score, threshold},
		Bands: buildBands(buckets, r.Result.Alerts), Include: []float64{0}, Height: 170,
	}
	return &Figure{"Evidence of a change, where 1 is the alarm level. It is drawn up to 3.", plot.SVG()}
}

// buildBands shades blind segments grey, and each alert red from its start to when it was raised.
func buildBands(buckets []bucket, alerts []detect.Alert) []chart.Band {
	const maxMarked = 100
	var shaded []chart.Band
	for i, b := range buckets {
		if i == 0 || 2*b.blind <= b.readings {
			continue
		}
		if last := len(shaded) - 1; last >= 0 && shaded[last].To == buckets[i-1].end {
			shaded[last].To = b.end
		} else {
			shaded = append(shaded, chart.Band{From: buckets[i-1].end, To: b.end, Colour: chart.Grey})
		}
	}
	for _, alert := range alerts[:min(len(alerts), maxMarked)] {
		shaded = append(shaded, chart.Band{From: alert.Since, To: alert.Time, Colour: chart.Red}, chart.Band{From: alert.Time, To: alert.Time, Colour: chart.Red})
	}
	return shaded
}

var lineBreak = chart.Point{X: math.NaN(), Y: math.NaN()}
