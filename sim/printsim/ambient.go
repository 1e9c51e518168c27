package printsim

import "math"

// drift is a zero-mean Ornstein-Uhlenbeck process, stepped once a second.
type drift struct{ value, decay, noiseScale float64 }

func newDrift(deviation, seconds float64, random randomStream) drift {
	decay := math.Exp(-1 / seconds)
	return drift{deviation * random.NormFloat64(), decay, deviation * math.Sqrt(1-decay*decay)}
}

func (d *drift) step(random randomStream) float64 {
	d.value = d.decay*d.value + d.noiseScale*random.NormFloat64()
	return d.value
}

// room holds the ambient conditions during one print.
type room struct {
	// air is in °C. The others are factors near 1: on each heater's loss, and on the mains voltage.
	air, bedLoss, nozzleLoss, mains float64

	random                                        randomStream
	meanAir, meanBedLoss, meanNozzleLoss          float64
	airDrift, bedDrift, nozzleDrift, voltageDrift drift
	// draught is the fraction that moving air adds to the loss. It approaches draughtPeak for draughtLeft
	// more seconds.
	draught, draughtPeak, draughtLeft float64
}

func newRoom(setup Setup, random randomStream) *room {
	// For a drift with a 60 s time constant, successive one-minute means differ by this fraction of its deviation.
	const minuteToMinute = 0.82
	spread := func() float64 { return setup.LossSpread * min(max(random.NormFloat64(), -2.5), 2.5) }
	common := spread()
	r := &room{
		random:  random,
		meanAir: random.uniform(18, 27), meanBedLoss: 1 + common, meanNozzleLoss: 1 + 0.4*common + 0.4*spread(),
		airDrift:     newDrift(0.8, 4*3600, random),
		bedDrift:     newDrift(setup.LossWander/minuteToMinute, 60, random),
		nozzleDrift:  newDrift(setup.LossWander/3, 60, random),
		voltageDrift: newDrift(0.015, 900, random),
	}
	r.step()
	return r
}

// step advances one second.
func (r *room) step() {
	const secondsBetweenDraughts, draughtLag = 3 * 3600, 30
	if r.random.bernoulli(1.0 / secondsBetweenDraughts) {
		r.draughtPeak, r.draughtLeft = r.random.uniform(0.05, 0.2), r.random.uniform(60, 600)
	}
	if r.draughtLeft--; r.draughtLeft <= 0 {
		r.draughtPeak = 0
	}
	r.draught += (r.draughtPeak - r.draught) / draughtLag
	r.air = r.meanAir + r.airDrift.step(r.random)
	r.bedLoss = r.meanBedLoss * max(0.2, 1+r.bedDrift.step(r.random)+r.draught)
	r.nozzleLoss = r.meanNozzleLoss * (1 + r.nozzleDrift.step(r.random) + r.draught/2)
	r.mains = 1 + r.voltageDrift.step(r.random)
}
