package report

import (
	"html/template"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/report/chart"
)

// Excerpt is a thinned segment of a live run, which it draws as a report would.
type Excerpt struct {
	Description detect.Description
	Readings    []TimedReading
	Alerts      []detect.Alert
}

func (e Excerpt) report() Report {
	return Report{Description: e.Description, Result: detect.Result{Alerts: e.Alerts}, Trace: &Trace{buckets: toBuckets(e.Readings)}}
}

// Comparison plots expected against measured, or returns nil if nothing was compared.
func (e Excerpt) Comparison(caption string) *Figure {
	r := e.report()
	return r.plotComparison(r.Trace.buckets, e.Alerts, caption)
}

// Evidence plots the score, or returns nil if there are no readings.
func (e Excerpt) Evidence() *Figure {
	r := e.report()
	return r.plotEvidence(r.Trace.buckets)
}

// Sparkline is Comparison without its axes, or is empty.
func (e Excerpt) Sparkline() template.HTML {
	lines := comparedLines(toBuckets(e.Readings))
	if lines == nil {
		return ""
	}
	return chart.Sparkline(lines...)
}

// Paths draws a robot's positions over its learned paths, and rings the location of an alert that has one.
func (e Excerpt) Paths(alert detect.Alert) []Figure {
	return pathFigures(e.Description, e.Readings, alert, true)
}

// When says where and when a live alert's change began, and how soon it was caught.
func When(alert detect.Alert) string {
	return timeFormatter{dated: alert.Since > earliestDate}.describeOnset(alert)
}
