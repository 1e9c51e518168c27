package printsim

import "math"

// hardware models the printer's electrical loads.
type hardware struct {
	bed, nozzle heater
	mainsBed    bool
	motorsOn    bool
	// fanDuty is the commanded duty, and airflow the actual fraction of full flow.
	fanDuty, airflow float64
	fanStopped       bool
	// height is the nozzle's distance above the bed, in mm.
	height float64
	// meltHeat is the filament's heat capacity, in J/(mm³·K). flow (mm³/s) lags the extruder by meltLag.
	meltHeat, flow float64
	// airTemperatureRise is how far the bed has warmed the air and frame around it, in °C.
	airTemperatureRise float64

	boardWatts, holdingWatts, fanWatts float64
	bedFanLoss, nozzleFanLoss          float64
	supply                             supply
}

// motorActivity is the motion during one tick.
type motorActivity struct {
	// travel is in mm, and melted in mm³.
	travel, melted float64
}

func newHardware(setup Setup, air float64, random randomStream) hardware {
	build := newRandomStream(setup.Build, "hardware")
	h := hardware{
		bed: newBed(setup, build), nozzle: newHotEnd(setup, build), mainsBed: setup.MainsBed,
		boardWatts: build.perturb(5, 0.3), holdingWatts: build.perturb(13, 0.3), fanWatts: build.perturb(2.4, 0.4),
		bedFanLoss: setup.BedFanLoss, nozzleFanLoss: setup.NozzleFanLoss,
		supply: supply{build.perturb(3, 0.3), build.perturb(0.08, 0.2), build.perturb(0.0002, 0.3)},
	}
	const warmStartProbability = 0.3
	var residualHeat float64
	if random.bernoulli(warmStartProbability) {
		residualHeat = random.uniform(3, 20)
	}
	h.bed.startAt(air+residualHeat, air)
	h.nozzle.startAt(air+residualHeat*random.uniform(0.3, 2), air)
	h.airTemperatureRise = residualHeat * airRiseFraction
	return h
}

const (
	airRiseFraction, airRiseLag = 0.06, 1200
	fanLag, meltLag             = 0.8, 2
)

// step advances one tick, and returns the watts drawn from the wall.
func (h *hardware) step(done motorActivity, ambient *room, random randomStream) float64 {
	duty := h.fanDuty
	if h.fanStopped {
		duty = 0
	}
	h.airflow = applyLag(h.airflow, duty, fanLag)
	h.flow = applyLag(h.flow, done.melted/tick, meltLag)
	h.airTemperatureRise = applyLag(h.airTemperatureRise, airRiseFraction*(h.bed.body.celsius-ambient.air), airRiseLag)

	// Forced convection is sublinear in the flow. The jet cools the bed more when the nozzle is near it.
	convectionFactor := math.Sqrt(h.airflow * math.Sqrt(h.airflow))
	proximity := 1 / (1 + max(h.height, 0)/25)
	air := ambient.air + h.airTemperatureRise
	bedCooling := cooling{air: air, factor: ambient.bedLoss * (1 + h.bedFanLoss*convectionFactor*(0.55+0.55*proximity))}
	// The fan does not reach the heat sink, which takes about a third of the hot end's heat.
	const cooledFraction = 0.68
	nozzleCooling := cooling{air, ambient.nozzleLoss * (1 + h.nozzleFanLoss/cooledFraction*convectionFactor*(0.85+0.15*proximity)), h.flow * h.meltHeat * (h.nozzle.body.celsius - air)}

	direct := h.nozzle.step(nozzleCooling, 1, random) + h.otherWatts(done)
	if h.mainsBed {
		return h.bed.step(bedCooling, ambient.mains*ambient.mains, random) + h.supply.draw(direct, ambient.mains)
	}
	return h.supply.draw(direct+h.bed.step(bedCooling, 1, random), ambient.mains)
}

func (h *hardware) otherWatts(done motorActivity) float64 {
	const sinkFanWatts, sinkFanCelsius = 1.6, 50
	watts := h.boardWatts + h.fanWatts*h.airflow*(0.4+0.6*h.airflow)
	if h.nozzle.body.celsius > sinkFanCelsius {
		watts += sinkFanWatts
	}
	if h.motorsOn {
		// A chopper drive's extra power levels off as back EMF limits the current.
		speed := done.travel / tick
		watts += h.holdingWatts*(1+0.7*speed/(speed+120)) + 0.08*done.melted/tick
	}
	return watts
}

// supply has a fixed loss, a loss proportional to its load, and one proportional to the current squared.
type supply struct{ fixed, linear, square float64 }

func (s supply) draw(load, mains float64) float64 {
	return load + s.fixed*mains + s.linear*load + s.square*load*load/(mains*mains)
}
