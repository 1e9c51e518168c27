package recording

import (
	"math"
	"slices"
)

// Source says where a sample came from. Samples with equal times are ordered by it.
type Source uint8

// The sources of samples.
const (
	// Tick carries only a time: nothing earlier is still to come.
	Tick Source = iota
	// Meter is the trusted power meter. It fills Watts.
	Meter
	// Host is what a printer or its host claims. It fills Report and State.
	Host
	// Arm is a robot's feed. It fills Values and State.
	Arm
)

// Sample is one observation of a machine.
type Sample struct {
	// Time is in Unix seconds, or is the row number if the recording has no clock.
	Time   float64
	Source Source
	// State is what the machine announces, or Unannounced.
	State  State
	Watts  float64
	Report Report
	// Values is laid out as the run's Layout says. It is nil in a row that only announces a state.
	Values []float64
}

// Report is what a printer says of itself. A temperature (°C) that it did not give is NaN.
type Report struct {
	// Line is the 1-based line of the job last acknowledged, or 0 if not given.
	Line                                 int
	Nozzle, NozzleTarget, Bed, BedTarget float64
	// Claims holds the other values that the host reports, or is nil. It is immutable once the
	// sample is emitted, so copies of the sample may share it.
	Claims *Claims
}

// MaxValue bounds the magnitude of a measurement or claim. It is far beyond any watt, degree or
// millimetre, and keeps squares of values finite.
const MaxValue = 1e12

// IsOutOfRange reports whether the magnitude of value exceeds MaxValue. It is false for NaN.
func IsOutOfRange(value float64) bool { return math.Abs(value) > MaxValue }

// Claims holds the values that only some hosts report. A number that was not reported is NaN.
type Claims struct {
	// NozzleDuty, BedDuty and Fan (the part fan) range from 0 to 1.
	NozzleDuty, BedDuty, Fan float64
	// SpeedFactor and FlowFactor are the M220 and M221 overrides, where 1 is 100 %.
	SpeedFactor, FlowFactor float64
	// ZOffset is the G-code Z offset in mm.
	ZOffset float64
	// Filament is the net length fed since the print started, in mm, after FlowFactor.
	Filament float64
	// Excluded names the excluded objects. It is empty if there are none or they were not reported.
	Excluded []string
}

// NewClaims returns claims in which no value is reported.
func NewClaims() *Claims {
	nan := math.NaN()
	return &Claims{NozzleDuty: nan, BedDuty: nan, Fan: nan, SpeedFactor: nan, FlowFactor: nan, ZOffset: nan, Filament: nan}
}

// Empty reports whether no value is reported.
func (c *Claims) Empty() bool {
	numbers := [...]float64{c.NozzleDuty, c.BedDuty, c.Fan, c.SpeedFactor, c.FlowFactor, c.ZOffset, c.Filament}
	return len(c.Excluded) == 0 && !slices.ContainsFunc(numbers[:], func(value float64) bool { return !math.IsNaN(value) })
}

// Empty says whether the report gives nothing.
func (r Report) Empty() bool {
	return r.Line == 0 && r.Claims == nil && math.IsNaN(r.Nozzle) && math.IsNaN(r.NozzleTarget) && math.IsNaN(r.Bed) && math.IsNaN(r.BedTarget)
}

// EmptyReport returns a report that gives nothing, ready to be filled in.
func EmptyReport() Report {
	nan := math.NaN()
	return Report{Nozzle: nan, NozzleTarget: nan, Bed: nan, BedTarget: nan}
}
