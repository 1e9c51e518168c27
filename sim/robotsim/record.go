package robotsim

import (
	"fmt"
	"slices"

	"github.com/tellwatt/tellwatt/recording"
)

// maxSamples keeps a recording within memory. It is a day at 100 Hz.
const maxSamples = 8_640_000

// Script is a run to record: clean cycles, then cycles under an attack.
type Script struct {
	Config
	CleanCycles  int
	Attack       Attack
	AttackCycles int
}

// Recording is a run with its ground truth.
type Recording struct {
	recording.Run
	// Intervals holds the intervals in which the task was altered. The first starts at the onset.
	Intervals []Interval
	Cycles    []Cycle
}

// Altered reports whether the work was altered at a time.
func (r *Recording) Altered(time float64) bool {
	return slices.ContainsFunc(r.Intervals, func(i Interval) bool { return i.Start <= time && time < i.End })
}

// Record runs a script.
func Record(script Script) (*Recording, error) {
	robot, err := New(script.Config)
	if err != nil {
		return nil, err
	}
	if err := script.Attack.validate(robot.config); err != nil {
		return nil, err
	}
	cycles := script.CleanCycles + script.AttackCycles
	if script.CleanCycles < 0 || script.AttackCycles < 0 || cycles < 1 {
		return nil, fmt.Errorf("cannot record %d clean and %d altered cycles", script.CleanCycles, script.AttackCycles)
	}
	out := &Recording{Header: robot.Header()}
	if script.CleanCycles == 0 {
		robot.requestedAttack.Store(&script.Attack)
	}
	done := false
	robot.onCyclePlanned = func(cycle Cycle, moves []move) {
		if done = len(out.Cycles) == cycles; done {
			return
		}
		out.add(cycle, moves, script.Start)
		if len(out.Cycles) == script.CleanCycles {
			robot.requestedAttack.Store(&script.Attack)
		}
	}
	for sample := robot.Next(); !done; sample = robot.Next() {
		if expected := (robot.cycle.End - robot.cycle.Start) * float64(cycles) * robot.config.Rate; expected > maxSamples {
			return nil, fmt.Errorf("%d cycles at %v Hz are more than the limit of %d samples", cycles, robot.config.Rate, maxSamples)
		}
		out.Samples = append(out.Samples, recording.Sample{Time: sample.Time, Source: sample.Source, Values: slices.Clone(sample.Values)})
	}
	return out, nil
}

func (r *Recording) add(cycle Cycle, moves []move, start float64) {
	r.Cycles = append(r.Cycles, cycle)
	for _, m := range moves {
		if !m.altered {
			continue
		}
		if last := len(r.Intervals) - 1; last >= 0 && r.Intervals[last].End == start+m.start {
			r.Intervals[last].End = start + m.end
		} else {
			r.Intervals = append(r.Intervals, Interval{start + m.start, start + m.end})
		}
	}
}
