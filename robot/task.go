package robot

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/recording"
)

const (
	minTrainingRows = 100
	maxPeriod       = 1_000_000
	// minPeriod leaves room to interpolate a cycle back.
	minPeriod   = 4
	maxPathRows = 2000
	// pathCycles of a task are kept, so that together they fill in between the samples.
	pathCycles = 5
	// defaultCycleRows is the rows taken for one pass through a task that does not repeat.
	defaultCycleRows = 200
)

// Task is what all the methods know of a robot's normal work.
type Task struct {
	Feed Feed `json:"feed"`
	Grid Grid `json:"grid"`
	// Range bounds each axis.
	Range Box `json:"range"`
	// Period is the rows after which the motion is most like itself, or 0.
	Period float64 `json:"period"`
	// Repeats says that the similarity is close enough to speak of cycles.
	Repeats bool `json:"repeats"`
	// Rest is the maximum number of rows for which the arm stands still as part of its task.
	Rest int `json:"rest"`
	// Path is the last few cycles of training.
	Path Series `json:"path"`
}

// learn fills in all but the feed, and returns the segments in which the robot was at work.
func (t *Task) learn(runs []recording.Run, timeIndependent bool) ([]Series, error) {
	t.Grid = learnGrid(runs, timeIndependent)
	var segments []Series
	for i, run := range runs {
		sampler, err := newSampler(t, run.Header)
		var more []Series
		if err == nil {
			more, err = sampler.segments(run)
		}
		if err != nil {
			return nil, &detect.RunError{Run: i, Err: err}
		}
		segments = append(segments, more...)
	}
	for _, segment := range segments {
		for row := range segment.Len() {
			t.Range.include(segment.Row(row)[:t.Feed.Axes()])
		}
	}
	if segments = t.learnPeriodAndRest(segments); Rows(segments) < minTrainingRows || t.Range.Span() == 0 {
		return nil, fmt.Errorf("training needs at least %d samples of a moving robot", minTrainingRows)
	}
	t.Feed.learnPosture(Sample(segments, maxPathRows))
	longest := slices.MaxFunc(segments, func(a, b Series) int { return a.Len() - b.Len() })
	t.Path = Sample([]Series{longest.Last(pathCycles * t.CycleLength())}, maxPathRows)
	return segments, t.validate()
}

// learnPeriodAndRest finds the period and the normal rest, each of which needs the other: long rests hide
// the period, and no normal rest is longer than it.
func (t *Task) learnPeriodAndRest(segments []Series) []Series {
	t.Rest = t.recurringRest(segments)
	for range 2 {
		segments = t.removeIdleRows(segments)
		t.Period, t.Repeats = findPeriod(segments, t.Feed.Axes())
		if t.Period == 0 || t.Rest <= t.CycleLength() {
			break
		}
		t.Rest = t.CycleLength()
	}
	return segments
}

func (t *Task) validate() error {
	if err := t.Feed.validate(); err != nil {
		return err
	}
	axes := t.Feed.Axes()
	periodic := t.Period >= minPeriod && t.Period <= maxPeriod
	if !t.Grid.isValid() || !t.Range.holds(axes) || !periodic && (t.Period != 0 || t.Repeats) || t.Rest < 1 {
		return errors.New("the task has no usable sample rate, range or period")
	}
	if !t.Path.IsValid(t.Feed.width()) || t.Path.Len() < 2 || t.Path.Len() > maxPathRows {
		return errors.New("the task has no usable path")
	}
	return nil
}

// CycleLength returns the rows in which the arm goes once through its task.
func (t *Task) CycleLength() int {
	if t.Period == 0 {
		return defaultCycleRows
	}
	return int(math.Ceil(t.Period))
}

// widestAxis returns the axis that moves most.
func (t *Task) widestAxis() int {
	return floats.MaxIdx(floats.SubTo(make([]float64, len(t.Range.Low)), t.Range.High, t.Range.Low))
}

// unit returns the unit of the axes. No joint turns four times round, so larger values are degrees.
func (t *Task) unit() string {
	switch {
	case t.Feed.Joints == 0:
		return "mm"
	case max(floats.Max(t.Range.High), -floats.Min(t.Range.Low)) > 8*math.Pi:
		return "°"
	}
	return "rad"
}

// FormatDistance writes a distance along the axes with its unit.
func (t *Task) FormatDistance(distance float64) string {
	digits := max(0, 1-int(math.Floor(math.Log10(max(distance, 1e-9)))))
	return fmt.Sprintf("%.*f %s", digits, distance, t.unit())
}
