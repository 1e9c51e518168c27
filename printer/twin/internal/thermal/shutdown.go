package thermal

import (
	"fmt"
	"math"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/printer/twin/internal/resample"
)

// shutdownTest uses the meter to tell whether the heaters are off, and holds the job or the host to that.
type shutdownTest struct {
	// Level and Floor are the mean and the lower envelope of the power while the heaters last held their
	// targets, and Holding is the heaters' part of Level.
	Level, Floor, Envelope, Holding float64
	// OnOffFloor is the least power with the nozzle on, if the bed is switched on and off, or else Level.
	OnOffFloor float64
	// OffSeconds is how long the meter has shown the heaters off.
	OffSeconds float64
	// DueSeconds is how long they should have been off. Sum adds the power of Count new readings since then.
	DueSeconds, Since, Sum, Count float64
	// ByJob says that the job, not the host, has them off.
	ByJob bool
	// Decided says that the meter has confirmed or contradicted the shutdown.
	Decided bool
}

func (s *shutdownTest) observe(c *Checker, f *frameContext) {
	if f.Meter < resample.Unchanged {
		return
	}
	if s.OffSeconds += dt; !s.ShowsOff(f.Watts) {
		s.OffSeconds = 0
	}
	if holding := f.holding[bed] + f.holding[nozzle]; holding > 0 {
		s.DueSeconds, s.Sum, s.Count, s.Decided = 0, 0, 0, false
		// The envelope rises by this fraction of the power in a frame.
		const riseFraction = 0.004
		if s.Envelope = min(s.Envelope+riseFraction*c.MeanWatts, max(f.Watts, c.EarlierWatts)); s.OffSeconds == 0 {
			s.track(c, f, holding)
		}
		return
	}
	// The test lasts for a cycle of an on/off bed.
	const marginSeconds, testSeconds, minCount = 3, 30, 4
	if s.DueSeconds += dt; s.Decided || s.Level == 0 || s.DueSeconds < marginSeconds+max(0, f.demand.MeterDelay)+f.MeterPeriod || f.Meter != resample.Changed {
		return
	}
	s.Sum, s.Count, s.Since, s.ByJob = s.Sum+f.Watts, s.Count+1, f.Time-s.DueSeconds, f.demand.Known
	if s.Decided = s.OffSeconds > 0; s.DueSeconds > testSeconds && s.Count >= minCount {
		s.Decide(f.step)
	}
}

// ShowsOff reports whether a power is too low for the heaters to be holding their targets.
func (s *shutdownTest) ShowsOff(watts float64) bool {
	nozzleHolding := priors[nozzleRise][0] * (MinPrintCelsius - roomCelsius)
	return watts <= min(s.Floor-nozzleHolding/2, s.Level-min(s.Holding, s.Level)/2)
}

// Decide raises an alert if the heaters should be off and the readings since then show them on. It
// is called early if the recording ends.
func (s *shutdownTest) Decide(step *detect.Step) {
	const minCount, minDropFraction = 2, 0.35
	if mean := s.Sum / s.Count; !s.Decided && (s.Count >= minCount || mean > 2*s.Level) && mean > min(s.Level-minDropFraction*min(s.Holding, s.Level), s.OnOffFloor) {
		alert := detect.Alert{Since: s.Since, Cause: detect.Power, Size: math.Round(mean), Unit: "W", Message: fmt.Sprintf(
			"The printer reports its heaters as off, but the meter still shows %.0f W, against %.0f W before.", mean, s.Level)}
		if s.ByJob {
			alert.Cause, alert.Message = detect.Timing, fmt.Sprintf("The job should have ended, but the meter still shows %.0f W: the print runs late or is another one.", mean)
		}
		step.Alerts = append(step.Alerts, alert)
	}
	s.Decided = true
}

// MinPrintCelsius is the lowest nozzle temperature that prints.
const MinPrintCelsius = 180

func (s *shutdownTest) track(c *Checker, f *frameContext, holding float64) {
	// Floor lags the envelope, so that a fall over several frames still passes it.
	const floorSeconds = 20
	s.Floor += (s.Envelope - s.Floor) * dt / floorSeconds
	if c.Simulated[bed].Moving {
		s.Level = 0
	} else if c.Simulated[bed].Ringing+c.Simulated[nozzle].Ringing < c.MeanWatts/2 {
		s.Level, s.Holding, s.OnOffFloor = c.MeanWatts, holding, c.MeanWatts
	}
	if c.IsOnOff {
		s.OnOffFloor = s.Floor - f.holding[nozzle]/4
	}
}
