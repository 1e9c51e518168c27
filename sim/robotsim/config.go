// Package robotsim simulates an ABB IRB 140 at work, and the attacks on it of "Task Aware Intrusion
// Detection for Industrial Robots" (Avanzi et al.).
//
// It models motion and measurement, not dynamics: the tool follows lines and circles within limits
// of speed and acceleration, and the joints follow by inverse kinematics.
package robotsim

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/recording"
)

// ArmName is the simulated arm's name in package kinematics.
const ArmName = "abb-irb140"

// The standard deviations that Config.Noise multiplies.
const (
	// toolNoise (mm) and orientationNoise (rad) are drawn for each axis of each sample.
	toolNoise        = 0.02
	orientationNoise = 5e-5
	// cycleNoise (mm) is drawn for each axis of each cycle, and moves all its points.
	cycleNoise = 0.03
	// sampleJitter (s) is the offset of a measurement from its timestamp.
	sampleJitter = 0.005
	// cycleJitter is the relative error of a cycle's duration.
	cycleJitter  = 0.0005
	currentNoise = 0.02
)

const (
	warmUpSeconds = 300
	// The tool's current, in amperes.
	idleCurrent, workingCurrent = 0.4, 3.0
)

// Feed selects the coordinates that a robot reports.
type Feed string

// The feeds. Joints are in radians, and the tool's position is in mm.
const (
	Joints   Feed = "joints"
	Position Feed = "position"
	Both     Feed = "both"
)

// Config describes a robot. The zero value picks and places, and reports its joints at 10 Hz.
type Config struct {
	Task Task
	Feed Feed
	// Rate is in samples a second.
	Rate float64
	// Noise multiplies all noise and jitter. Zero means 1.
	Noise float64
	// Drift is how far (mm) the whole path moves as the arm warms up, most of it in ten minutes.
	Drift float64
	// Channel adds the tool's current, as the channel "current".
	Channel bool
	// Start is the Unix time of the first sample.
	Start float64
	Seed  uint64
}

func (c Config) withDefaults() (Config, error) {
	c.Task, c.Feed = cmp.Or(c.Task, PickAndPlace), cmp.Or(c.Feed, Joints)
	c.Rate, c.Noise = cmp.Or(c.Rate, 10), cmp.Or(c.Noise, 1)
	switch {
	case !slices.Contains([]Task{PickAndPlace, Sweeps, Circles}, c.Task):
		return c, fmt.Errorf("%q is not a task (use %s, %s or %s)", c.Task, PickAndPlace, Sweeps, Circles)
	case !slices.Contains([]Feed{Joints, Position, Both}, c.Feed):
		return c, fmt.Errorf("%q is not a feed (use %s, %s or %s)", c.Feed, Joints, Position, Both)
	case !(c.Rate >= 1 && c.Rate <= 1000):
		return c, fmt.Errorf("the rate must be 1 to 1000 Hz, not %v", c.Rate)
	case !(c.Noise > 0 && c.Noise <= 100):
		return c, fmt.Errorf("the noise multiplier must be above 0 and at most 100, not %v", c.Noise)
	case !(math.Abs(c.Drift) <= 10):
		return c, fmt.Errorf("the drift must be at most 10 mm, not %v", c.Drift)
	}
	return c, nil
}

func (c Config) layout() recording.Layout {
	layout := recording.Layout{Position: c.Feed != Joints}
	if c.Feed != Position {
		layout.Joints = 6
	}
	if c.Task == Circles {
		layout.Inputs = 1
	}
	if c.Channel {
		layout.Channels = []string{"current"}
	}
	return layout
}
