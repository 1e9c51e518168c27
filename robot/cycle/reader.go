package cycle

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/robot/kinematics"
)

// frame is a sample in the model's space. It is immutable once it has been passed on.
type frame struct {
	// Timestamp is the sample's own time. Time is the task clock: seconds at full speed override,
	// or a multiple of the row number if the feed has no clock.
	Timestamp, Time float64
	Pose            vector
	// Signals and Inputs are NaN where the feed lacks them.
	Signals, Inputs []float64
	Tags            recording.Tags
	State           recording.State
	// AfterGap is set if the feed was silent before this frame, for longer than its timeout.
	AfterGap bool
	// fold selects the cross-validation paths that were fitted without this training frame.
	fold uint8
}

// frameReader converts the samples of one feed to frames.
type frameReader struct {
	*space
	feed recording.Layout
	// channelIndices holds the feed's index of each of the model's channels, or -1.
	channelIndices []int
	radians        []float64
	// probes are copies of the arm with the tool extended along two of its axes. Their tips move by
	// about 1 mm for each degree that the tool rotates.
	probes []kinematics.Arm
	// notChecked describes what the model learned and this feed lacks.
	notChecked []string
	// buffer is the unused part of the block that frames' values are allocated from.
	buffer []float64
}

func (s *space) newReader(feed recording.Layout) (*frameReader, error) {
	r := &frameReader{space: s, feed: feed}
	switch {
	case s.Layout.PoseWidth() == 0:
	case feed.Joints > 0 && s.Layout.Joints > 0 && feed.Joints != s.Layout.Joints:
		return nil, fmt.Errorf("the model was trained on %d joints, but the recording has %d", s.Layout.Joints, feed.Joints)
	case !s.isCartesian() && feed.Joints == 0:
		return nil, errors.New("the model was trained on joints, but the recording has none; train with --robot to check either joints or tool position")
	case s.isCartesian() && !feed.Position && !r.computesPosition():
		return nil, errors.New("the model was trained on the tool's position, but the recording has no x, y and z; train with --robot to check joints too")
	case feed.Joints == 0 && s.Layout.Joints > 0:
		r.notChecked = append(r.notChecked, "The recording has no joints, so the tool's orientation was not checked.")
	}
	if s.usesArm() {
		for _, extension := range [][3]float64{{degreesPerRadian, 0, 0}, {0, 0, degreesPerRadian}} {
			probe := *s.Arm
			probe.Tool = probe.Tool.Then(kinematics.At(extension, 0, 0, 0))
			r.probes = append(r.probes, probe)
		}
	}
	if feed.Inputs < s.Layout.Inputs {
		r.notChecked = append(r.notChecked, "The recording lacks an input, so the choices that follow it were not checked.")
	}
	for _, name := range s.Layout.Channels {
		r.channelIndices = append(r.channelIndices, slices.Index(feed.Channels, name))
		if !slices.Contains(feed.Channels, name) {
			r.notChecked = append(r.notChecked, fmt.Sprintf("The recording lacks the channel %q.", name))
		}
	}
	return r, nil
}

// computesPosition prefers the source that training used: a controller's own position may include a
// tool or a base frame that Arm lacks.
func (r *frameReader) computesPosition() bool {
	return r.Arm != nil && r.feed.Joints >= len(r.Arm.Joints) && (!r.Layout.Position || !r.feed.Position)
}

// read sets the pose, signals and inputs of f.
func (r *frameReader) read(values []float64, f *frame) {
	joints, position, inputs, channels := r.feed.Split(values)
	r.radians = r.radians[:0]
	for i, joint := range joints {
		if r.radians = append(r.radians, joint*r.JointUnit); i < len(r.Wrapping) {
			r.radians[i] = r.Wrapping[i].unwrap(r.radians[i])
		}
	}
	if maxWidth := r.Layout.Width() + 9; cap(r.buffer) < maxWidth {
		r.buffer = make([]float64, 0, 64*maxWidth)
	}
	row := r.appendPose(r.buffer, position)
	for joint := r.trackedJointCount(); joint < r.Layout.Joints; joint++ {
		row = append(row, valueOrNaN(r.radians, joint)*degreesPerRadian)
	}
	for _, index := range r.channelIndices {
		row = append(row, valueOrNaN(channels, index))
	}
	signalsEnd := len(row)
	for index := range r.Layout.Inputs {
		row = append(row, valueOrNaN(inputs, index))
	}
	f.Pose, f.Signals, f.Inputs, r.buffer = row[:r.axisCount()], row[r.axisCount():signalsEnd], row[signalsEnd:], row[len(row):]
}

// appendPose appends the pose, and then the tool's orientation if the space has it.
func (r *frameReader) appendPose(row, position []float64) []float64 {
	source, factor := position, r.LengthUnit
	var tool [3]float64
	hasJoints := r.Arm != nil && len(r.radians) >= len(r.Arm.Joints)
	if hasJoints {
		tool = r.Arm.Position(r.radians)
	}
	if !r.isCartesian() {
		source, factor = r.radians, 1000
	} else if r.computesPosition() {
		source, factor = tool[:], 1
	}
	for axis, weight := range r.Weights {
		row = append(row, clamp(source[axis]*factor*weight, -maxMagnitude, maxMagnitude))
	}
	for i := range r.probes {
		tip := [3]float64{math.NaN(), math.NaN(), math.NaN()}
		if hasJoints {
			tip = r.probes[i].Position(r.radians)
		}
		row = append(row, tip[0]-tool[0], tip[1]-tool[1], tip[2]-tool[2])
	}
	return row
}

func valueOrNaN(values []float64, index int) float64 {
	if index < 0 || index >= len(values) || math.Abs(values[index]) > maxMagnitude {
		return math.NaN()
	}
	return values[index]
}
