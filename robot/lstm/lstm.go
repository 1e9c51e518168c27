// Package lstm is the paper's method for a task that external signals steer. For each axis, one LSTM
// layer and a linear output predict the next sample from the last twenty of all axes and signals.
package lstm

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/nn/lstm"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/robot"
	"github.com/tellwatt/tellwatt/robot/kinematics"
)

const (
	defaultUnits, defaultWindow, defaultBatches = 32, 20, 1500
	maxWindow                                   = 1000
	// maxDeviations bounds a scaled value, so that an outlier cannot overflow a float32.
	maxDeviations = 1000
)

// Method is the LSTM. The zero value is ready to use.
type Method struct {
	// Arm, if set, lets joints and tool positions stand in for each other.
	Arm *kinematics.Arm
	// Axes is how many axes must be anomalous for a sample or cycle to be. Zero means 1.
	Axes int
	// Units is the size of each network, a multiple of 32. Zero means 32.
	Units int
	// Window is the number of samples that a prediction sees. Zero means 20.
	Window int
	// Batches is the number of batches of 64 windows that each network learns from. Zero means 1500.
	Batches int
}

// Train learns a network for each axis, and the thresholds.
func (m Method) Train(ctx context.Context, runs []recording.Run, options detect.Options) (detect.Model, error) {
	m.Units, m.Window, m.Batches = cmp.Or(m.Units, defaultUnits), cmp.Or(m.Window, defaultWindow), cmp.Or(m.Batches, defaultBatches)
	if m.Window < 1 || m.Window > maxWindow || m.Batches < 1 {
		return nil, fmt.Errorf("the LSTM needs a window of 1 to %d samples, and at least one batch", maxWindow)
	}
	learn := func(task *robot.Task, segments []robot.Series) (predictor, error) {
		return m.fit(ctx, task, segments, options)
	}
	return robot.Trainer[predictor]{Arm: m.Arm, Axes: m.Axes, Inputs: true, Fit: learn}.Train(ctx, runs, options)
}

// Decode reads a stored model.
func (Method) Decode(data []byte) (detect.Model, error) { return robot.Decode[predictor](data) }

type predictor struct {
	Window int `json:"window"`
	// Mean and Deviation scale each column for the networks.
	Mean      []float64 `json:"mean"`
	Deviation []float64 `json:"deviation"`
	// A network gives its axis's next step, in multiples of that axis's Stride.
	Stride   []float64      `json:"stride"`
	Networks []lstm.Network `json:"networks"`
}

// scale appends rows as the networks take them.
func (p predictor) scale(to []float32, rows robot.Series) []float32 {
	for row := range rows.Len() {
		for column, value := range rows.Row(row) {
			to = append(to, float32(min(max((value-p.Mean[column])/p.Deviation[column], -maxDeviations), maxDeviations)))
		}
	}
	return to
}

func (p predictor) Validate(task *robot.Task) error {
	axes, width := task.Feed.Axes(), task.Path.Width
	errShape := errors.New("the model's networks do not suit its task")
	if p.Window < 1 || p.Window > maxWindow || len(p.Mean) != width || len(p.Deviation) != width ||
		len(p.Stride) != axes || len(p.Networks) != axes || !robot.IsBounded(p.Stride...) {
		return errShape
	}
	for _, deviation := range p.Deviation {
		if deviation <= 0 {
			return errShape
		}
	}
	for _, network := range p.Networks {
		if network.Inputs != width {
			return errShape
		}
		if err := network.Validate(); err != nil {
			return err
		}
	}
	return nil
}

func (p predictor) Describe(task *robot.Task) string {
	return fmt.Sprintf("Each axis is predicted by an LSTM of %d units, from the last %d samples (axes: %d, input signals: %d).",
		p.Networks[0].Units, p.Window, task.Feed.Axes(), task.Feed.Inputs)
}

func (p predictor) Start(*robot.Task) robot.Comparison {
	passes := make([]*lstm.Pass, len(p.Networks))
	for axis := range passes {
		passes[axis] = p.Networks[axis].NewPass(p.Window)
	}
	var window []float32
	compare := func(history *robot.History, errors []float64) robot.CheckLevel {
		last := history.Len() - 1
		if last < p.Window {
			return robot.NotChecked
		}
		window = p.scale(window[:0], history.Slice(last-p.Window, last))
		for axis, pass := range passes {
			errors[axis] = history.Row(last)[axis] - history.Row(last - 1)[axis] - float64(pass.Predict(window))*p.Stride[axis]
		}
		return robot.FullyChecked
	}
	return robot.Comparison{Memory: p.Window + 1, Errors: len(passes), Compare: compare}
}
