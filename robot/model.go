// Package robot is the detection module of "Task Aware Intrusion Detection for Industrial Robots"
// (Avanzi et al.), which its methods share. A Predictor says how far each axis is from where it
// should be. This package learns a threshold for each axis's RMSE from clean runs, counts the axes
// that pass theirs, and judges each sample and each cycle by that count.
package robot

import (
	"context"
	"errors"
	"fmt"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/strictjson"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/robot/kinematics"
)

// Predictor is what one of the paper's methods learned. It is stored as JSON.
type Predictor interface {
	// Validate refuses a stored predictor that does not suit the task.
	Validate(task *Task) error
	// Start prepares to follow one run.
	Start(task *Task) Comparison
	// Describe says in a sentence what was learned.
	Describe(task *Task) string
}

// Comparison follows one run for a Predictor.
type Comparison struct {
	// Memory is the number of rows that Compare needs to see.
	Memory int
	// Errors is the number of errors that Compare gives: one for each axis, or one for all.
	Errors int
	// Compare sets the errors of the history's last row: measured less predicted. Whatever it must
	// remember beyond the rows goes in the history's Memo.
	Compare func(history *History, errors []float64) CheckLevel
}

// CheckLevel says how well a row was checked.
type CheckLevel uint8

// The check levels.
const (
	// NotChecked rows have no errors.
	NotChecked CheckLevel = iota
	// PartlyChecked rows can raise an alert, but do not count as checked.
	PartlyChecked
	FullyChecked
)

// Trainer is how a method trains.
type Trainer[P Predictor] struct {
	// Arm, if set, lets joints and tool positions stand in for each other.
	Arm *kinematics.Arm
	// Axes is how many axes must be anomalous for a sample or cycle to be. Zero means 1.
	Axes int
	// Inputs says that the predictor reads the external signals.
	Inputs bool
	// TimeIndependent says that the predictor judges each position alone, whenever the arm was there. If the arm
	// is known, that is the tool's position.
	TimeIndependent bool
	// Fit learns from the unbroken segments of the training runs.
	Fit func(task *Task, segments []Series) (P, error)
}

// Model is a predictor with the thresholds on its errors.
type Model[P Predictor] struct {
	Task      Task `json:"task"`
	Predictor P    `json:"predictor"`
	Rule      Rule `json:"rule"`
}

// Train learns a model from clean runs.
func (r Trainer[P]) Train(ctx context.Context, runs []recording.Run, options detect.Options) (detect.Model, error) {
	if options.From != nil {
		return nil, errors.New("this method cannot add to a model: train it on all the recordings at once")
	}
	feed, err := learnFeed(runs, r.Arm, r.Inputs, r.TimeIndependent && r.Arm != nil)
	if err != nil {
		return nil, err
	}
	model := &Model[P]{Task: Task{Feed: feed}, Rule: Rule{Axes: max(r.Axes, 1)}}
	if r.Axes < 0 || r.Axes > feed.Axes() {
		return nil, fmt.Errorf("the number of anomalous axes must be 1 to %d, not %d", feed.Axes(), r.Axes)
	}
	segments, err := model.Task.learn(runs, r.TimeIndependent)
	if err != nil {
		return nil, err
	}
	if model.Predictor, err = r.Fit(&model.Task, segments); err != nil {
		return nil, err
	}
	if err := model.Rule.learn(ctx, &model.Task, model.Predictor.Start(&model.Task), segments); err != nil {
		return nil, err
	}
	return model, nil
}

// Decode reads a stored model, and refuses one that could not be run.
func Decode[P Predictor](data []byte) (detect.Model, error) {
	model := new(Model[P])
	if err := strictjson.Unmarshal(data, model); err != nil {
		return nil, err
	}
	if err := model.Task.validate(); err != nil {
		return nil, err
	}
	if err := model.Predictor.Validate(&model.Task); err != nil {
		return nil, err
	}
	if err := model.Rule.validate(model.Predictor.Start(&model.Task).Errors); err != nil {
		return nil, err
	}
	return model, nil
}

// Start prepares to watch one run.
func (m *Model[P]) Start(header recording.Header) (detect.Detector, error) {
	sampler, err := newSampler(&m.Task, header)
	if err != nil {
		return nil, err
	}
	return newDetector(&m.Task, &m.Rule, sampler, m.Predictor.Start(&m.Task)), nil
}

// Describe says what the model learned.
func (m *Model[P]) Describe() detect.Description {
	task := &m.Task
	learned := []string{m.Predictor.Describe(task), m.Rule.describe(task)}
	if task.Repeats {
		learned = append(learned, "A cycle takes "+task.Grid.duration(task.Period)+".")
	}
	if m.Rule.isTooLoose(task) {
		learned = append(learned, isTooLoose)
	}
	var path []detect.Point
	for row := range task.Path.Len() {
		path = append(path, task.Feed.position(task.Path.Row(row)))
	}
	return detect.Description{
		Quantity: task.Feed.axisName(task.widestAxis()), Unit: task.unit(), Learned: learned, Paths: [][]detect.Point{path},
	}
}
