package c2en

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/stats"
	"github.com/tellwatt/tellwatt/recording"
)

const (
	// maxShift is the deepest queue that firmware is built with.
	maxShift = 128
	// MaxGap is three meter periods, clamped to these bounds in seconds.
	minGap = 5
	maxGap = 600
)

// row is one command's features and energy.
type row struct {
	features features
	joules   float64
}

func joules(rows []row) []float64 {
	values := make([]float64, len(rows))
	for i := range rows {
		values[i] = rows[i].joules
	}
	return values
}

// measuredRun holds a training print's moves and measured intervals.
type measuredRun struct {
	moves     []move
	intervals []interval
}

// measure fits MaxGap and Shift, and returns each command's features and energy.
func (m *Model) measure(runs []recording.Run) ([]row, error) {
	m.MaxGap = fitMaxGap(runs)
	measuredRuns := make([]measuredRun, len(runs))
	for i, run := range runs {
		var err error
		if measuredRuns[i], err = measureRun(run, m.MaxGap); err != nil {
			return nil, &detect.RunError{Run: i, Err: err}
		}
	}
	m.Shift = fitShift(measuredRuns)
	var rows []row
	for _, t := range measuredRuns {
		for i := range t.intervals {
			span := &t.intervals[i]
			if executed := findExecutedMove(t.moves, span, m.Shift); executed != nil {
				rows = append(rows, row{executed.features(span), span.joules})
			}
		}
	}
	return rows, nil
}

func measureRun(run recording.Run, maxGap float64) (t measuredRun, err error) {
	switch {
	case run.Kind != recording.Printer:
		return t, errors.New("c2en learns from printers only")
	case run.Job == nil:
		return t, errors.New("c2en needs the print's job")
	}
	if t.moves, err = readMoves(run.Job); err != nil {
		return t, err
	}
	runTracker := newTracker(maxGap)
	collect := func(span *interval) { t.intervals = append(t.intervals, *span) }
	for i := range run.Samples {
		runTracker.observe(&run.Samples[i], t.moves, collect)
	}
	if len(t.intervals) == 0 {
		return t, errors.New("no command could be measured: c2en needs the printer's line numbers and the meter's readings, at the same times, while it prints")
	}
	return t, nil
}

func fitMaxGap(runs []recording.Run) float64 {
	const periods = 3
	var steps []float64
	for _, run := range runs {
		last := math.NaN()
		for i := range run.Samples {
			if sample := &run.Samples[i]; sample.Source == recording.Meter {
				if sample.Time > last {
					steps = append(steps, sample.Time-last)
				}
				last = sample.Time
			}
		}
	}
	return min(max(periods*stats.Median(steps), minGap), maxGap)
}

// fitShift returns the shift that maximizes the correlation of nominal move durations with the
// intervals between acknowledgements. Square roots limit the influence of long moves.
func fitShift(measuredRuns []measuredRun) int {
	best, bestCorrelation := 0, math.Inf(-1)
	var planned, waited []float64
	for shift := range maxShift + 1 {
		planned, waited = planned[:0], waited[:0]
		for _, t := range measuredRuns {
			for i := range min(len(t.intervals), maxCommands/len(measuredRuns)) {
				span := &t.intervals[i]
				if executed := findExecutedMove(t.moves, span, shift); executed != nil {
					planned, waited = append(planned, math.Sqrt(executed.nominalSeconds())), append(waited, math.Sqrt(span.end-span.start))
				}
			}
		}
		if len(planned) < minAdaptCommands {
			break
		}
		if correlation := stat.Correlation(planned, waited, nil); correlation > bestCorrelation {
			best, bestCorrelation = shift, correlation
		}
	}
	return best
}
