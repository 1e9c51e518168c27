package robot

import (
	"slices"

	"github.com/tellwatt/tellwatt/detect"
)

// pendingFindings holds alerts and cycles back while they may have a benign cause: an arm that has come
// to rest may have been stopped, and a first cycle may be in the wrong unit.
type pendingFindings struct {
	Alerts []pendingAlert
	Cycles []detect.Cycle
	// Count is the number of cycles so far.
	Count int
	// QuietRows is the number of rows that must pass without an anomaly before the next is a new alert.
	QuietRows int
}

type pendingAlert struct {
	Alert   detect.Alert
	FoundAt float64
}

func (f *pendingFindings) addCycle(open openCycle, end, score float64) {
	cycle := detect.Cycle{Start: open.Start, End: end, Score: score, Verdict: detect.Clean}
	if score >= 1 {
		cycle.Verdict = detect.Tampered
	} else if float64(open.FullyChecked) < detect.MinCoverage*float64(open.Rows) {
		cycle.Verdict = detect.Inconclusive
	}
	f.Cycles = append(f.Cycles, cycle)
	f.Count++
}

// discardSince drops what was found since the arm came to rest.
func (f *pendingFindings) discardSince(restStart float64) {
	held := len(f.Alerts)
	f.Alerts = slices.DeleteFunc(f.Alerts, func(a pendingAlert) bool { return a.FoundAt >= restStart })
	if len(f.Alerts) == held {
		return
	}
	f.QuietRows = 0
	for i := range f.Cycles {
		if cycle := &f.Cycles[i]; cycle.End >= restStart && cycle.Verdict == detect.Tampered {
			cycle.Verdict, cycle.Score = detect.Inconclusive, 0
		}
	}
}

func (f *pendingFindings) deliver(step *detect.Step) {
	for _, held := range f.Alerts {
		step.Alerts = append(step.Alerts, held.Alert)
	}
	step.Cycles = append(step.Cycles, f.Cycles...)
	f.Alerts, f.Cycles = f.Alerts[:0], f.Cycles[:0]
}
