package capture

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/recording"
)

func pose(joint float64) device.Robot {
	return device.Robot{Layout: recording.Layout{Joints: 2, Channels: []string{"weld"}}, Values: []float64{joint, 1.0 / 3, math.NaN()}, State: recording.Running}
}

func timed(stamp float64) device.Robot {
	reading := pose(math.Sin(stamp))
	reading.Timed, reading.Clock = true, stamp
	return reading
}

func TestARobotsRunsEndWhenIdleOrAtTheInterval(t *testing.T) {
	s := newScript(t, Config{Devices: stubs(recording.Arm), Interval: 15 * time.Minute})
	s.repeat(1000, pose(0))
	for second := range 1000 {
		s.advance(1, pose(float64(second%2+1)))
	}
	s.repeat(1000, pose(2))
	s.advance(1, pose(3))
	runs := s.stop(Interval, Idle, "")
	if kept := len(runs[0].from(recording.Arm)) + len(runs[1].from(recording.Arm)); kept != 10+1000+600 {
		t.Errorf("%d samples were kept", kept)
	}
	for i, run := range runs {
		if run.Continues != (i == 1) || !slices.Equal(run.states(), []recording.State{recording.Running}) {
			t.Errorf("run %d: %+v with states %v", i, run.Run, run.states())
		}
	}
}

func TestARobotsOwnClockSetsTheSpacing(t *testing.T) {
	s := newScript(t, Config{Devices: stubs(recording.Arm)})
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 5000 {
		s.advance(max(0, epoch+float64(i)*0.002+random.Float64()*0.05-s.now), timed(100+float64(i)*0.002))
	}
	samples := s.stop("")[0].from(recording.Arm)
	for i := 1; i < len(samples); i++ {
		if step := samples[i].Time - samples[i-1].Time; math.Abs(step-0.002) > 1.5e-6 || len(samples) != 5000 {
			t.Fatalf("step %d of %d is %v", i, len(samples), step)
		}
	}
}

func TestARobotsClockMayJumpOrDrift(t *testing.T) {
	for name, stamp := range map[string]func(float64) float64{
		"reboot":      func(at float64) float64 { return math.Mod(at, 5000) },
		"leap":        func(at float64) float64 { return at + 1e6*math.Floor(at/5000) },
		"slow":        func(at float64) float64 { return at * (1 - 150e-6) },
		"fast":        func(at float64) float64 { return at * (1 + 150e-6) },
		"stood still": func(at float64) float64 { return min(at, 5000) + max(0, at-5100) },
	} {
		var clock deviceClock
		last := 0.0
		for at := 0.0; at < 30000; at += 0.125 {
			now := clock.time(stamp(at), epoch+at)
			if now < last || math.Abs(now-epoch-at) > mergeDelaySeconds+1 {
				t.Fatalf("%s: at %v s the time is %v after %v", name, at, now-epoch, last-epoch)
			}
			last = now
		}
	}
}

func TestSamplesLaterThanTheMergeDelayAreCountedAndDropped(t *testing.T) {
	s := newScript(t, Config{Devices: stubs(recording.Arm)})
	for i := range 100 {
		s.advance(0.1, timed(float64(i)/10))
	}
	s.repeat(5)
	for i := 100; i < 150; i++ {
		s.advance(0, timed(float64(i)/10))
	}
	if kept, late := len(s.stop("")[0].from(recording.Arm)), s.machine.Status().Late; late < 15 || late > 31 || kept+int(late) != 150 {
		t.Errorf("%d kept and %d late", kept, late)
	}
}
