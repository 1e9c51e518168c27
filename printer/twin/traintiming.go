package twin

import (
	"context"
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/stats"
	"github.com/tellwatt/tellwatt/printer/twin/internal/timing"
	"github.com/tellwatt/tellwatt/recording"
)

// fitTiming learns the limits that no configuration states, and the tolerance that the prints need.
// It sets the mismatch of a print that needs far more than the others.
func (m *model) fitTiming(ctx context.Context, prints []*trainingRun) error {
	var followed []*trainingRun
	var unconfigured []timing.Print
	for _, run := range prints {
		progress := timing.Print{Job: run.Job}
		for index := range run.Samples {
			if sample := &run.Samples[index]; run.Job != nil && sample.Source == recording.Host && sample.Report.Line > 0 && sample.Report.Line <= run.Job.Info().Lines {
				progress.Reports = append(progress.Reports, timing.Report{Time: sample.Time, Line: sample.Report.Line})
			}
		}
		if len(progress.Reports) > 0 {
			if followed = append(followed, run); !timing.StatesLimits(run.Config) {
				unconfigured = append(unconfigured, progress)
			}
		}
	}
	if len(followed) == 0 {
		return nil
	}
	fitted := m.getTiming(followed[0].Header)
	if m.Timing = &fitted; len(unconfigured) > 0 {
		if err := fitted.Fit(ctx, unconfigured); err != nil {
			return err
		}
	}
	levels := make([]float64, len(followed))
	for index, run := range followed {
		d, err := m.newDetector(run.Header)
		if err != nil {
			return &detect.RunError{Run: run.index, Err: err}
		}
		// The timeline stays shared for as long as a detector holds it.
		run.detector = d
		for levels[index] <= timing.MaxToleranceLevel && !d.isTimely(run.Samples, levels[index]) {
			levels[index]++
		}
	}
	// A print is an outlier if it needs about three times the tolerance of the better half, and more than no training gives.
	const outlierLevels = 3
	limit, level := min(max(math.Floor(stats.Quantile(levels, 0.49))+outlierLevels, timing.PriorToleranceLevel), timing.MaxToleranceLevel), 0.0
	if len(levels) == 2 {
		limit = min(max(slices.Min(levels)+outlierLevels, timing.PriorToleranceLevel), limit)
	}
	for index, run := range followed {
		if levels[index] > limit {
			run.mismatch = "It does not match its job: its progress paused, skipped or changed speed."
		} else {
			level = max(level, levels[index])
		}
	}
	// A few prints cannot show how far the next job will stray, so each takes one level off the prior's.
	fitted.SetTolerance(max(level, timing.PriorToleranceLevel-float64(len(followed)/2)))
	return nil
}

// isTimely reports whether the print's progress stays well under the threshold at a level of tolerance.
func (d *detector) isTimely(samples []recording.Sample, level float64) bool {
	const safeScore = 0.7
	d.state = state{}
	d.attach()
	d.timing.SetTolerance(level)
	var step detect.Step
	for index := 0; index < len(samples) && d.Tracker.Test.MaxScore < safeScore; index++ {
		if samples[index].Source == recording.Host {
			d.observeHost(&samples[index], &step)
		}
	}
	return d.Tracker.Test.MaxScore < safeScore
}
