package doctor

import (
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/internal/stats"
)

const (
	year2001 = 1e9
	slowRate = 8
)

func (p deviceChecker) checkRobot() {
	var rows []device.Robot
	var times, offsets []float64
	all, arrivals := filterReadings[device.Robot](p.observations)
	for i, row := range all {
		switch {
		case row.Values == nil:
		case row.Timed:
			rows, times, offsets = append(rows, row), append(times, row.Clock), append(offsets, row.Clock-arrivals[i])
		default:
			rows, times = append(rows, row), append(times, arrivals[i])
		}
	}
	if len(rows) == 0 {
		p.addFinding(Problem, Pose, "Check the options that choose what it sends.", "It gave its state, but no pose.")
		return
	}
	p.measureRate(times)
	if len(offsets) == 0 {
		p.checkGaps(computeIntervals(times), 0.5)
		p.addFinding(Note, Clock, "", "Its readings have no timestamp, so the network's jitter will hide small changes of speed.")
	} else {
		p.checkGaps(computeIntervals(times), 0)
		p.Delay = new(slices.Max(offsets) - stats.Quantile(offsets, 0.01))
		// Smaller stamps count from the controller's start.
		if times[0] > year2001 {
			p.checkClock(offsets)
		}
	}
	if p.Rate < slowRate {
		p.addFinding(Warning, Rate, "Ask for 10 or more, or short moves will be missed.", "It gives %.1f readings a second.", p.Rate)
	} else {
		p.addFinding(Good, Rate, "", "It gives %.0f readings a second.", p.Rate)
	}
	p.checkPose(rows)
}

func (p deviceChecker) checkPose(rows []device.Robot) {
	// No arm turns a joint twice round.
	const maxRadians = 4*math.Pi + 0.1
	pose := func(row device.Robot) []float64 { return row.Values[:row.Layout.PoseWidth()] }
	if slices.ContainsFunc(rows, func(row device.Robot) bool {
		return slices.ContainsFunc(row.Values[:row.Layout.Joints], func(joint float64) bool { return math.Abs(joint) > maxRadians })
	}) {
		p.addFinding(Warning, Pose, "Send radians, or millimetres at the tool will be wrong.", "Its joints seem to be in degrees.")
	}
	if !slices.ContainsFunc(rows, func(row device.Robot) bool { return !slices.Equal(pose(row), pose(rows[0])) }) {
		p.addFinding(Note, Pose, "If the robot was moving, its feed is frozen.", "Its pose never changed.")
	}
}
