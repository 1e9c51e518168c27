package report

import "github.com/tellwatt/tellwatt/detect"

// Overview plots the whole run with the given alerts: expected against measured or, if nothing was
// compared, the score. It returns nil for a run without readings.
func (r Report) Overview(alerts []detect.Alert) *Figure {
	r.Result.Alerts = alerts
	caption := r.Description.Quantity + ". Red runs from the start of a change to its alert. Grey could not be checked."
	if figure := r.plotComparison(r.Trace.buckets, alerts, caption); figure != nil {
		return figure
	}
	return r.plotEvidence(r.Trace.buckets)
}
