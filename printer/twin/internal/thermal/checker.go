package thermal

import (
	"cmp"
	"math"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/stats"
	"github.com/tellwatt/tellwatt/printer/twin/internal/resample"
)

// Demand is what the job asks of the printer in one frame.
type Demand struct {
	// Targets holds the bed's and the nozzle's, and TargetRanges how far each may differ because
	// the position in the job is uncertain.
	Targets, TargetRanges [heaterCount]float64
	// Fan is from 0 to 1, give or take FanRange. Flow, of filament, and Speed are in mm/s.
	Fan, FanRange, Flow, Speed float64
	// MaySwitchLoad says that the job runs a command, such as a macro, that may switch a fan or a light.
	MaySwitchLoad bool
	// Known says that the job determines the demand. Otherwise Targets are the host's claims.
	Known bool
	// ByHost says that the position in the job is reported. One from the meter alone may be minutes off.
	ByHost bool
	// Starting says that printing has not begun. Start code probes and soaks, so its reports raise no alert.
	Starting bool
	// MayEnd says that the job may switch its heaters off about now.
	MayEnd bool
	// MeterDelay is how many seconds after the host the meter shows a change. It is negative if the meter leads.
	MeterDelay float64
	// Disabled says that nothing tells what the heaters should do, so the job's observation is not tested.
	Disabled bool
}

// Checker checks one print. Its exported fields are its state.
type Checker struct {
	model *Model

	Tests [observationCount]residualTest
	// Simulated follows the job, and Reported the host's reports.
	Simulated, Reported [heaterCount]heaterState
	// Previous is the frame before this one.
	Previous resample.Frame
	// IsOnOff says that the bed is switched for seconds at a time.
	IsOnOff bool
	// EarlierWatts is the power in the frame before Previous, and FloorWatts the last two new readings with the bed off.
	EarlierWatts float64
	FloorWatts   [2]float64
	// Fan holds the fan's speed as the nozzle's controller, the bed's controller and the slow masses feel it.
	Fan [3]float64
	// FanWatts is the load that the fan adds to each heater.
	FanWatts [heaterCount]float64
	// Melt is the filament's heat load, as the nozzle's controller feels it.
	Melt float64
	// PeakWatts is the highest power over several frames, and MeanWatts the recent power.
	PeakWatts, MeanWatts, LastWatts float64
	Event                           changeEvent
	HeatUp                          heatUp
	Shutdown                        shutdownTest
	Idle                            idleTest
	Transition                      transitionTest
	// LoadChangeTime is when the job last switched a fan or ran a command that may switch another load.
	LoadChangeTime float64
	Rest           restTest
	// LoadWatts is the largest other load that may be on: one seen to switch on, or all that the idle printer drew.
	LoadWatts float64
	// ResumeTime is when the motors last started or stopped, which WasMoving follows.
	ResumeTime float64
	WasMoving  bool
	// ChangeTime is when the last change that was reported ended. No test looks further back.
	ChangeTime float64
	// Score is the evidence of a fault, 1 at the threshold.
	Score float64
	// Detectable holds the smallest change of each heater's temperature that would be caught now, in K.
	Detectable [heaterCount]float64
}

// Attach gives a new or restored checker its model.
func (c *Checker) Attach(model *Model) {
	c.model = model
	for index := range c.Tests {
		if observation := &model.Observations[index]; c.Tests[index].Filter.Mean == nil {
			c.Tests[index].Filter = stats.NewKalmanFilter(observation.Coefficients, observation.Errors)
		}
	}
}

// GetHeater returns the present estimate of the bed (0) or the nozzle (1).
func (c *Checker) GetHeater(heater int) Heater {
	// Coefficients may stray while they are collinear, so each is held to this factor of its prior.
	const plausibleFactor = 5
	index := powerBalance
	if heater == nozzle && c.Tests[nozzleByTemperature].GLR.SampleCount > 0 {
		index = nozzleBalance
	}
	get := func(bedTerm term) float64 {
		own := bedTerm + term(heater)*heaterTermCount
		mean, _ := c.Tests[index].getCoefficient(index, own)
		return min(max(mean, priors[own][0]/plausibleFactor), priors[own][0]*plausibleFactor)
	}
	estimate := Heater{Capacity: get(bedRate), Loss: get(bedRise), Power: maxNozzleWatts}
	if heater == nozzle && index == powerBalance {
		// The bed hides the nozzle from the meter, so its prior is the better estimate.
		estimate.Capacity, estimate.Loss = priors[nozzleRate][0], priors[nozzleRise][0]
	}
	if heater == bed {
		estimate.Power = max(c.model.BedWatts, c.PeakWatts-nozzleWatts, priors[bedDuty][0]/2)
	}
	return estimate
}

// ExpectedWatts returns the power that the job alone predicted for the last frame.
func (c *Checker) ExpectedWatts() float64 { return c.Tests[powerByJob].Expected }

// frameContext is what the tests share within one frame.
type frameContext struct {
	*resample.Frame
	demand  *Demand
	heaters [heaterCount]Heater
	// holding is each heater's holding power.
	holding [heaterCount]float64
	// fanUncertainty is how far the fan's effect on each heater may be off.
	fanUncertainty [heaterCount]float64
	step           *detect.Step
}

// Observe takes one frame, and appends what it finds.
func (c *Checker) Observe(frame *resample.Frame, demand *Demand, step *detect.Step) {
	f := frameContext{Frame: frame, demand: demand, heaters: [heaterCount]Heater{c.GetHeater(bed), c.GetHeater(nozzle)}, step: step}
	reports := [heaterCount]*resample.Heater{&frame.Bed, &frame.Nozzle}
	var simulated, reported [termCount]float64
	var simulatedUncertainty, reportedUncertainty [heaterCount]float64
	for heater, report := range reports {
		kind, target, temperature := &heaterKinds[heater], demand.Targets[heater], math.NaN()
		if !demand.Known && math.Abs(report.Temperature-target) > kind.band {
			temperature = report.Temperature
		}
		c.Simulated[heater].update(kind, f.heaters[heater], target, temperature)
		if !math.IsNaN(report.Target) {
			target = report.Target
		}
		c.Reported[heater].update(kind, f.heaters[heater], target, report.Temperature)
		setHeaterTerms(&simulated, heater, &c.Simulated[heater])
		setHeaterTerms(&reported, heater, &c.Reported[heater])
		pending := min(demand.TargetRanges[heater]*f.heaters[heater].Capacity/dt, f.heaters[heater].Power)
		simulatedUncertainty[heater], reportedUncertainty[heater] = c.Simulated[heater].getUncertainty()+pending, c.Reported[heater].getUncertainty()+pending
		f.holding[heater] = f.heaters[heater].getHoldingPower(c.Simulated[heater].Target)
	}
	if f.holding[bed] > 0 && c.Shutdown.Level > 0 {
		// A restless bed shows its power directly, since it is sometimes off.
		f.holding[bed] = max(f.holding[bed], c.Shutdown.Level-c.Shutdown.Floor)
	}
	reported[bedDuty], reported[bedDuty+1], reported[nozzleDuty], reported[nozzleDuty+1] = frame.Bed.Duty, c.Previous.Bed.Duty, frame.Nozzle.Duty, c.Previous.Nozzle.Duty
	f.fanUncertainty = c.updateWork(&f, &simulated, &reported)
	c.trackPower(frame)
	if isMoving := demand.Known && demand.Speed > 0; isMoving != c.WasMoving {
		c.WasMoving, c.ResumeTime = isMoving, frame.Time
	}

	load := f.holding[bed] + f.holding[nozzle] + priors[baseline][0]
	hasTemperatures := c.Reported[bed].Reported && c.Reported[nozzle].Reported
	simulatedSum, reportedSum := simulatedUncertainty[bed]+simulatedUncertainty[nozzle], reportedUncertainty[bed]+reportedUncertainty[nozzle]
	c.test(&f, powerByJob, !demand.Disabled, &simulated, frame.Watts, simulatedSum, load)
	// A sensor lags its heater, so the temperatures explain the previous frame better than this one.
	delayed, previous := f, c.Previous
	delayed.Frame, c.Previous = &previous, *frame
	c.test(&delayed, powerByTemperature, hasTemperatures, &reported, previous.Watts, reportedSum, load)
	c.test(&delayed, nozzleByTemperature, c.Reported[nozzle].Reported && !math.IsNaN(frame.Nozzle.Duty+previous.Nozzle.Duty), &reported, nozzleWatts*previous.Nozzle.Duty, reportedUncertainty[nozzle], f.holding[nozzle]+1)
	c.test(&f, powerByDuty, !c.IsOnOff && !math.IsNaN(frame.Bed.Duty+frame.Nozzle.Duty+previous.Bed.Duty+previous.Nozzle.Duty), &reported, frame.Watts, reportedSum, load)
	c.testFloor(&delayed, frame.Watts, &simulated, simulatedUncertainty[nozzle])
	// A balance is uncertain by about this fraction of a transient, because the sensor lags the heater.
	const lagFraction = 0.3
	if hasTemperatures && frame.Meter >= resample.Unchanged {
		c.Tests[powerBalance].Variance = max(c.Tests[powerByJob].Variance, c.Tests[powerByTemperature].Variance, load*load/9)
		c.Tests[powerBalance].update(powerBalance, &reported, frame.Watts, lagFraction*reportedSum, load, true)
	}
	if c.Tests[nozzleByTemperature].Active {
		c.Tests[nozzleBalance].update(nozzleBalance, &reported, nozzleWatts*frame.Nozzle.Duty, lagFraction*reportedUncertainty[nozzle], 0, true)
	}
	c.Idle.observe(c, &f)
	c.Transition.observe(c, &f)
	c.checkSwitching(&f)
	c.followEvent(&f)
	c.Rest.observe(&f)
	c.HeatUp.observe(c, &f)
	c.Shutdown.observe(c, &f)
	c.updateSensitivity(&f)
}

// updateWork fills the terms of the fan and the motion. It returns by how much the fan's effect on
// each heater is uncertain, which depends on the part and decays after each change.
func (c *Checker) updateWork(f *frameContext, termSets ...*[termCount]float64) (uncertainty [heaterCount]float64) {
	const meltSeconds, partFraction, minFanChange = 8, 0.3, 0.15
	for index, seconds := range [...]float64{6, 20, 50} {
		c.Fan[index] += (f.demand.Fan - c.Fan[index]) * dt / seconds
	}
	c.Melt += (f.demand.Flow*(c.Simulated[nozzle].Celsius-roomCelsius) - c.Melt) * dt / meltSeconds
	for _, terms := range termSets {
		terms[baseline], terms[speed], terms[melt] = 1, f.demand.Speed, c.Melt
		terms[nozzleFan], terms[bedFan] = c.Fan[0]*terms[nozzleRise], c.Fan[1]*terms[bedRise]
	}
	if f.demand.MaySwitchLoad || f.demand.MayEnd || math.Abs(c.Fan[0]-c.Fan[2]) > minFanChange {
		c.LoadChangeTime = f.Time
	}
	for heater, term := range [heaterCount]term{bed: bedFan, nozzle: nozzleFan} {
		coefficient, deviation := c.Tests[powerByJob].getCoefficient(powerByJob, term)
		rise := max(0, c.Simulated[heater].Target-roomCelsius)
		c.FanWatts[heater] = coefficient * termSets[0][term]
		uncertainty[heater] = (partFraction*math.Abs(coefficient) + deviation) * rise * max(f.demand.FanRange, math.Abs(c.Fan[0]-c.Fan[2]))
	}
	return uncertainty
}

func (c *Checker) trackPower(frame *resample.Frame) {
	const meanSeconds = 60
	if frame.Meter >= resample.Unchanged {
		if c.MeanWatts == 0 && frame.Watts < maxLoadWatts {
			c.LoadWatts = frame.Watts
		}
		c.MeanWatts = cmp.Or(c.MeanWatts, frame.Watts)
		c.MeanWatts += (frame.Watts - c.MeanWatts) * dt / meanSeconds
		c.PeakWatts, c.LastWatts = max(c.PeakWatts, min(frame.Watts, c.LastWatts)), frame.Watts
	}
}

// testFloor tests the delayed frame if the bed is switched on and off, and was off in it and its neighbours.
func (c *Checker) testFloor(f *frameContext, nextWatts float64, terms *[termCount]float64, uncertainty float64) {
	// An on/off bed makes the power swing by more than this fraction of its own.
	const minSwing = 0.15
	c.IsOnOff = (c.Tests[powerByJob].Deviations[0] > minSwing*f.heaters[bed].Power || c.IsOnOff && f.MeterPeriod > maxPulsePeriod) && c.Shutdown.Level > 0
	highest := max(c.EarlierWatts, f.Watts, nextWatts)
	if c.EarlierWatts = f.Watts; highest > min(c.Shutdown.Floor+nozzleWatts+priors[baseline][1], c.PeakWatts/2) && f.Meter == resample.Changed {
		f.Meter = resample.Unchanged
		f.Watts = c.Tests[floorByJob].Measured
	} else if f.Meter == resample.Changed {
		// A meter that misses most of a pulse leaves one high reading, which the median of three removes.
		low, high := min(c.FloorWatts[0], c.FloorWatts[1]), max(c.FloorWatts[0], c.FloorWatts[1])
		c.FloorWatts, f.Watts = [2]float64{f.Watts, c.FloorWatts[0]}, min(max(f.Watts, low), cmp.Or(high, f.Watts))
	}
	if test := &c.Tests[floorByJob]; f.Meter != resample.Changed {
		// A high reading that is held may be the edge of a pulse.
		uncertainty += max(0, test.Residual-test.MeanResidual)
	}
	c.test(f, floorByJob, c.IsOnOff && !f.demand.Disabled && f.MeterPeriod <= maxPulsePeriod, terms, f.Watts, uncertainty, f.holding[nozzle]+priors[baseline][0])
}

// test updates one observation and searches its residual.
func (c *Checker) test(f *frameContext, index int, available bool, terms *[termCount]float64, measured, uncertainty, load float64) {
	test := &c.Tests[index]
	metered, isNew := f.Meter >= resample.Unchanged, f.Meter == resample.Changed
	if index == nozzleByTemperature {
		metered, isNew = true, true
	}
	if !available {
		// The terms will not continue from where they stopped.
		test.Row = nil
	}
	states := &c.Reported
	if index == powerByJob || index == floorByJob {
		states = &c.Simulated
	}
	// A saturated controller follows no law, so the residual stands still. The nozzle is too weak to hide the bed.
	state := &states[bed]
	if index == nozzleByTemperature {
		state = &states[nozzle]
	}
	if state.Transient > 0 {
		test.Row, test.SaturationTime = nil, f.Time
	}
	if state.Moving && state.ChangeSeconds > 2*lagSeconds {
		test.forgetNoise()
	}
	if test.Active = available && metered; test.Active {
		test.update(index, terms, measured, uncertainty, load, isNew)
	} else if test.GLR.SampleCount == 0 {
		return
	} else if !available {
		test.Residual = test.MeanResidual
	}
	// The model's own response to the terms is uncertain by a fraction of its recent change.
	const gainError, resumeSeconds = 0.3, 16
	residual := test.Residual
	uncertainty += gainError * test.getUnusualResponse()
	if index == powerByJob {
		uncertainty += f.fanUncertainty[bed] + f.fanUncertainty[nozzle]
	} else if index == floorByJob {
		uncertainty += f.fanUncertainty[nozzle]
	} else if index == nozzleByTemperature {
		// The controller's law explains about half of a fan's effect at once.
		uncertainty += f.fanUncertainty[nozzle] / 2
	} else if index == powerByDuty && available {
		// A duty is sampled, so when it changed is unknown by up to half a frame.
		uncertainty += math.Abs(terms[bedDuty]-terms[bedDuty+1]) * f.heaters[bed].Power / 2
	}
	if (f.Time < c.ResumeTime+resumeSeconds || index == floorByJob && !f.demand.Known) && index != nozzleByTemperature {
		uncertainty += priors[baseline][1]
	}
	if f.IsStale && index != nozzleByTemperature {
		uncertainty += math.Abs(residual - test.MeanResidual)
	}
	if !test.Active {
		residual, uncertainty = test.MeanResidual, max(uncertainty, 3*test.Deviations[0])
	}
	scaleCount := test.GLR.Add(residual, uncertainty)
	if test.Active && f.Time > test.SaturationTime+getWindowSeconds(2) {
		test.learnVariance()
	}
	for scale := range scaleCount {
		test.updateDeviation(scale, &c.model.Observations[index].Noise)
		c.searchScale(f, index, scale, load)
		if test.GLR.SampleCount>>scale > stats.PulseDelayBlocks+2*stats.WindowBlocks && !(c.Event.Open && f.Time < c.Event.Since+getWindowSeconds(maxPulseScale)) {
			test.GLR.Scales[scale].Learn(test.Deviations[scale])
		}
	}
}
