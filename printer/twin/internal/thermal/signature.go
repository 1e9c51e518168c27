package thermal

import (
	"cmp"
	"fmt"
	"math"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/stats"
)

const (
	// minThreshold is in standard deviations. Gaussian noise would pass 5.5 about once in 10,000
	// hours at these scales; real residuals have heavier tails, and their variance is estimated.
	minThreshold = 5
	// A step is one contrast where a pulse is the smaller of two, so it needs a higher threshold.
	stepFactor = 1.35
	// A stopped fan has a known size, and a second sign, so it needs a lower one.
	fanFactor = 0.8
	// Tails are heavier without a job, which explains changes of the fan and the flow, and in the
	// floor, where one reading may stand for a whole pulse of the bed.
	noJobFactor, floorFactor = 1.35, 1.15
	// maxLoadWatts is the largest other load, such as a lamp, that may share the printer's plug.
	maxLoadWatts = 110
	// The scales up to maxJumpScale are tested for jumps and up to maxPulseScale for pulses. Those
	// from minDriftScale on are tested for drifts.
	maxJumpScale, maxPulseScale, minDriftScale = 1, 4, 4
	// An untrained observation is tested once it has shown its noise for this many frames: a cycle of an on/off bed.
	minVarianceCount = 16
	// maxPulsePeriod is the slowest meter that resolves the pulses of an on/off bed, in seconds.
	maxPulsePeriod = 4
	// sharpScale is tested for steps that are too sharp for a draught.
	sharpScale = 2
	// maxNozzleKelvin is the largest pulse that is put down to the nozzle when the bed could have made it.
	maxNozzleKelvin = 35
)

func getWindowSeconds(scale int) float64 { return stats.WindowBlocks * dt * float64(int(1)<<scale) }

func isNozzleOnly(index int) bool { return index == nozzleByTemperature || index == floorByJob }

// getMinKelvin returns the smallest change of a heater's temperature that is reported.
func (c *Checker) getMinKelvin(index, heater int) float64 {
	if heater == bed && c.IsOnOff {
		// Such a bed swings by about this much anyway.
		return 1.2
	}
	if index == floorByJob {
		// The floor is so quiet that the errors in the motors' power would stand out.
		return 5
	}
	return [heaterCount]float64{bed: 0.5, nozzle: 3.5}[heater]
}

// getJoules returns the energy of a change so far.
func getJoules(change stats.Contrast, scale int) float64 {
	return change.Area * getWindowSeconds(scale) / stats.WindowBlocks
}

// getNoise returns the standard deviation of a contrast. A draught can change the load at the long
// scales however quiet the print has been, in proportion to the window.
func (c *Checker) getNoise(index, scale int, load float64) float64 {
	return max(c.Tests[index].Deviations[scale], driftFractions[powerByJob]*load*min(1, getWindowSeconds(scale)/getWindowSeconds(maxPulseScale)))
}

// searchScale tests the newest blocks of one observation at one scale for each signature.
func (c *Checker) searchScale(f *frameContext, index, scale int, load float64) {
	test, seconds := &c.Tests[index], getWindowSeconds(scale)
	blocks, noise, threshold := &test.GLR.Scales[scale], c.getNoise(index, scale, load), c.model.Observations[index].Threshold
	if index == powerByTemperature && c.IsOnOff {
		// An error of a second in when such a bed switched is rare, but worth many deviations.
		threshold *= 2
	}
	if f.demand.Disabled {
		threshold *= noJobFactor
	} else if index == floorByJob {
		threshold *= floorFactor
	}
	pulse, step := blocks.Pulse(), blocks.Step()
	test.Scores[scale], test.Limits[scale] = 0, 0
	// A slow meter samples the pulses of an on/off bed by chance, and a very slow one cannot tell that there are any.
	readingCount := 2.5
	if f.MeterPeriod > maxPulsePeriod && (c.IsOnOff || f.MeterPeriod > getWindowSeconds(sharpScale)) {
		readingCount = minVarianceCount
	}
	if index != nozzleByTemperature && seconds < readingCount*f.MeterPeriod || test.GLR.SampleCount>>scale < 2*stats.WindowBlocks ||
		test.VarianceCount < minVarianceCount && (index != powerByJob || c.model.Observations[index].Noise[0] == 0) && !isNozzleOnly(index) ||
		f.demand.Starting && index != powerByJob && index != floorByJob {
		return
	}
	// exceeds scores the part of a contrast that neither the model's uncertainty nor allowance explains.
	exceeds := func(contrast stats.Contrast, allowance, factor float64) bool {
		score := (math.Abs(contrast.Size) - contrast.Uncertainty - allowance) / (factor * noise)
		test.MaxScore, test.Scores[scale] = max(test.MaxScore, score), max(test.Scores[scale], score/threshold)
		return score >= threshold
	}
	blockSeconds := seconds / stats.WindowBlocks
	age := blockSeconds * (stats.PulseDelayBlocks + stats.WindowBlocks)
	// The residual stands still while a controller is saturated, so its level then is no evidence.
	if scale <= maxPulseScale && f.Time-test.SaturationTime > age && f.Time-c.ChangeTime > age+seconds {
		heater := c.attributePulse(f, index, scale, pulse)
		// A pulse that has not yet died away may still grow beyond what the nozzle can make.
		const minReturn = 0.6
		// A controller overshoots after a lasting step of its load, by up to this fraction.
		const overshootFraction = 0.3
		pulse := pulse
		pulse.Uncertainty += overshootFraction * max(0, math.Abs(pulse.Lasting)-2*noise)
		isComplete := heater == bed || isNozzleOnly(index) || pulse.Size/pulse.Leading > minReturn
		// A heater that makes up for a lasting pulse runs hard, so a weak one is another load.
		isWeak := scale > maxJumpScale && index != nozzleByTemperature && pulse.Size > 0 && pulse.Peak < [heaterCount]float64{bed: nozzleWatts, nozzle: nozzleWatts / 2}[heater]
		// The end code switches loads off one after another.
		isEnding := f.demand.MayEnd && pulse.Size < 0
		if isComplete && !isWeak && !isEnding && math.Abs(getJoules(pulse, scale)) >= c.getMinKelvin(index, heater)*f.heaters[heater].Capacity && exceeds(pulse, 0, 1) {
			c.openEvent(f, index, heater, getJoules(pulse, scale), pulse.Baseline, age)
		}
	}
	if scale <= maxPulseScale && f.Time > test.SaturationTime {
		test.Limits[scale] = (threshold+detectionMargin)*noise + step.Uncertainty
	}
	if index == nozzleByTemperature {
		return
	}
	if scale == maxJumpScale {
		test.Jumps[0].add(-step.Size, f.Time)
		test.Jumps[1].add(step.Size, f.Time)
		const loadMargin = 1.3
		if lasting := stats.NearestZero(pulse.Leading, pulse.Lasting); index == powerByJob && lasting-step.Uncertainty > threshold*noise {
			c.LoadWatts = max(c.LoadWatts, loadMargin*pulse.Lasting)
		}
	}
	if scale > 0 && scale <= sharpScale && (index == powerByJob || index == floorByJob) {
		c.searchEdges(f, index, scale, (math.Abs(step.Size)-step.Uncertainty)/(threshold*noise))
	}
	switch allowance := c.getLoadAllowance(f, step.Size); {
	case f.Time-max(test.SaturationTime, c.ChangeTime) < blockSeconds*stats.StepBlocks:
	case scale <= maxJumpScale && index == powerByJob && (f.demand.Known || f.Time > test.SaturationTime+getWindowSeconds(maxPulseScale)) && (!f.demand.MayEnd || step.Size > 0) && exceeds(step, allowance, stepFactor):
		c.openEvent(f, index, bed, getJoules(step, scale), step.Baseline, seconds)
	case scale == minDriftScale-1 && index != powerByDuty && f.demand.Known && !f.demand.MayEnd && c.matchesFan(index, step.Size):
		if exceeds(step, 0, fanFactor) {
			c.raiseDrift(f, index, step, seconds)
		}
	case f.Time-c.LoadChangeTime < blockSeconds*stats.StepBlocks && index != powerByDuty:
		// An auxiliary fan may double the load, so only a short step can be judged near a change.
	case scale > 0 && scale <= sharpScale && f.demand.Known && f.Time-max(test.SaturationTime, c.ChangeTime, c.LoadChangeTime) > age+2*seconds:
		// A bed's mass smooths any change of its loss, so a sharp step that lasts, and that the bed's controller made, is one of its sensor.
		const minLasting = 0.7
		sharp := stats.Contrast{Size: stats.NearestZero(pulse.Leading, pulse.Lasting/minLasting), Uncertainty: max(step.Uncertainty, pulse.Uncertainty) + max(0, blocks.Scatter()-2*noise)}
		if math.Abs(sharp.Size) > f.holding[nozzle]/2 && !c.hasNozzleMoved() && c.isControlled(index, pulse.Lasting, c.Tests[powerByTemperature].GLR.Scales[scale].Pulse()) && exceeds(sharp, 0, stepFactor) {
			c.openEvent(f, index, bed, getJoules(pulse, scale), pulse.Baseline, age)
		}
	case scale < minDriftScale || !f.demand.Known || index == floorByJob:
	case math.Abs(step.Size) < allowance+threshold*noise && test.wasAbrupt(step.Size) && !c.isControlled(index, step.Size, c.Tests[powerByTemperature].GLR.Scales[scale].Step()):
		if math.Abs(step.Size)-step.Uncertainty > threshold*noise && index == powerByJob {
			c.LoadChangeTime = f.Time
			f.step.Notices = append(f.step.Notices, detect.Notice{Time: f.Time, Kind: "load", Message: fmt.Sprintf(
				"The power stepped by %+.0f W, as if another load on the same plug was switched. That was allowed for.", step.Size)})
		}
	case exceeds(step, 0, stepFactor):
		c.raiseDrift(f, index, step, seconds)
	}
}

// getLoadAllowance returns the largest jump of this sign that another load could make. One can be
// switched off only if the baseline includes it, and a jump that saturates the bed is the bed's.
func (c *Checker) getLoadAllowance(f *frameContext, size float64) float64 {
	if size > 0 {
		return min(maxLoadWatts, max(nozzleWatts+priors[baseline][0], 0.8*(f.heaters[bed].Power-f.holding[bed])))
	}
	return min(maxLoadWatts, max(c.LoadWatts, c.MeanWatts-f.holding[bed]-f.holding[nozzle]-c.FanWatts[bed]-c.FanWatts[nozzle], 1.5*f.holding[nozzle]))
}

// isControlled reports whether the reported temperatures show that a controller made a step of the job's observation.
func (c *Checker) isControlled(index int, size float64, reported stats.Contrast) bool {
	const maxUnexplained = 0.6
	unexplained := c.Tests[powerByTemperature].GLR.Scales[1].Level() - reported.Baseline
	return index == powerByJob && c.Tests[powerByTemperature].Active && !c.IsOnOff && unexplained/size < maxUnexplained
}

// edge is a sharp fall of the power.
type edge struct{ Watts, Time, Baseline float64 }

// searchEdges finds a nozzle that is off for so long that only the two edges of its pulse stand out
// from the draught. significance is that of the newest step, 1 at the threshold.
func (c *Checker) searchEdges(f *frameContext, index, scale int, significance float64) {
	// The second edge is softer, because the controller eases back in.
	const maxSeconds, minReturn = 240, 0.6
	test, seconds := &c.Tests[index], getWindowSeconds(scale)
	step, fall := test.GLR.Scales[scale].Step(), &test.Fall
	isDisturbed := !f.demand.Known || max(test.SaturationTime, c.ChangeTime, c.LoadChangeTime, c.ResumeTime) > min(f.Time, cmp.Or(fall.Time, f.Time))-3*seconds
	switch {
	case isDisturbed && fall.Time != 0 || f.Time > fall.Time+maxSeconds && fall.Time != 0:
		*fall = edge{}
	case isDisturbed:
	case step.Size < 0 && significance >= 1 && -step.Size < 2*f.holding[nozzle] && (fall.Time == 0 || f.Time < fall.Time+2*seconds):
		*fall = edge{max(fall.Watts, -step.Size), cmp.Or(fall.Time, f.Time-seconds), cmp.Or(fall.Baseline, step.Baseline)}
	case fall.Time != 0 && step.Size > minReturn*fall.Watts && significance > minReturn && !c.hasNozzleMoved():
		c.openEvent(f, index, nozzle, -fall.Watts*(f.Time-seconds-fall.Time), fall.Baseline, f.Time-fall.Time)
		*fall = edge{}
	}
}

// hasNozzleMoved reports whether the nozzle's reported temperature has lately strayed, as a fan makes it.
func (c *Checker) hasNozzleMoved() bool {
	const deviationCount = 3
	state := &c.Reported[nozzle]
	return math.Abs(state.MeanError) > deviationCount*math.Sqrt(state.MeanErrorVariance)
}

// matchesFan reports whether a step is as large as the fan's effect on an observation, and shows
// its second sign: a nozzle that warmed, or without reports a fall too gradual for another load.
func (c *Checker) matchesFan(index int, size float64) bool {
	const minFraction, maxFraction = 0.4, 1.8
	watts, hasSign := c.FanWatts[nozzle], index == floorByJob || !c.Tests[index].wasAbrupt(size) && -size > (1-minFraction/2)*(c.FanWatts[bed]+c.FanWatts[nozzle])
	if state := &c.Reported[nozzle]; state.Reported {
		hasSign = state.MeanError < 0 && c.hasNozzleMoved()
	}
	if index != floorByJob {
		watts += c.FanWatts[bed]
	}
	return -size > minFraction*watts && -size < maxFraction*watts && hasSign
}

// jump is the largest recent step of one sign at a short scale.
type jump struct{ Size, Time float64 }

func (j *jump) add(size, time float64) {
	if size > j.Size || time > j.Time+2*getWindowSeconds(stats.ScaleCount-1) {
		*j = jump{size, time}
	}
}

// wasAbrupt reports whether most of a step at a long scale came within a few seconds. No heater's
// loss changes that fast.
func (r *residualTest) wasAbrupt(size float64) bool {
	const abruptFraction = 0.7
	if size > 0 {
		return r.Jumps[1].Size > abruptFraction*size
	}
	return r.Jumps[0].Size > -abruptFraction*size
}

// attributePulse returns the heater that made a pulse: the nozzle, if its power and heat capacity suffice.
func (c *Checker) attributePulse(f *frameContext, index, scale int, pulse stats.Contrast) int {
	maxWatts := nozzleWatts - f.holding[nozzle]/2
	if pulse.Size < 0 {
		maxWatts = 2 * f.holding[nozzle]
	}
	if isNozzleOnly(index) || f.holding[bed] == 0 ||
		math.Abs(pulse.Peak) < maxWatts+c.Tests[index].Deviations[scale] && math.Abs(getJoules(pulse, scale)) < maxNozzleKelvin*priors[nozzleRate][0] {
		return nozzle
	}
	return bed
}
