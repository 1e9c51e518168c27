package robot

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/robot/kinematics"
)

const (
	maxColumns = 64
	// maxToolRotation is the maximum (radians) that a tool may turn for its position to fix the joints.
	maxToolRotation = 2e-3
)

// Feed says which values a model works on: the joints, or x, y and z if Joints is 0.
type Feed struct {
	Joints int             `json:"joints"`
	Inputs int             `json:"inputs"`
	Arm    *kinematics.Arm `json:"arm,omitzero"`
	// Posture holds the joints at one time of a task in which the tool never turns. With them,
	// inverse kinematics gives the joints for any position.
	Posture []float64 `json:"posture,omitempty"`
}

// Axes returns the number of values that say where the arm is.
func (f *Feed) Axes() int {
	if f.Joints == 0 {
		return 3
	}
	return f.Joints
}

func (f *Feed) width() int { return f.Axes() + f.Inputs }

func (f *Feed) axisName(axis int) string {
	return recording.Layout{Joints: f.Joints, Position: true}.Names()[axis]
}

func learnFeed(runs []recording.Run, arm *kinematics.Arm, inputs, toolSpace bool) (Feed, error) {
	if len(runs) == 0 {
		return Feed{}, errors.New("there is no recording to learn from")
	}
	feed := Feed{Joints: runs[0].Layout.Joints, Arm: arm}
	if toolSpace || slices.ContainsFunc(runs, func(run recording.Run) bool { return run.Layout.Joints == 0 }) {
		feed.Joints = 0
	}
	if inputs {
		feed.Inputs = runs[0].Layout.Inputs
	}
	return feed, feed.validate()
}

// learnPosture looks at joints from all over the task.
func (f *Feed) learnPosture(rows Series) {
	if f.Arm == nil || f.Joints == 0 {
		return
	}
	first := f.Arm.Pose(rows.Row(0)).Rotation
	for row := range rows.Len() {
		for i, now := range f.Arm.Pose(rows.Row(row)).Rotation {
			if !slices.EqualFunc(first[i][:], now[:], func(a, b float64) bool { return math.Abs(a-b) < maxToolRotation }) {
				return
			}
		}
	}
	f.Posture = slices.Clone(rows.Row(0)[:f.Joints])
}

func (f *Feed) validate() error {
	switch {
	case f.Joints < 0 || f.Inputs < 0 || f.Joints > maxColumns || f.Inputs > maxColumns:
		return fmt.Errorf("a robot may have up to %d joints and %[1]d inputs", maxColumns)
	case f.Posture != nil && (f.Arm == nil || len(f.Posture) != f.Joints || !IsBounded(f.Posture...)):
		return errors.New("the model's posture does not suit its arm")
	case f.Arm == nil:
		return nil
	case f.Joints > 0 && f.Joints < len(f.Arm.Joints):
		return fmt.Errorf("the recording has %d joints, but the arm %s has %d", f.Joints, f.Arm.Name, len(f.Arm.Joints))
	}
	return f.Arm.Validate()
}

// checkLayout explains why a recording cannot give the model's values, if it cannot.
func (f *Feed) checkLayout(header recording.Header) error {
	switch layout := header.Layout; {
	case header.Kind != recording.Robot || layout.PoseWidth() == 0:
		return errors.New("this method needs a robot's joints or tool position")
	case layout.Inputs < f.Inputs:
		return fmt.Errorf("the model reads %d input signals, and the recording has %d", f.Inputs, layout.Inputs)
	case f.Joints == 0 && layout.Position, f.Joints > 0 && layout.Joints == f.Joints:
		return nil
	case f.Joints > 0 && layout.Joints > 0:
		return fmt.Errorf("the model has %d joints, and the recording has %d", f.Joints, layout.Joints)
	case f.Arm == nil:
		return errors.New("one of model and recording has joints and the other a tool position: train with --robot to use either")
	case f.Joints == 0 && layout.Joints < len(f.Arm.Joints):
		return fmt.Errorf("the recording has %d joints, but the arm %s has %d", layout.Joints, f.Arm.Name, len(f.Arm.Joints))
	case f.Joints > 0 && f.Posture == nil:
		return errors.New("the tool turns in this task, so its position does not give the joints: record joints, or train on positions")
	}
	return nil
}

// convert updates a row from a sample's values. An input that the sample lacks keeps its value.
func (f *Feed) convert(row []float64, layout recording.Layout, values []float64) error {
	joints, position, inputs, _ := layout.Split(values)
	switch {
	case f.Joints > 0 && len(joints) > 0:
		copy(row, joints)
	case f.Joints == 0 && len(position) > 0:
		copy(row, position)
	case f.Joints == 0:
		tool := f.Arm.Position(joints)
		copy(row, tool[:])
	default:
		target := f.Arm.Pose(f.Posture)
		target.Position = [3]float64(position)
		if err := f.Arm.Inverse(row[:copy(row, f.Posture)], target); err != nil {
			return fmt.Errorf("the tool position %.1f mm, perhaps in another unit or frame: %w", position, err)
		}
	}
	for i, input := range inputs[:f.Inputs] {
		if !math.IsNaN(input) {
			row[f.Axes()+i] = input
		}
	}
	for i := range row {
		row[i] = min(max(row[i], -maxValue), maxValue)
	}
	return nil
}

// position returns the tool's position, or the first joints if the arm is unknown.
func (f *Feed) position(row []float64) detect.Point {
	if f.Arm != nil && f.Joints > 0 {
		return f.Arm.Position(row)
	}
	var point detect.Point
	copy(point[:], row[:f.Axes()])
	return point
}
