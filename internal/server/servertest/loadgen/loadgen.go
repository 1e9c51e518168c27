// Package loadgen is the load generator: devices that play simulated prints and robot cycles into a
// real collector. Only tests and benchmarks link it.
//
// The devices also keep their machine's clock, so that a run can go faster than real time, or begin in the
// past and be in full swing within seconds.
package loadgen

import (
	"io"
	"sync"

	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/printsim"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

// Work names one simulated run. Every process makes the same samples of it.
type Work struct {
	Kind    recording.Kind
	Variant int
	// Minutes is about how long the printing phase, or the robot's clean work, lasts.
	Minutes int
	// Tampered heats the bed too much, or ends on cycles that are off the path.
	Tampered bool
}

// Simulation is a Work as it was recorded.
type Simulation struct {
	recording.Run
	// File gives the offsets of a printer's lines.
	File *fake.Job
}

var simulations sync.Map

// Record simulates the work, once in a process. A printer gives 5 samples a second, and a robot 125.
func (w Work) Record() (*Simulation, error) {
	record := w.print
	if w.Kind == recording.Robot {
		record = w.cycles
	}
	once, _ := simulations.LoadOrStore(w, sync.OnceValues(record))
	return once.(func() (*Simulation, error))()
}

func (w Work) print() (*Simulation, error) {
	setup, err := printsim.NewSetup("marlin", 0)
	if err != nil {
		return nil, err
	}
	setup.Feed = printsim.Polled
	shapes := printsim.Shapes()
	config := printsim.Config{Setup: setup, Seed: uint64(w.Variant), Part: printsim.Part{
		Shape: shapes[w.Variant%len(shapes)], Minutes: float64(w.Minutes), Speed: float64(50 + w.Variant%30),
	}}
	if w.Tampered {
		config.Attack = printsim.Attack{Kind: printsim.BedOffset, Size: 20, At: 150}
	}
	recorded, err := printsim.Record(config)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(recorded.Job.Text())
	return &Simulation{recorded.Run, fake.NewJob("", text)}, err
}

func (w Work) cycles() (*Simulation, error) {
	const cyclesPerMinute = 8
	script := robotsim.Script{
		Rate: 125, Seed: uint64(w.Variant), Start: robotsim.DefaultStart,
		CleanCycles: cyclesPerMinute * w.Minutes,
	}
	if w.Tampered {
		script.Attack, script.AttackCycles = robotsim.Attack{Kind: robotsim.Offset, Size: 20}, cyclesPerMinute/2
	}
	recorded, err := robotsim.Record(script)
	if err != nil {
		return nil, err
	}
	return &Simulation{Run: recorded.Run}, nil
}

// Seconds returns the time from the first sample to the last.
func (t *Simulation) Seconds() float64 { return t.Samples[len(t.Samples)-1].Time - t.Samples[0].Time }
