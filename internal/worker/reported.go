package worker

import (
	"slices"

	"github.com/tellwatt/tellwatt/detect"
)

// matchToleranceSeconds is how far two versions of a detector may disagree on when a change occurred.
const matchToleranceSeconds = 60

// findingSummary identifies a change across versions of a detector, which raise it at different
// times and therefore with different IDs.
type findingSummary struct {
	Cause      detect.Cause
	NoticeKind string
	// Since and Time span from the estimated onset to the detection.
	Since, Time float64
}

func summarizeAlert(alert detect.Alert) findingSummary {
	return findingSummary{Cause: alert.Cause, Since: alert.Since, Time: alert.Time}
}

func summarizeNotice(notice detect.Notice) findingSummary {
	return findingSummary{NoticeKind: notice.Kind, Since: notice.Time, Time: notice.Time}
}

// reportedFindings holds findings that the hub already has.
type reportedFindings []findingSummary

// add skips what is present, since the hub's database and the findings stream overlap.
func (r *reportedFindings) add(alerts []detect.Alert, notices []detect.Notice) {
	addOne := func(finding findingSummary) {
		if !slices.Contains(*r, finding) {
			*r = append(*r, finding)
		}
	}
	for _, alert := range alerts {
		addOne(summarizeAlert(alert))
	}
	for _, notice := range notices {
		addOne(summarizeNotice(notice))
	}
}

// removeMatch reports whether finding repeats a reported one: of the same kind, with overlapping
// intervals. Each reported finding matches once, so that it cannot hide a second change.
func (r *reportedFindings) removeMatch(finding findingSummary) bool {
	index := slices.Index(*r, finding)
	if index < 0 {
		index = slices.IndexFunc(*r, func(old findingSummary) bool {
			return old.Cause == finding.Cause && old.NoticeKind == finding.NoticeKind &&
				max(old.Since, finding.Since) <= min(old.Time, finding.Time)+matchToleranceSeconds
		})
	}
	if index >= 0 {
		*r = slices.Delete(*r, index, index+1)
	}
	return index >= 0
}
