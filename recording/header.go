package recording

import (
	"fmt"
	"iter"
	"slices"

	"github.com/tellwatt/tellwatt/gcode"
)

// Kind is a kind of machine.
type Kind string

// The kinds of machine.
const (
	Printer Kind = "printer"
	Robot   Kind = "robot"
)

// Header is all that is known of a run before its first sample. It holds no name or label.
type Header struct {
	Kind Kind
	// Job is a printer's trusted job, or nil.
	Job *gcode.Job
	// HostJob is the copy of the job that the printer's host holds, or nil. It is a claim.
	HostJob *gcode.Job
	// Config holds the printer's settings in force, or is nil. It is a claim.
	Config *gcode.Config
	// Tolerances says how far an operator may move a printer's settings.
	Tolerances Tolerances
	// MeterOnly says that no Host samples will come.
	MeterOnly bool
	// Layout describes a robot's samples.
	Layout Layout
	// Independent says that a robot's feed comes from sensors that its controller cannot forge.
	Independent bool
}

// Run is a whole recording in memory, with its samples in order.
type Run struct {
	Header
	Samples []Sample
}

// All yields the run's samples in order.
func (r Run) All() iter.Seq2[*Sample, error] {
	return func(yield func(*Sample, error) bool) {
		for i := range r.Samples {
			if !yield(&r.Samples[i], nil) {
				return
			}
		}
	}
}

// Layout says what a robot sample's Values hold: joints, tool position, inputs, channels and tags,
// in that order. Joints and position are always finite; any other value that a row lacks is NaN.
type Layout struct {
	// NoClock says that times are row numbers, from 1.
	NoClock bool `json:"no_clock,omitzero"`
	// Joints is the number of joints. They are in radians where the source names its unit.
	Joints int `json:"joints,omitzero"`
	// Degrees says that the source gave the joints in degrees, so that findings use degrees too.
	Degrees bool `json:"degrees,omitzero"`
	// Position says whether x, y and z (mm) are present.
	Position bool `json:"position,omitzero"`
	// AbsentAxes marks the axes that a file had no column for. Their values are 0.
	AbsentAxes [3]bool `json:"-"`
	// Inputs is the number of external signals that choose the sub-task.
	Inputs int `json:"inputs,omitzero"`
	// Channels names the extra signals, such as weld current.
	Channels []string `json:"channels,omitempty"`
	// Override, Line and Part say which fields of Tags the samples carry.
	Override bool `json:"override,omitzero"`
	Line     bool `json:"line,omitzero"`
	Part     bool `json:"part,omitzero"`
}

// PoseWidth is the number of leading values that say where the arm is: joints and position.
func (l Layout) PoseWidth() int {
	if l.Position {
		return l.Joints + 3
	}
	return l.Joints
}

// Width is the length of a sample's Values.
func (l Layout) Width() int {
	_, _, _, end := l.tagIndices()
	return end
}

// Split returns the parts of a sample's Values that precede its tags, without copying.
func (l Layout) Split(values []float64) (joints, position, inputs, channels []float64) {
	pose := l.PoseWidth()
	return values[:l.Joints], values[l.Joints:pose], values[pose : pose+l.Inputs], values[pose+l.Inputs:][:len(l.Channels)]
}

// Names returns the column name of each of a sample's Values. All values of a part ID are "part".
func (l Layout) Names() []string {
	names := make([]string, 0, l.Width())
	for joint := range l.Joints {
		names = append(names, JointName(joint))
	}
	if l.Position {
		names = append(names, "x", "y", "z")
	}
	for input := range l.Inputs {
		names = append(names, InputName(input))
	}
	override, line, part, end := l.tagIndices()
	return slices.Concat(names, l.Channels, slices.Repeat([]string{"override"}, line-override),
		slices.Repeat([]string{"line"}, part-line), slices.Repeat([]string{"part"}, end-part))
}

// JointName returns the column name of the joint with this 0-based index.
func JointName(index int) string { return fmt.Sprintf("j%d", index+1) }

// InputName returns the column name of the input with this 0-based index.
func InputName(index int) string {
	if index == 0 {
		return "input"
	}
	return fmt.Sprintf("input%d", index+1)
}
