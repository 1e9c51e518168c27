package thermal

import (
	"fmt"
	"math"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/stats"
	"github.com/tellwatt/tellwatt/printer/twin/internal/format"
	"github.com/tellwatt/tellwatt/printer/twin/internal/resample"
)

const (
	binCount = 12
	// maxColdCelsius is the warmest that a heater may start for its heat-up to be comparable.
	maxColdCelsius = 32
	// sensorLagSeconds is how long a sensor takes to follow a heater that comes on.
	sensorLagSeconds = 10
)

// heatUpKinds holds for each heater the width of a bin and the distance from the target within
// which a controller backs off, in K, and how much the apparent gain varies between clean heat-ups
// before training shows better.
var heatUpKinds = [heaterCount]struct{ binKelvin, saturatedKelvin, gainDeviation float64 }{bed: {2, 10, 0.06}, nozzle: {12, 35, 0.045}}

// Curve is a heater's rise from cold at full power, in bins of the rise above the room.
type Curve struct {
	// Rates is in K/s, and 0 for a bin that was not seen. Watts is the meter's power without the nozzle's.
	Rates [binCount]float64 `json:"kelvin_per_second"`
	Watts [binCount]float64 `json:"watts"`
	// StartCelsius is the temperature from which the rise is counted.
	StartCelsius float64 `json:"start_celsius"`
	// Tolerance is the error of gain, as a fraction, that clean heat-ups stay within.
	Tolerance float64 `json:"tolerance"`
}

// heatUp checks the first rise of each heater, which alone shows a sensor that is wrong from power-on.
type heatUp struct {
	Room, Since float64
	Heaters     [heaterCount]heatUpState
}

type heatUpState struct {
	Seen, Done, Checked bool
	SaturatedSeconds    float64
	// Each bin sums the time, the reported rise and the energy.
	Seconds, Kelvin, Joules [binCount]float64
	Gain                    float64
}

func (h *heatUp) observe(c *Checker, f *frameContext) {
	for heater, report := range [heaterCount]*resample.Heater{&f.Bed, &f.Nozzle} {
		state, reported, kind := &h.Heaters[heater], &c.Reported[heater], heatUpKinds[heater]
		if state.Done || !reported.Reported {
			continue
		}
		if !state.Seen {
			state.Seen, state.Done = true, report.Temperature > maxColdCelsius
			if h.Room == 0 || report.Temperature < h.Room {
				h.Room, h.Since = report.Temperature, f.Time
			}
		}
		if state.SaturatedSeconds += dt; reported.Target-report.Temperature < kind.saturatedKelvin {
			state.SaturatedSeconds = 0
		}
		bin := int((report.Temperature - h.Room) / kind.binKelvin)
		if state.SaturatedSeconds > sensorLagSeconds+f.MeterPeriod && bin >= 0 && bin < binCount && (heater == nozzle || f.Meter >= resample.Unchanged) {
			nozzleState := &c.Reported[nozzle]
			watts := f.Watts - min(nozzleWatts, max(0, f.holding[nozzle]+f.heaters[nozzle].Capacity*nozzleState.Rate))
			state.Seconds[bin], state.Kelvin[bin], state.Joules[bin] = state.Seconds[bin]+dt, state.Kelvin[bin]+reported.Rate*dt, state.Joules[bin]+watts*dt
		}
		// The rise ends when the heater first nears a target.
		if state.Done = state.Done || state.SaturatedSeconds == 0 && reported.Target > maxColdCelsius && math.Abs(reported.Target-report.Temperature) < heaterKinds[heater].band; state.Done {
			h.judge(c, f, heater)
		}
	}
}

// getGain returns the fraction by which the true rise exceeds the reported one, if the heater is as
// in the curve, and whether the bins suffice to tell.
func (s *heatUpState) getGain(heater int, curve *Curve) (gain float64, ok bool) {
	const minBinCount = 3
	var expectedKelvin, kelvin, expectedJoules, joules float64
	for bin, rate := range curve.Rates {
		if rate > 0 {
			expectedKelvin, kelvin = expectedKelvin+rate*s.Seconds[bin], kelvin+s.Kelvin[bin]
			expectedJoules, joules = expectedJoules+curve.Watts[bin]*s.Seconds[bin], joules+s.Joules[bin]
		}
	}
	if min(expectedKelvin, 2*kelvin) < minBinCount*heatUpKinds[heater].binKelvin {
		return 0, false
	}
	if gain = expectedKelvin/kelvin - 1; heater == bed && expectedJoules > 0 {
		// The rate and the energy must agree: the mains voltage changes only the one, and another load only the other.
		gain = stats.NearestZero(gain, (1+gain)*joules/expectedJoules-1)
	}
	return gain, true
}

func (h *heatUp) judge(c *Checker, f *frameContext, heater int) {
	state, curve := &h.Heaters[heater], &c.model.Curves[heater]
	state.Gain, state.Checked = state.getGain(heater, curve)
	// A start above the curve's may be a warmer room, or heat left from an earlier print, which adds to the loss.
	warmth := (h.Room - curve.StartCelsius) * f.heaters[heater].Loss / (f.heaters[heater].Power - f.holding[heater]/2)
	if state.Gain = stats.NearestZero(state.Gain, state.Gain-warmth); !state.Checked || math.Abs(state.Gain) <= curve.Tolerance {
		return
	}
	kelvin := state.Gain * (c.Reported[heater].Target - h.Room)
	f.step.Alerts = append(f.step.Alerts, detect.Alert{
		Since: h.Since, Cause: heaterCauses[heater], Size: math.Round(kelvin), Unit: "°C", Claimed: heater == nozzle,
		Message: fmt.Sprintf("The %s reported a heat-up %.0f %% %s than its heater gives: it is about %.0f °C %s than it says, or was rebuilt since training.",
			heaterCauses[heater], 100*math.Abs(state.Gain), format.BySign(kelvin, "slower", "faster"), math.Abs(kelvin), format.BySign(kelvin, "hotter", "cooler")),
	})
}

// newCurve pools the heat-ups of several prints.
func newCurve(heater int, checkers []*Checker) (curve Curve) {
	for bin := range binCount {
		var rates, watts []float64
		for _, checker := range checkers {
			if state := &checker.HeatUp.Heaters[heater]; state.Seconds[bin] > 0 {
				rates, watts = append(rates, state.Kelvin[bin]/state.Seconds[bin]), append(watts, state.Joules[bin]/state.Seconds[bin])
			}
		}
		curve.Rates[bin], curve.Watts[bin] = max(0, stats.Median(rates)), max(0, stats.Median(watts))
	}
	// The prior deviation counts as one heat-up, so few heat-ups give a wide tolerance.
	const toleranceDeviations = 4
	var starts []float64
	sumSquares := heatUpKinds[heater].gainDeviation * heatUpKinds[heater].gainDeviation
	for _, checker := range checkers {
		if gain, ok := checker.HeatUp.Heaters[heater].getGain(heater, &curve); ok {
			// A heat-up far from the others is an outlier, which training names.
			starts, sumSquares = append(starts, checker.HeatUp.Room), sumSquares+min(gain*gain, heatUpKinds[heater].gainDeviation*heatUpKinds[heater].gainDeviation)
		}
	}
	curve.StartCelsius, curve.Tolerance = stats.Median(starts), toleranceDeviations*math.Sqrt(sumSquares/float64(max(len(starts), 1)))
	return curve
}
