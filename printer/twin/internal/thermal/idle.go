package thermal

import (
	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/stats"
	"github.com/tellwatt/tellwatt/printer/twin/internal/resample"
)

// idleTest is a run-length test for a restless bed, which is often off for a moment. Its swings
// hide a lower mean, but it never stays off for as long as cooling down takes.
type idleTest struct {
	// Seconds is the present run near the floor, and Longest the decaying maximum of Count earlier ones.
	Seconds, Longest, Count float64
	WasLow                  bool
	// Limit is the run that raises an alert, or 0 if the test does not apply.
	Limit float64
}

func (t *idleTest) observe(c *Checker, f *frameContext) {
	const minCount, minSeconds, longestFactor, decay, floorFraction = 3, 24, 3, 0.998, 0.25
	swing := c.Shutdown.Level - c.Shutdown.Floor
	if f.demand.Disabled || f.demand.MayEnd || f.MeterPeriod > maxPulsePeriod || f.demand.TargetRanges[bed] > 0 || c.Simulated[bed].Transient > 0 || c.Shutdown.Level == 0 || f.holding[bed] == 0 {
		*t = idleTest{}
		return
	}
	if f.Meter < resample.Unchanged {
		return
	}
	if f.Watts > c.Shutdown.Level && t.WasLow {
		// Only a swing from the floor to above the mean counts, which a fall after a heat-up never makes.
		t.Count, t.WasLow = t.Count+1, false
	}
	if f.Watts > c.Shutdown.Floor+floorFraction*swing {
		t.Seconds, t.Longest = 0, max(decay*t.Longest, t.Seconds)
	} else if f.Meter == resample.Changed {
		t.Seconds, t.WasLow = t.Seconds+max(dt, f.MeterPeriod), true
	}
	if t.Limit = 0; t.Count >= minCount && swing > f.holding[bed]/2 {
		t.Limit = max(minSeconds, longestFactor*t.Longest)
	}
	if test := &c.Tests[powerByJob]; t.Limit > 0 && t.Seconds > t.Limit && !f.demand.Starting {
		c.openEvent(f, powerByJob, bed, -swing*(t.Seconds-t.Longest), test.Residual+swing, t.Seconds)
		t.Seconds = 0
	}
}

// checkSwitching holds the reported temperature of an on/off bed to when the meter shows it on. The
// noise that forged reports cause from the start would otherwise be learned as normal.
func (c *Checker) checkSwitching(f *frameContext) {
	const scale, minWeight, maxUnexplained, maxTrainedUnexplained = 1, 60, 0.6, 0.2
	byJob, byTemperature := &c.Tests[powerByJob].GLR.Scales[scale], &c.Tests[powerByTemperature].GLR.Scales[scale]
	trained := &c.model.Observations
	isExplainable := trained[powerByTemperature].Noise[scale] > 0 && trained[powerByTemperature].Noise[scale] < maxTrainedUnexplained*trained[powerByJob].Noise[scale]
	// A meter that leads the host leaves as much unexplained.
	if c.IsOnOff && isExplainable && f.demand.MeterDelay >= 0 && f.demand.Known && c.Tests[powerByTemperature].Active && f.MeterPeriod <= maxPulsePeriod && min(byJob.Weight, byTemperature.Weight) >= minWeight &&
		byTemperature.Variances[1] > maxUnexplained*maxUnexplained*byJob.Variances[1] {
		f.step.Alerts = append(f.step.Alerts, detect.Alert{Since: f.Time - minWeight*getWindowSeconds(scale)/stats.WindowBlocks, Cause: detect.Bed,
			Message: "The bed's reported temperature does not follow when the meter shows its heater on: the reports are not this bed's."})
	}
}
