package printsim

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Feed is how a printer's host reports progress.
type Feed uint8

// The progress feeds.
const (
	// EveryAck reports each line as it is acknowledged.
	EveryAck Feed = iota
	// Polled reports the last acknowledged line once a second.
	Polled
	// Percent is Polled, rounded down to a whole percent of the job.
	Percent
)

// Meter describes a power meter, in seconds.
type Meter struct {
	// Refresh is its averaging period, Delay the latency of the result, and Poll the interval between reads.
	Refresh, Delay, Poll float64
}

// Setup is one printer with its host and meter. Start from NewSetup.
type Setup struct {
	// Klipper buffers motion by time, starts with a PRINT_START macro, and has noisier heater
	// control than Marlin, which buffers a number of moves.
	Klipper bool
	// A time-lapse macro stops the printer for FrameSeconds, at every FrameEvery-th call, or at none if that is 0.
	FrameSeconds float64
	FrameEvery   int
	// OnOffBed switches the bed every 5 s instead of by PID.
	OnOffBed bool
	// MainsBed feeds the bed from the mains instead of the supply, so that its power follows the voltage.
	MainsBed bool
	// ThickBed is a heavy plate with a high-power heater that carries the sensor. It has a long heat soak,
	// and both duties have the variance seen in a real Klipper log.
	ThickBed bool
	Feed     Feed
	Meter    Meter
	// LossSpread is the standard deviation of heat loss between prints, and LossWander that of the bed's
	// change from one minute to the next, both as fractions.
	LossSpread, LossWander float64
	// BedFanLoss and NozzleFanLoss are the fractions that the part fan at full speed adds to heat loss.
	BedFanLoss, NozzleFanLoss float64
	// Build seeds the other differences between printers: heater power, masses, motors and limits.
	Build uint64
}

// SetupNames lists the names that NewSetup accepts.
func SetupNames() []string {
	return []string{"marlin", "bangbang", "polled", "percent", "klipper", "thickbed"}
}

// NewSetup returns a printer of the named kind. Each build is another printer, with figures drawn
// from the ranges seen in logs of five real ones.
func NewSetup(name string, build uint64) (Setup, error) {
	random := newRandomStream(build, "setup")
	setup := Setup{
		Meter:      Meter{Refresh: 1, Delay: 0.2, Poll: 0.25},
		LossSpread: random.uniform(0.02, 0.12), LossWander: random.uniform(0.03, 0.09),
		BedFanLoss: random.uniform(0.11, 0.33), NozzleFanLoss: random.uniform(0.37, 1.01),
		Build: build,
	}
	switch name {
	case "marlin":
	case "bangbang":
		setup.OnOffBed = true
	case "polled":
		setup.Feed, setup.Meter = Polled, Meter{Refresh: 2, Delay: 0.8, Poll: 1}
	case "percent":
		setup.Feed, setup.Meter = Percent, Meter{Refresh: 3, Delay: 1, Poll: 1}
	case "klipper":
		setup.Klipper, setup.MainsBed = true, true
		setup.Feed, setup.Meter = Polled, Meter{Refresh: 3, Delay: 0.8, Poll: 1}
	case "thickbed":
		setup.Klipper, setup.MainsBed, setup.ThickBed = true, true, true
		setup.Feed, setup.Meter = Polled, Meter{Refresh: 1, Delay: 0.2, Poll: 1}
	default:
		return Setup{}, fmt.Errorf("%q is not a printer set-up (use %s)", name, strings.Join(SetupNames(), ", "))
	}
	return setup, nil
}

func (s Setup) validate() error {
	const maxPeriod = 3600
	if !inRange(s.Meter.Refresh, tick, maxPeriod) || !inRange(s.Meter.Poll, tick, maxPeriod) || !inRange(s.Meter.Delay, 0, maxPeriod) {
		return fmt.Errorf("a meter's refresh and poll periods must be from %v to %d s, and its delay no longer", tick, maxPeriod)
	}
	if !inRange(s.LossSpread, 0, 0.2) || !inRange(s.LossWander, 0, 0.2) || !inRange(s.BedFanLoss, 0, 1) || !inRange(s.NozzleFanLoss, 0, 1.5) {
		return fmt.Errorf("LossSpread (%g) and LossWander (%g) must be from 0 to 0.2, BedFanLoss (%g) from 0 to 1, and NozzleFanLoss (%g) from 0 to 1.5",
			s.LossSpread, s.LossWander, s.BedFanLoss, s.NozzleFanLoss)
	}
	return nil
}

// inRange is false for NaN.
func inRange(value, low, high float64) bool { return low <= value && value <= high }

// randomStream is seeded separately for each purpose, so that a change to one leaves the others identical.
type randomStream struct{ *rand.Rand }

func newRandomStream(seed uint64, purpose string) randomStream {
	var key [32]byte
	copy(key[:], fmt.Sprintf("%016x%s", seed, purpose))
	return randomStream{rand.New(rand.NewChaCha8(key))}
}

func (d randomStream) uniform(low, high float64) float64 { return low + (high-low)*d.Float64() }

// perturb returns value with a uniform relative error of up to fraction.
func (d randomStream) perturb(value, fraction float64) float64 {
	return value * d.uniform(1-fraction, 1+fraction)
}

func (d randomStream) bernoulli(probability float64) bool { return d.Float64() < probability }
