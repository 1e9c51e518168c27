package report

import (
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/report/chart"
)

// deviationPlots describes the fields of detect.Deviations, in order. The path's unit is the model's.
var deviationPlots = [...]struct{ title, unit string }{
	{"Offset from the learned path", ""}, {"Change of speed", "%"}, {"Pause, or wait cut short", "s"}, {"Deviation of the channel", ""},
}

// deviationIndex returns the index in deviationPlots of what an alert measured, or -1 if its finding
// has no size. Without an alert it is the path's.
func deviationIndex(alerts []detect.Alert) int {
	switch {
	case len(alerts) == 0 || alerts[0].Cause == detect.Path:
		return 0
	case alerts[0].Cause == detect.Channel:
		return 3
	case alerts[0].Cause != detect.Speed || alerts[0].Claimed:
		return -1
	case alerts[0].Unit == "%":
		return 1
	}
	return 2
}

func hasDeviations(buckets []bucket) bool {
	return slices.ContainsFunc(buckets, func(b bucket) bool { return b.deviations[0].Limit+b.deviations[1].Limit > 0 })
}

// plotDeviation plots what the first alert measured against its limit, or returns nil.
func (r Report) plotDeviation(buckets []bucket, alerts []detect.Alert) *Figure {
	index := deviationIndex(alerts)
	if index < 0 {
		return nil
	}
	measured, limit := chart.Series{Name: "measured", Colour: chart.Blue}, chart.Series{Name: "limit", Colour: chart.Amber}
	for _, b := range buckets {
		deviation := b.deviations[index]
		if deviation.Limit == 0 {
			deviation = detect.Deviation{Measured: math.NaN(), Limit: math.NaN()}
		}
		measured.Points, limit.Points = append(measured.Points, chart.Point{X: b.end, Y: deviation.Measured}), append(limit.Points, chart.Point{X: b.end, Y: deviation.Limit})
	}
	plot := chart.Chart{
		Title: deviationPlots[index].title, Unit: deviationPlots[index].unit, X: r.timeFormatter().axis(),
		Series: []chart.Series{measured, limit}, Bands: buildBands(buckets, alerts), Include: []float64{0},
	}
	if index == 0 {
		plot.Unit = r.Description.Unit
	}
	return &Figure{plot.Title + ", against its limit. Red runs from the start of a change to its alert. Grey could not be checked.", plot.SVG()}
}
