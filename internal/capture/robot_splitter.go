package capture

import (
	"cmp"
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/recording"
)

const (
	robotIdleSeconds = 600
	// leadSeconds of idle time before a run are kept with it.
	leadSeconds = 10
	// A robot has moved when a joint (rad) or its tool (mm) is this far from where it last stood.
	jointMove, toolMove = 0.005, 2
)

// robotSplitter begins a run when a robot moves, and ends it when the robot has long stood still.
type robotSplitter struct {
	out      *output
	header   recording.Header
	interval float64
	always   bool

	lead []recording.Sample
	// rest is where the robot was at the time moved.
	rest  []float64
	moved float64
	// state is the last that the robot announced, and emittedState the last in this run.
	state, emittedState recording.State
}

func newRobotSplitter(m *Machine, out *output) *robotSplitter {
	r := &robotSplitter{out: out, header: m.header, interval: cmp.Or(m.config.Interval, DefaultInterval).Seconds(), always: m.config.Always}
	if out.run != nil {
		r.header.Layout, r.moved = out.run.Header.Layout, out.last
	}
	return r
}

func (r *robotSplitter) flush() {}

func (r *robotSplitter) handleItem(next *item) {
	sample := next.sample
	if r.out.run != nil && !r.always && sample.Time-r.moved > robotIdleSeconds {
		r.out.end(max(r.out.last, roundTime(r.moved+robotIdleSeconds)), Idle)
	}
	if !slices.ContainsFunc(sample.Values, func(value float64) bool { return !math.IsNaN(value) }) {
		sample.Values = nil
	} else if !sameLayout(*next.layout, r.header.Layout) {
		r.out.end(r.out.last, Replaced)
		r.header.Layout, r.lead, r.rest = *next.layout, nil, nil
	}
	working := sample.Values != nil && (r.hasMoved(&sample) || r.always)
	switch {
	case r.out.run == nil:
		r.bufferSample(sample, working)
		return
	case sample.Values != nil && sample.Time-r.out.run.Start >= r.interval:
		r.out.end(r.out.last, Interval)
		r.begin(Run{Start: sample.Time, Continues: true})
	}
	r.forwardSample(&sample)
}

func sameLayout(a, b recording.Layout) bool {
	return a.Joints == b.Joints && a.Position == b.Position && a.Inputs == b.Inputs && slices.Equal(a.Channels, b.Channels) &&
		a.Override == b.Override && a.Line == b.Line && a.Part == b.Part
}

// hasMoved reports whether the robot has left where it stood. A feed with no pose moves when any value changes.
func (r *robotSplitter) hasMoved(sample *recording.Sample) bool {
	layout, moved := r.header.Layout, false
	for i := 0; i < len(r.rest) && !moved; i++ {
		switch change := math.Abs(sample.Values[i] - r.rest[i]); {
		case i < layout.Joints:
			moved = change > jointMove
		case i < layout.PoseWidth():
			moved = change > toolMove
		case layout.PoseWidth() == 0:
			moved = change > 0 || math.IsNaN(r.rest[i]) && !math.IsNaN(sample.Values[i])
		}
	}
	if moved || r.rest == nil {
		r.rest = sample.Values
	}
	if moved {
		r.moved = sample.Time
	}
	return moved
}

// bufferSample keeps the latest seconds of a robot at rest, and begins a run with them once it works.
func (r *robotSplitter) bufferSample(sample recording.Sample, working bool) {
	for len(r.lead) > 0 && r.lead[0].Time < sample.Time-leadSeconds {
		r.state, r.lead = cmp.Or(r.lead[0].State, r.state), r.lead[1:]
	}
	if sample.Source != recording.Tick {
		r.lead = append(r.lead, sample)
	}
	if !working {
		return
	}
	r.begin(Run{Start: r.lead[0].Time})
	for i := range r.lead {
		r.forwardSample(&r.lead[i])
	}
	r.lead = nil
}

func (r *robotSplitter) begin(run Run) {
	run.Header, r.emittedState = r.header, recording.Unannounced
	r.out.begin(run)
}

// forwardSample sends a sample on, with a state only if this run has not had it yet.
func (r *robotSplitter) forwardSample(sample *recording.Sample) {
	if sample.Source == recording.Arm {
		r.state, sample.State = cmp.Or(sample.State, r.state), recording.Unannounced
		if r.state != r.emittedState {
			sample.State, r.emittedState = r.state, r.state
		}
		if sample.Values == nil && sample.State == recording.Unannounced {
			return
		}
	}
	r.out.sample(sample)
}
