package thermal

import (
	"math"

	"github.com/tellwatt/tellwatt/printer/twin/internal/resample"
)

// transitionTest checks the bed across a change of its target that the job makes, as most do after
// the first layer. The bed is saturated then, so the residuals stand still, and a change that is
// timed to it would pass. It balances the energy, and waits for a cooling bed to come back on.
type transitionTest struct {
	Open bool
	// Since is when the test opened, and SettledSeconds how long the bed should have been at its target.
	Since, SettledSeconds float64
	// Baseline is the recent mean of the power that neither the heaters' losses nor the work explains,
	// over BaselineSeconds. It is frozen while the test is open.
	Baseline, BaselineSeconds float64
	// StartCelsius holds the simulated temperatures at Since.
	StartCelsius [heaterCount]float64
	// Joules sums the power over Baseline, and ErrorJoules the most that the model's errors explain of it.
	Joules, ErrorJoules float64
	// Level is the recent power without the nozzle's and the motors', and OffLevel its minimum so far.
	Level, OffLevel float64
	// Deficit is how far the recent power is under Baseline, and HasSaturated says that it has been far above.
	Deficit      float64
	HasSaturated bool
	// IsBackOn says that Level has risen again. Until then, OverdueSeconds counts from when it had to.
	IsBackOn       bool
	OverdueSeconds float64
	// Detectable is the smallest change of the bed that the test would catch now, in K, or 0.
	Detectable float64
	// Score is the evidence of a fault, 1 at the threshold.
	Score float64
}

const (
	// transitionSeconds is how long the balance continues after the bed should have arrived.
	transitionSeconds = 150
	// maxOverdueSeconds is how long a controller may leave a bed off that has cooled to its target.
	maxOverdueSeconds = 90
	// maxCoolingFactor is how much longer than simulated a bed may cool, as one under glass does.
	maxCoolingFactor = 3
	// Levels are means over levelSeconds. A bed that switches changes them by at least minStepFraction of what it can.
	levelSeconds, minStepFraction = 12, 0.4
)

func (t *transitionTest) observe(c *Checker, f *frameContext) {
	test, state := &c.Tests[powerByJob], &c.Simulated[bed]
	t.Detectable, t.Score = 0, 0
	if !f.demand.ByHost && f.demand.Known || f.demand.MayEnd || c.Event.Open || t.Open && (f.demand.Disabled || !f.demand.Known) {
		*t = transitionTest{}
	}
	if f.Meter < resample.Unchanged || !test.Active {
		return
	}
	// What is left is the electronics, and the heaters' changes of temperature.
	watts := f.Watts - (test.Expected - test.Filter.Mean[0])
	for heater := range c.Simulated {
		watts -= f.heaters[heater].getHoldingPower(c.Simulated[heater].Celsius)
	}
	isChanging := state.Transient > 0 || f.demand.TargetRanges[bed] > 0
	if !t.Open && isChanging && f.demand.Known && t.BaselineSeconds > 0 {
		t.Open, t.Since, t.Level, t.OffLevel = true, f.Time, f.Watts, math.Inf(1)
	}
	if !t.Open {
		t.updateBaseline(c, watts, isChanging)
		return
	}
	if t.SettledSeconds += dt; isChanging {
		t.SettledSeconds = 0
	}
	t.updateLevels(c, f, watts)
	// A smaller change may leave the heater on throughout, and in a warm enclosure a lower target needs none.
	const minHeatedCelsius = 45
	isCooling := state.Target < t.StartCelsius[bed]-heaterKinds[bed].band && state.Target >= minHeatedCelsius
	if t.SettledSeconds <= transitionSeconds {
		t.balanceEnergy(c, f, watts, isCooling)
	}
	if isCooling && !t.IsBackOn {
		t.awaitHeater(c, f)
	} else if t.SettledSeconds > transitionSeconds {
		*t = transitionTest{}
	}
}

func (t *transitionTest) updateBaseline(c *Checker, watts float64, isChanging bool) {
	const memorySeconds = 40
	if t.StartCelsius = [heaterCount]float64{c.Simulated[bed].Celsius, c.Simulated[nozzle].Celsius}; isChanging {
		t.BaselineSeconds = 0
	} else if c.Simulated[nozzle].Transient == 0 {
		t.BaselineSeconds += dt
		t.Baseline += (watts - t.Baseline) * dt / min(t.BaselineSeconds, memorySeconds)
	}
}

func (t *transitionTest) updateLevels(c *Checker, f *frameContext, watts float64) {
	test := &c.Tests[powerByJob]
	t.Deficit += (t.Baseline - watts - t.Deficit) * dt / levelSeconds
	if c.Simulated[nozzle].getUncertainty() < minStepFraction*f.holding[bed] {
		t.Level += (f.Watts - (test.Expected - test.Filter.Mean[0] - c.FanWatts[bed]) - f.holding[nozzle] - t.Level) * dt / levelSeconds
		t.OffLevel = min(t.OffLevel, t.Level)
	}
}

func (t *transitionTest) seemsOff(f *frameContext) bool {
	return t.Deficit > minStepFraction*f.holding[bed] && t.Level < priors[baseline][0]+priors[baseline][1]+minStepFraction*f.holding[bed]
}

func (t *transitionTest) balanceEnergy(c *Checker, f *frameContext, watts float64, isCooling bool) {
	// minKelvin covers a controller's overshoot, and the swing of an on/off bed.
	const loadErrorFraction, capacityErrorFraction, minKelvin, noiseScale, noiseDeviations = 0.16, 0.6, 3, 3, 2
	test, state, heater := &c.Tests[powerByJob], &c.Simulated[bed], f.heaters[bed]
	change := state.Target - t.StartCelsius[bed]
	errorWatts := loadErrorFraction*(f.holding[bed]+f.holding[nozzle]+priors[baseline][0]) + noiseDeviations*test.Deviations[noiseScale] +
		(c.FanWatts[bed]+c.FanWatts[nozzle]+heater.Loss*math.Abs(change))/2
	t.Joules, t.ErrorJoules = t.Joules+(watts-t.Baseline)*dt, t.ErrorJoules+errorWatts*dt
	excess := t.Joules - heater.Capacity*(state.Celsius-t.StartCelsius[bed]) - f.heaters[nozzle].Capacity*(c.Simulated[nozzle].Celsius-t.StartCelsius[nozzle])

	// The estimate of the capacity leaves out the masses that the bed warms slowly, so it errs low.
	capacityError := capacityErrorFraction * heater.Capacity
	if excess*change > 0 {
		capacityError = max(heater.Capacity, priors[bedRate][0])
	}
	if !c.Reported[bed].Reported {
		capacityError += priors[bedRate][1]
	}
	nozzleKelvin := math.Abs(c.Simulated[nozzle].Target-t.StartCelsius[nozzle]) + f.demand.TargetRanges[nozzle]
	margin := minKelvin*heater.Capacity + capacityError*math.Abs(change) + f.heaters[nozzle].Capacity*nozzleKelvin + heater.Power*f.MeterPeriod/2
	// Until it has arrived, the bed may be anywhere between the two targets.
	limit := margin + t.ErrorJoules + heater.Capacity*(math.Abs(state.Target-state.Celsius)+f.demand.TargetRanges[bed])
	// A lamp or an auxiliary fan adds as much energy in time, but does not saturate the heater. A bed that
	// has only just heated up leaves the baseline high, but does not seem off.
	t.HasSaturated = t.HasSaturated || -t.Deficit > min(minStepFraction*(heater.Power-f.holding[bed]), maxLoadWatts)
	if excess > 0 && t.HasSaturated || excess < 0 && !isCooling && t.seemsOff(f) {
		t.Score = math.Abs(excess) / limit
	}
	if t.Score > 1 {
		c.openEvent(f, powerByJob, bed, excess, test.Residual-math.Copysign(f.holding[bed], excess), f.Time-t.Since)
	}
	// A bed that stays on, or off, must outrun the errors before the balance ends.
	maxWatts := heater.Power - f.holding[bed]
	if !isCooling {
		maxWatts = min(maxWatts, f.holding[bed])
	}
	if (maxWatts-errorWatts)*transitionSeconds > margin {
		t.Detectable = (margin + t.ErrorJoules + errorWatts*transitionSeconds/2) / heater.Capacity
	}
}

// awaitHeater raises an alert if a bed that the job lets cool does not come back on. The level that
// it returns to is uncertain, but the meter has just shown the level with the bed off.
func (t *transitionTest) awaitHeater(c *Checker, f *frameContext) {
	// A soft controller never switches off, and so shows no rise.
	t.IsBackOn = t.SettledSeconds > 0 && (t.Level-t.OffLevel > minStepFraction*f.holding[bed] || t.OverdueSeconds > 2*levelSeconds && !t.seemsOff(f))
	// The host's report can bring the deadline forward, and never put it off.
	simulatedSeconds := f.Time - t.Since - t.SettledSeconds
	if reported := &c.Reported[bed]; t.SettledSeconds > 0 && (reported.Reported && !reported.Moving || t.SettledSeconds > (maxCoolingFactor-1)*simulatedSeconds) {
		t.OverdueSeconds += dt
	}
	if t.Score = max(t.Score, t.OverdueSeconds/maxOverdueSeconds); t.OverdueSeconds > maxOverdueSeconds && !t.IsBackOn {
		c.openEvent(f, powerByJob, bed, -f.holding[bed]*t.OverdueSeconds, c.Tests[powerByJob].Residual+f.holding[bed], t.OverdueSeconds)
	}
	if t.Detectable > 0 {
		t.Detectable = max(t.Detectable, f.holding[bed]*(maxOverdueSeconds+(maxCoolingFactor-1)*simulatedSeconds)/f.heaters[bed].Capacity)
	}
}
