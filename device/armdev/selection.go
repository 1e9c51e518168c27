// Package armdev is what the drivers of robots share: the choice of signals, units, and listening to
// a controller that sends datagrams.
package armdev

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/recording"
)

// Degree is one degree in radians.
const Degree = math.Pi / 180

// Selection is the part of a robot's feed that the user requests.
type Selection struct {
	// Signals holds the controller's names for the inputs, the channels and then any tags.
	Signals []string

	skipJoints, skipPosition bool
	// layout lacks the pose, which each row determines.
	layout recording.Layout
	// tagNames holds the option that named each of the last Signals.
	tagNames []string
}

// ReadPose reads the option pose, for a feed that has both joints and a tool position.
func (s *Selection) ReadPose(address *device.Address) {
	pose := address.Choice("pose", "both", "joints", "position")
	s.skipJoints, s.skipPosition = pose == "position", pose == "joints"
}

// ReadSignals reads the options input, channel, override, line and part.
func (s *Selection) ReadSignals(address *device.Address) {
	s.Signals = address.List("input")
	s.layout.Inputs = len(s.Signals)
	for _, channel := range address.List("channel") {
		s.AddChannel(channel)
	}
	for _, name := range [...]string{"override", "line", "part"} {
		if signal := address.Text(name, ""); signal != "" {
			s.tagNames, s.Signals = append(s.tagNames, name), append(s.Signals, signal)
			s.Declare(name == "override", name == "line", name == "part")
		}
	}
}

// AddChannel requests a signal, which may be written as label:signal. Channels must be added before tags.
func (s *Selection) AddChannel(channel string) {
	label, signal, hasLabel := strings.Cut(channel, ":")
	// A colon after = belongs to an OPC UA node's name.
	if !hasLabel || strings.Contains(label, "=") {
		label, signal = channel, channel
	}
	s.layout.Channels, s.Signals = append(s.layout.Channels, label), append(s.Signals, signal)
}

// Declare adds to the layout the tags that the driver passes to BuildTaggedRow.
func (s *Selection) Declare(override, line, part bool) {
	s.layout.Override, s.layout.Line, s.layout.Part = s.layout.Override || override, s.layout.Line || line, s.layout.Part || part
}

// BuildRow returns a reading from joints in radians, a position in millimetres and one value for each
// of Signals. Either of the first two may be empty.
func (s *Selection) BuildRow(joints, position, signals []float64) (device.Robot, error) {
	return s.BuildTaggedRow(joints, position, signals, recording.Tags{Override: math.NaN()})
}

// BuildTaggedRow is BuildRow for a protocol that reports tags. A signal that the user named for a tag
// takes precedence.
func (s *Selection) BuildTaggedRow(joints, position, signals []float64, tags recording.Tags) (device.Robot, error) {
	if s.skipJoints {
		joints = nil
	}
	if s.skipPosition {
		position = nil
	}
	signals, tagValues := signals[:len(signals)-len(s.tagNames)], signals[len(signals)-len(s.tagNames):]
	for i, value := range tagValues {
		switch name := s.tagNames[i]; {
		case name == "override":
			tags.Override = value
		case !(value > 0):
			// A register that is not set reads 0.
		case name == "line":
			tags.Line = int(min(value, math.MaxInt32))
		default:
			tags.Part = strconv.FormatFloat(value, 'f', -1, 64)
		}
	}
	row := device.Robot{Layout: s.layout}
	row.Layout.Joints, row.Layout.Position = len(joints), len(position) > 0
	if row.Layout.PoseWidth() == 0 {
		return row, device.NewMalformedError("it holds neither the joints nor the position that were requested")
	}
	row.Values = make([]float64, row.Layout.Width())
	copy(row.Values, slices.Concat(joints, position, signals))
	row.Layout.SetTags(row.Values, tags)
	// ABB writes 9e9 for an axis that it does not know.
	const maxCoordinate = 1e7
	for i, value := range row.Values[:row.Layout.PoseWidth()] {
		if !(math.Abs(value) < maxCoordinate) {
			return row, device.NewMalformedError("%s is %v", row.Layout.Names()[i], value)
		}
	}
	return row, nil
}

// Scale returns a copy of the values, each multiplied by the factor.
func Scale(values []float64, factor float64) []float64 {
	scaled := make([]float64, len(values))
	for i, value := range values {
		scaled[i] = value * factor
	}
	return scaled
}
