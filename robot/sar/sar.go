// Package sar is the paper's method for a repetitive task: a seasonal autoregression,
// (1,0,0)x(1,0,0)s, for each axis. The period is estimated once, in training. Every cycle the model
// is fitted again to the last five, and predicts the whole of the next.
package sar

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/robot"
	"github.com/tellwatt/tellwatt/robot/kinematics"
)

const (
	paperWindow = 5
	maxWindow   = 100
)

// Method is the seasonal autoregression. The zero value is ready to use.
type Method struct {
	// Arm, if set, lets joints and tool positions stand in for each other.
	Arm *kinematics.Arm
	// Axes is how many axes must be anomalous for a sample or cycle to be. Zero means 1.
	Axes int
	// WholeSamples rounds the period to whole samples, as the paper does. The part of a sample that
	// is left over then adds to every error, and so to the thresholds.
	WholeSamples bool
}

// Train learns the period and the thresholds.
func (m Method) Train(ctx context.Context, runs []recording.Run, options detect.Options) (detect.Model, error) {
	learn := func(task *robot.Task, _ []robot.Series) (predictor, error) {
		p := predictor{Window: paperWindow, WholeSamples: m.WholeSamples}
		return p, p.Validate(task)
	}
	return robot.Trainer[predictor]{Arm: m.Arm, Axes: m.Axes, Fit: learn}.Train(ctx, runs, options)
}

// Decode reads a stored model.
func (Method) Decode(data []byte) (detect.Model, error) { return robot.Decode[predictor](data) }

// predictor holds no coefficients, since they are fitted to the run itself.
type predictor struct {
	// Window is the number of cycles that each fit sees.
	Window       int  `json:"window"`
	WholeSamples bool `json:"whole_samples,omitzero"`
}

func (p predictor) Validate(task *robot.Task) error {
	if task.Period == 0 {
		return errors.New("the motion does not repeat: sar needs a repetitive task, and three or more unbroken cycles of it")
	}
	if p.Window < 2 || p.Window > maxWindow {
		return fmt.Errorf("the window must be 2 to %d cycles", maxWindow)
	}
	return nil
}

func (p predictor) Describe(task *robot.Task) string {
	return fmt.Sprintf("Each axis is predicted a cycle ahead by a seasonal autoregression, with a period of %.2f samples, fitted to the last %d cycles.",
		p.period(task), p.Window)
}

func (p predictor) period(task *robot.Task) float64 {
	if p.WholeSamples {
		return math.Round(task.Period)
	}
	return task.Period
}

func (p predictor) Start(task *robot.Task) robot.Comparison {
	f := &forecaster{task: task, back: newLag(p.period(task)), window: int(math.Round(float64(p.Window) * p.period(task)))}
	return robot.Comparison{Memory: f.window + 1, Errors: task.Feed.Axes(), Compare: f.compare}
}

// forecaster follows one run. The history's memo holds the rest of the forecast, last row first.
type forecaster struct {
	task   *robot.Task
	back   lag
	window int
	axis   []float64
}

func (f *forecaster) compare(history *robot.History, errors []float64) robot.CheckLevel {
	row, past := history.Row(history.Len()-1), history.Slice(0, history.Len()-1)
	if past.Len() <= f.back.reach {
		offPath(errors, row, f.task.Path)
		return robot.PartlyChecked
	}
	if len(history.PredictorState) < len(errors) {
		done := float64(history.Count - 1)
		cycleEnd := math.Ceil((math.Floor(done/f.task.Period) + 1) * f.task.Period)
		history.PredictorState = f.refit(history.PredictorState[:0], past.Last(f.window), max(int(cycleEnd-done), 1))
	}
	left := len(history.PredictorState) - len(errors)
	for axis, predicted := range history.PredictorState[left:] {
		errors[axis] = row[axis] - predicted
	}
	history.PredictorState = history.PredictorState[:left]
	return robot.FullyChecked
}

// refit fits every axis to the past, and appends a forecast of some rows, the last one first.
func (f *forecaster) refit(forecast []float64, past robot.Series, rows int) []float64 {
	axes := f.task.Feed.Axes()
	forecast = append(forecast, make([]float64, rows*axes)...)
	for axis := range axes {
		f.axis = past.Column(f.axis[:0], axis)
		f.axis = fit(f.axis, &f.back).forecast(f.axis, &f.back, rows)
		for row := range rows {
			forecast[row*axes+axis] = f.axis[len(f.axis)-1-row]
		}
	}
	return forecast
}

// offPath sets the errors to a row's offset from the nearest point of the trained path. Until a run
// has a cycle of its own there is nothing to fit, and a path altered from the start would be learned.
func offPath(errors, row []float64, path robot.Series) {
	nearest := math.Inf(1)
	for i := 1; i < path.Len(); i++ {
		from, to := path.Row(i-1), path.Row(i)
		var along, length, distance float64
		for axis := range errors {
			step, offset := to[axis]-from[axis], row[axis]-from[axis]
			along, length, distance = along+step*offset, length+step*step, distance+offset*offset
		}
		fraction := 0.0
		if along > 0 {
			fraction = min(along/length, 1)
		}
		if distance -= fraction * (2*along - fraction*length); distance < nearest {
			nearest = distance
			for axis := range errors {
				errors[axis] = row[axis] - from[axis] - fraction*(to[axis]-from[axis])
			}
		}
	}
}
