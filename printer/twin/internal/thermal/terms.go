// Package thermal checks a printer's power against its job and the host's reports.
//
// Wall power is electronics, motors and two heaters, and is linear in a few terms: each heater's
// losses and heat capacity, the part fan, the melting filament and the controller's error. A Kalman
// filter holds the coefficients, with a random walk for the room, draught and losses. The same
// model is observed in several ways, and a likelihood-ratio test searches each residual for the
// signatures of faults.
package thermal

// term is one quantity that the power is linear in.
type term int

const (
	// baseline is the state with process noise: electronics, motors, and all that drifts.
	baseline term = iota
	speed
	melt
	nozzleFan
	bedFan
	bedRise
	bedRate
	bedSoak
	bedIntegral
	bedError
	bedDuty = bedError + errorLagCount
	// The nozzle's terms repeat the bed's. Each duty has two lags.
	heaterTermCount = bedDuty + 2 - bedRise
	nozzleRise      = bedRise + heaterTermCount
	nozzleRate      = bedRate + heaterTermCount
	nozzleSoak      = bedSoak + heaterTermCount
	nozzleIntegral  = bedIntegral + heaterTermCount
	nozzleError     = bedError + heaterTermCount
	nozzleDuty      = bedDuty + heaterTermCount
	termCount       = nozzleRise + heaterTermCount
)

// priors holds each coefficient's mean and standard deviation over common printers, at the wall.
var priors = [termCount][2]float64{
	baseline: {25, 15}, speed: {0.01, 0.02}, melt: {0.006, 0.002},
	// On real printers the part fan adds 37 to 101 % to the nozzle's loss, and 11 to 33 % to the bed's.
	nozzleFan: {0.05, 0.03}, bedFan: {0.3, 0.3},
	bedRise: {1.7, 1}, bedRate: {700, 500}, bedSoak: {0.5, 0.5}, bedIntegral: {0.5, 1},
	bedError: {0, 200}, bedError + 1: {0, 200}, bedError + 2: {0, 200}, bedError + 3: {0, 200}, bedError + 4: {0, 200}, bedDuty: {300, 200}, bedDuty + 1: {0, 200},
	nozzleRise: {0.08, 0.03}, nozzleRate: {16, 4}, nozzleSoak: {0.02, 0.02}, nozzleIntegral: {0.2, 0.2},
	nozzleError: {0, 8}, nozzleError + 1: {0, 8}, nozzleError + 2: {0, 8}, nozzleError + 3: {0, 8}, nozzleDuty: {50, 20}, nozzleDuty + 1: {0, 20},
}

// nozzleWatts is a common nozzle heater's power at the wall. It also scales the nozzle's duty.
const nozzleWatts, maxNozzleWatts = 55, 80

// The observations of the model.
const (
	// powerByJob uses the meter and the job alone, so that no claim can mask what it finds.
	powerByJob = iota
	// powerByTemperature holds the meter to the control law and the balance of the reported temperatures.
	powerByTemperature
	// nozzleByTemperature does the same for the nozzle's duty, which the bed's noise does not reach.
	nozzleByTemperature
	// powerByDuty holds the reported duties to the meter.
	powerByDuty
	// floorByJob is powerByJob between the pulses of an on/off bed, where the nozzle shows.
	floorByJob
	// The balances find each heater's capacity and loss, which the control law would hide. They are not tested.
	powerBalance
	nozzleBalance
	observationCount
	testedCount = powerBalance
)

// observationTerms starts each observation with its drifting state.
var observationTerms = [observationCount][]term{
	powerByJob: {baseline, speed, melt, nozzleFan, bedFan},
	powerByTemperature: {
		baseline, speed, melt, nozzleFan, bedFan, bedIntegral, bedError, bedError + 1, bedError + 2, bedError + 3, bedError + 4,
		nozzleIntegral, nozzleError, nozzleError + 1, nozzleError + 2, nozzleError + 3,
	},
	nozzleByTemperature: {baseline, nozzleIntegral, nozzleError, nozzleError + 1, nozzleError + 2, nozzleError + 3},
	powerByDuty:         {baseline, speed, bedDuty, bedDuty + 1, nozzleDuty, nozzleDuty + 1},
	floorByJob:          {baseline, speed, melt, nozzleFan},
	powerBalance:        {bedRise, baseline, bedRate, bedSoak, nozzleRise, nozzleRate},
	nozzleBalance:       {nozzleRise, nozzleFan, nozzleRate, nozzleSoak},
}

// setHeaterTerms fills the terms of one heater.
func setHeaterTerms(terms *[termCount]float64, heater int, state *heaterState) {
	own := terms[term(heater)*heaterTermCount:]
	own[bedRise], own[bedRate], own[bedSoak], own[bedIntegral] = state.Celsius-roomCelsius, state.Rate, state.Celsius-state.Mass, state.Integral
	copy(own[bedError:], state.Errors[:])
	if state.Target <= roomCelsius {
		// A heater that is switched off draws nothing, however warm it still is.
		clear(own[bedRise:bedIntegral])
	}
}
