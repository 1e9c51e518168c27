package c2en

import (
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/nn/mlp"
	"github.com/tellwatt/tellwatt/printer"
	"github.com/tellwatt/tellwatt/recording"
)

// Start returns a detector for one print.
func (m *Model) Start(header recording.Header) (detect.Detector, error) {
	if header.Kind != recording.Printer {
		return nil, errors.New("a c2en model checks printers only")
	}
	moves, err := readMoves(header.Job)
	if err != nil {
		return nil, err
	}
	d := &detector{model: m, job: header.Job, moves: moves, predictor: m.Network.Predictor(), weights: m.weights()}
	d.Tracker = newTracker(m.MaxGap)
	return printer.WithJobCheck(header, d)
}

type detector struct {
	model     *Model
	job       *gcode.Job
	moves     []move
	predictor *mlp.Predictor
	weights   []float64
	state
}

type state struct {
	Tracker tracker
	// Errors, Starts and Lines describe the commands in the window, newest first.
	Errors, Starts []float64
	Lines          []int
	// HoldOffCount counts down the commands that must be under the threshold before a new alert.
	HoldOffCount int
	// CheckedCount counts the commands compared, and SkippedCount those that ran around a wait or a pause.
	CheckedCount, SkippedCount int
	// CheckedAt is the time of the last comparison.
	CheckedAt           float64
	Cancelled, Finished bool
}

func (d *detector) Observe(sample *recording.Sample, step *detect.Step) error {
	wasHalted := d.Tracker.halted()
	d.Tracker.observe(sample, d.moves, func(span *interval) { d.compare(span, step) })
	printing := d.Tracker.Next > 0 && d.Tracker.Next < len(d.moves)
	switch {
	case printing && sample.State == recording.Stopped && !d.Cancelled:
		d.Cancelled = true
		step.Notices = append(step.Notices, detect.Notice{Time: sample.Time, Kind: "cancel", Message: "The printer announced that the print was cancelled."})
	case printing && d.Tracker.halted() && !wasHalted:
		step.Notices = append(step.Notices, detect.Notice{Time: sample.Time, Kind: "pause", Message: "The printer announced a pause."})
	}
	// A single move can take this long.
	const longestMove = 60
	switch {
	case len(d.moves) > 0 && d.Tracker.Line > 0 && !printing || d.Tracker.halted():
		step.Reading.Status = detect.Idle
	case d.CheckedCount > 0 && sample.Time-d.CheckedAt < longestMove+d.model.MaxGap:
		step.Reading.Status = detect.Watching
	default:
		step.Reading.Status = detect.Blind
	}
	return nil
}

func (d *detector) compare(span *interval, step *detect.Step) {
	executed := findExecutedMove(d.moves, span, d.model.Shift)
	if executed == nil {
		d.SkippedCount++
		return
	}
	line, predicted := int(executed.line), d.model.predict(d.predictor, executed.features(span))
	d.CheckedCount, d.CheckedAt = d.CheckedCount+1, span.end
	step.Commands = append(step.Commands, detect.CommandEnergy{Line: line, Predicted: predicted, Measured: span.joules})
	r := &step.Reading
	r.Compared, r.Expected, r.Measured = true, predicted, span.joules
	r.Line, r.Layer, r.Progress = line, d.job.LayerAtLine(line), float64(span.move+1)/float64(len(d.moves))

	window := d.model.Window
	d.Errors = pushFront(d.Errors, math.Abs(predicted-span.joules), window)
	d.Starts, d.Lines = pushFront(d.Starts, span.start, window), pushFront(d.Lines, line, window)
	if len(d.Errors) < window {
		return
	}
	average := floats.Dot(d.Errors, d.weights)
	if r.Score = average / d.model.Threshold(); r.Score <= 1 {
		d.HoldOffCount = max(d.HoldOffCount-1, 0)
		return
	}
	if d.HoldOffCount == 0 {
		step.Alerts = append(step.Alerts, d.alert(average))
	}
	d.HoldOffCount = window
}

func pushFront[T int | float64](window []T, value T, size int) []T {
	if len(window) < size {
		window = append(window, value)
	}
	copy(window[1:], window)
	window[0] = value
	return window
}

func (d *detector) alert(average float64) detect.Alert {
	oldest := len(d.Lines) - 1
	return detect.Alert{
		Since: d.Starts[oldest], Cause: detect.Power, Size: average, Unit: "J",
		Line: d.Lines[oldest], Layer: d.job.LayerAtLine(d.Lines[oldest]),
		Message: fmt.Sprintf("The last %d commands took on average %.1f J more or less than predicted; the limit is %.1f J.",
			len(d.Errors), average, d.model.Threshold()),
	}
}

func (d *detector) Finish(*detect.Step) error {
	d.Finished = true
	return nil
}

func (d *detector) Coverage() detect.Coverage {
	expectedCount := d.Tracker.Next
	if d.Finished {
		expectedCount = len(d.moves)
	}
	// The first move has no acknowledgement before it to measure from.
	expectedCount -= d.SkippedCount + 1
	var coverage detect.Coverage
	unsupported := func(reason string) {
		coverage.Unsupported, coverage.NotChecked = true, append(coverage.NotChecked, reason)
	}
	if expectedCount > 0 {
		coverage.Share = float64(d.CheckedCount) / float64(expectedCount)
	}
	switch {
	case d.job == nil:
	case d.Tracker.Line == 0:
		unsupported("The printer reported no progress, which c2en needs to tell commands apart.")
	case d.Cancelled:
		unsupported("The print was cancelled.")
	case d.CheckedCount < d.model.Window || d.CheckedCount < d.SkippedCount:
		unsupported(fmt.Sprintf("Only %d commands could be measured.", d.CheckedCount))
	case d.CheckedCount < expectedCount:
		coverage.NotChecked = []string{fmt.Sprintf("%d commands ran while the meter or the printer's progress was not recorded.", expectedCount-d.CheckedCount)}
	}
	return coverage
}

// stateVersion must be raised when the meaning of a field of state changes.
const stateVersion = 1

func (d *detector) MarshalBinary() ([]byte, error) { return detect.EncodeState(stateVersion, &d.state) }

func (d *detector) UnmarshalBinary(data []byte) error {
	saved, err := detect.DecodeState[state](stateVersion, data)
	if err != nil {
		return err
	}
	size := len(saved.Errors)
	if saved.Tracker.Next < 0 || saved.Tracker.Next > len(d.moves) || size > d.model.Window || len(saved.Starts) != size || len(saved.Lines) != size {
		return errors.New("the saved state is for another job or model")
	}
	d.state = *saved
	return nil
}
