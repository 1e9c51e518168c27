package robot

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/tellwatt/tellwatt/recording"
)

const (
	minStep = 1e-5
	// A faster feed is thinned to about fastestStep (s). Between closer rows noise outweighs motion,
	// which spoils the fit of a seasonal coefficient, and an LSTM's window would hold too little.
	fastestStep = 0.02
	// A pause in the feed is a gap from minGap steps on, or from up to maxGap if training was uneven.
	minGap, maxGap = 1.6, 4
	// timeIndependentGap (s) is the same for a predictor that needs no even steps.
	timeIndependentGap = 1.5
	// earlyFraction is the fraction of a step by which a sample may come before its row is due.
	earlyFraction = 0.05
)

// Grid is the even steps of time that the predictors count in.
type Grid struct {
	// NoClock says that a step is one row of a recording.
	NoClock bool `json:"no_clock,omitzero"`
	// TimeIndependent rows are samples as they came. Other rows are interpolated to their time.
	TimeIndependent bool `json:"timeless,omitzero"`
	// Step is the seconds between rows, and Gap the longest silence that does not break a segment.
	Step float64 `json:"step"`
	Gap  float64 `json:"gap"`
}

// learnGrid takes the step of the slowest run, which the others can be resampled to.
func learnGrid(runs []recording.Run, timeIndependent bool) Grid {
	grid := Grid{NoClock: runs[0].Layout.NoClock, TimeIndependent: timeIndependent, Step: minStep}
	for _, run := range runs {
		if steps := sortedSteps(run); len(steps) > 0 && run.Layout.NoClock == grid.NoClock {
			regular, _ := slices.BinarySearch(steps, maxGap*steps[len(steps)/2])
			nominal := steps[(regular-1)*99/100]
			regular, _ = slices.BinarySearch(steps, minGap*nominal)
			grid.Step, grid.Gap = max(grid.Step, stat.Mean(steps[:regular], nil)), max(grid.Gap, minGap*nominal)
		}
	}
	grid.Gap = min(max(grid.Gap, minGap*grid.Step), maxGap*grid.Step)
	if timeIndependent {
		grid.Gap = max(grid.Gap, timeIndependentGap)
	} else {
		grid.Step *= max(math.Round(fastestStep/grid.Step), 1)
		grid.Gap = max(grid.Gap, grid.Step)
	}
	return grid
}

func sortedSteps(run recording.Run) []float64 {
	var steps []float64
	last := math.NaN()
	for _, sample := range run.Samples {
		if sample.Values == nil {
			continue
		}
		if sample.Time > last {
			steps = append(steps, sample.Time-last)
		}
		last = sample.Time
	}
	slices.Sort(steps)
	return steps
}

func (g Grid) isValid() bool {
	return g.Step >= minStep && g.Gap >= g.Step && g.Gap <= max(maxGap*g.Step, timeIndependentGap) && IsBounded(g.Gap)
}

func (g Grid) duration(rows float64) string {
	if g.NoClock {
		return fmt.Sprintf("%.1f rows", rows)
	}
	return fmt.Sprintf("%.3f s", rows*g.Step)
}

// sampler turns a run's samples into the rows of a task.
type sampler struct {
	feed   *Feed
	grid   Grid
	layout recording.Layout
	row    []float64
	state  samplerState
}

type samplerState struct {
	Started bool
	// Before and Now are the values of the last two samples.
	Before, Now         []float64
	BeforeTime, NowTime float64
	// Row number Next of this segment is due at Origin plus Next steps.
	Origin, Next float64
}

func newSampler(task *Task, header recording.Header) (*sampler, error) {
	if err := task.Feed.checkLayout(header); err != nil {
		return nil, err
	}
	grid, width := task.Grid, task.Feed.width()
	if header.Layout.NoClock != grid.NoClock {
		if !grid.TimeIndependent {
			return nil, errors.New("this method needs a time column in all recordings or in none")
		}
		if header.Layout.NoClock {
			grid.Step, grid.Gap = 1, minGap
		}
	}
	s := &sampler{feed: &task.Feed, grid: grid, layout: header.Layout, row: make([]float64, width)}
	s.state.Before, s.state.Now = make([]float64, width), slices.Repeat([]float64{math.NaN()}, width)
	return s, nil
}

// add takes a sample with values, and reports whether it begins a new segment.
func (s *sampler) add(sample *recording.Sample) (begins bool, err error) {
	state := &s.state
	if sample.Time > state.NowTime {
		state.BeforeTime = state.NowTime
		copy(state.Before, state.Now)
	}
	begins = !state.Started || sample.Time-state.NowTime > s.grid.Gap
	if err := s.feed.convert(state.Now, s.layout, sample.Values); err != nil {
		return false, err
	}
	state.NowTime = sample.Time
	// Nothing can be predicted until every input has been given once.
	state.Started = !slices.ContainsFunc(state.Now, math.IsNaN)
	if begins {
		state.Origin, state.Next, state.BeforeTime = sample.Time, 0, sample.Time
	}
	return begins, nil
}

// next returns the next row that is due, or nil. The row is valid until the next call.
func (s *sampler) next() []float64 {
	state := &s.state
	due := state.Origin + state.Next*s.grid.Step
	span := state.NowTime - state.BeforeTime
	if !state.Started || due > state.NowTime+earlyFraction*min(span, s.grid.Step) {
		return nil
	}
	state.Next++
	copy(s.row, state.Now)
	if span > 0 && !s.grid.TimeIndependent {
		for axis := range s.feed.Axes() {
			s.row[axis] -= (state.NowTime - due) / span * (state.Now[axis] - state.Before[axis])
		}
	}
	return s.row
}

// segments returns the rows of a whole run, split at its gaps and announced stops.
func (s *sampler) segments(run recording.Run) ([]Series, error) {
	var all []Series
	offTask := false
	for i := range run.Samples {
		sample := &run.Samples[i]
		if offTask = isOffTask(sample.State, offTask); offTask {
			s.state.Started = false
		}
		if offTask || sample.Values == nil {
			continue
		}
		begins, err := s.add(sample)
		if err != nil {
			return nil, err
		}
		if begins {
			all = append(all, Series{Width: len(s.row)})
		}
		for row := s.next(); row != nil; row = s.next() {
			all[len(all)-1].Values = append(all[len(all)-1].Values, row...)
		}
	}
	return all, nil
}

// isOffTask reports whether the robot says that it is not running its program.
func isOffTask(announced recording.State, was bool) bool {
	if announced == recording.Unannounced {
		return was
	}
	return announced != recording.Running
}
