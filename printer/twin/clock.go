package twin

import (
	"fmt"
	"math"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/printer/twin/internal/resample"
)

// clockCheck compares when the meter and the host show the bed coming on. If they disagree, the
// host's reports cannot be lined up with the power, which is then checked against the job alone.
type clockCheck struct {
	// FirstWatts is the meter's first reading, at FirstTime. MeterOn and HostOn are when each showed the bed on, or 0.
	FirstWatts, FirstTime, MeterOn, HostOn float64
	// HostOff is the last time before HostOn at which the bed is known to have been off.
	HostOff float64
	// HighSeconds is how long the power has been that of a bed at full power.
	HighSeconds float64
	// Decided says that the comparison is over, and Mismatch that the clocks disagree.
	Decided, Mismatch bool
}

const (
	// Clocks may differ by up to maxSkewSeconds unnoticed, and by maxOffsetSeconds in a clean print.
	maxSkewSeconds, maxOffsetSeconds = 8, 120
	// A bed that comes on draws at least minBedWatts, if it is saturatedKelvin from its target.
	minBedWatts, saturatedKelvin = 70, 10
)

// observe takes a frame, and clears its reports if the clocks disagree.
func (c *clockCheck) observe(frame *resample.Frame, step *detect.Step) {
	metered := frame.Meter >= resample.Unchanged
	if metered && c.FirstWatts == 0 {
		c.FirstWatts, c.FirstTime = frame.Watts, frame.Time
	}
	if metered && c.MeterOn == 0 && frame.Watts > min(c.FirstWatts, minBedWatts)+minBedWatts {
		c.MeterOn = frame.Time
	}
	if c.HighSeconds += resample.FrameSeconds; frame.Watts < 2*minBedWatts {
		c.HighSeconds = 0
	}
	if bed := frame.Bed; c.HostOn == 0 && !math.IsNaN(bed.Temperature+bed.Target) {
		const coldCelsius, equalKelvin = 35, 3
		switch {
		case bed.Target-bed.Temperature > saturatedKelvin:
			if c.HostOn = frame.Time; bed.Temperature < coldCelsius && math.Abs(bed.Temperature-frame.Nozzle.Temperature) < equalKelvin && c.HostOff == 0 {
				c.HostOff = frame.Time
			}
		case bed.Target == 0 && frame.Nozzle.Target == 0:
			c.HostOff = frame.Time
		case bed.Target > 0:
			c.Decided = true
		}
	}
	if skew := maxSkewSeconds + 2*frame.MeterPeriod; !c.Decided && c.HostOn != 0 && metered {
		// If the meter starts late, a rise that outlasts an on/off bed's pulse is a heat-up of its own.
		const heatUpSeconds = 24
		isLate, isHeatUp := c.MeterOn > c.HostOn+skew && c.FirstWatts < minBedWatts, c.HighSeconds >= heatUpSeconds && frame.Time < c.MeterOn+2*heatUpSeconds
		meterLags := c.MeterOn == 0 && frame.IsRead && frame.Time > c.HostOn+skew && frame.Bed.Target-frame.Bed.Temperature > saturatedKelvin || isLate && isHeatUp
		meterLeads := c.MeterOn != 0 && c.MeterOn < c.HostOff-skew && c.FirstWatts < 2*minBedWatts
		c.Mismatch = meterLags || meterLeads
		if c.Decided = c.Mismatch || c.MeterOn != 0 && (!isLate || frame.Time > c.MeterOn+2*heatUpSeconds); c.Mismatch {
			step.Notices = append(step.Notices, detect.Notice{Time: frame.Time, Kind: "clock", Message: fmt.Sprintf(
				"The meter does not show the bed coming on within %.0f s of the printer's report, so the power is checked against the job alone. Set both clocks by the network.", skew)})
		}
	}
	if c.Mismatch {
		unknown := resample.Heater{Temperature: math.NaN(), Target: math.NaN(), Duty: math.NaN()}
		frame.Bed, frame.Nozzle = unknown, unknown
	}
}

// getMeterDelay returns how many seconds after the host the meter shows a change.
func (c *clockCheck) getMeterDelay() float64 {
	if c.MeterOn == 0 || c.HostOn == 0 {
		return maxSkewSeconds
	}
	return min(max(c.MeterOn-c.HostOn, -maxSkewSeconds), maxSkewSeconds)
}

// isPending reports whether a meter that started late may yet show a heat-up of its own.
func (c *clockCheck) isPending(time float64) bool {
	return !c.Decided && c.HostOn != 0 && c.FirstTime > c.HostOn+maxSkewSeconds && c.FirstWatts < minBedWatts && time < c.FirstTime+maxOffsetSeconds
}

// isForeign reports whether the meter may not have watched this print at all.
func (c *clockCheck) isForeign() bool {
	return c.Mismatch && (c.MeterOn == 0 || math.Abs(c.MeterOn-c.HostOn) > maxOffsetSeconds)
}
