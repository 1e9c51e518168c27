package thermal

import (
	"math"

	"github.com/tellwatt/tellwatt/internal/stats"
)

// detectionMargin is how many standard deviations a change must exceed the threshold by to be
// caught 19 times in 20.
const detectionMargin = 1.7

// updateSensitivity sets Score and Detectable from the scales' latest tests.
func (c *Checker) updateSensitivity(f *frameContext) {
	// A window holds about this fraction of a pulse that is not aligned with it.
	const windowFraction = 0.6
	// A run of the bed off needs no alignment, only a margin for the estimate of the capacity.
	const runFraction = 0.85
	c.Score, c.Detectable = c.Transition.Score, [heaterCount]float64{math.Inf(1), math.Inf(1)}
	if c.Idle.Limit > 0 {
		c.Detectable[bed] = max(c.Idle.Limit*f.holding[bed]/f.heaters[bed].Capacity, c.getMinKelvin(powerByJob, bed)) / runFraction
	}
	// The estimate of the bed's loss trades off against the baseline, so the power itself bounds it too.
	holding := f.holding
	if holding[bed] > 0 {
		holding[bed] = max(holding[bed]+c.FanWatts[bed], c.MeanWatts-priors[baseline][0]-holding[nozzle]-c.FanWatts[nozzle]-c.Simulated[bed].getUncertainty())
	}
	if c.Transition.Detectable > 0 {
		c.Detectable[bed] = min(c.Detectable[bed], c.Transition.Detectable)
	}
	for index := range testedCount {
		test := &c.Tests[index]
		for scale := range stats.ScaleCount {
			if !test.Active {
				break
			}
			c.Score = max(c.Score, test.Scores[scale])
			for heater, estimate := range f.heaters {
				// A heater cools no faster than its holding power allows. One that is off can only be heated.
				maxWatts := estimate.Power - f.holding[heater]
				if f.holding[heater] > 0 {
					maxWatts = holding[heater]
				}
				if limit := test.Limits[scale]; limit > 0 && limit < maxWatts && index != powerByDuty && (!isNozzleOnly(index) || heater == nozzle) {
					c.Detectable[heater] = min(c.Detectable[heater], max(limit*getWindowSeconds(scale)/estimate.Capacity, c.getMinKelvin(index, heater))/windowFraction)
				}
			}
		}
	}
}
