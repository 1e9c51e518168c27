package thermal

import "slices"

// Version1 is the part of a version 1 model that describes the heaters.
type Version1 struct {
	Plant struct {
		IdleWatts float64        `json:"idle_watts"`
		Bed       heaterVersion1 `json:"bed"`
		IsOnOff   bool           `json:"on_off_bed"`
	} `json:"plant"`
	// Views starts with the power against the job, and its floor. Its Noise is at scales that double from 1 s.
	Views []struct {
		Noise   []float64 `json:"noise"`
		Weights []float64 `json:"weights"`
	} `json:"views"`
	BedClimb    climbVersion1 `json:"bed_climb"`
	NozzleClimb climbVersion1 `json:"nozzle_climb"`
}

type heaterVersion1 struct {
	Capacity float64 `json:"joules_per_kelvin"`
	Loss     float64 `json:"watts_per_kelvin"`
	Power    float64 `json:"watts"`
}

// climbVersion1 is a heat-up as a straight line: Rate + Slope × rise, from a rise of Bottom to one of Top.
type climbVersion1 struct {
	Rate      float64 `json:"kelvin_per_second"`
	Slope     float64 `json:"slope"`
	Bottom    float64 `json:"bottom"`
	Top       float64 `json:"top"`
	Tolerance float64 `json:"limit"`
}

// The index of the energy balance in Views, and that of the bed's second derivative in its Weights.
const balanceView, bendWeight = 3, 5

// Migrate returns the model with the same heaters and heat-ups.
func (v *Version1) Migrate() Model {
	m, plant := NewPrior(), &v.Plant.Bed
	m.BedWatts = plant.Power
	for term, value := range map[term]float64{bedRate: plant.Capacity, bedRise: plant.Loss} {
		position := slices.Index(observationTerms[powerBalance], term)
		m.Observations[powerBalance].Coefficients[position] = value
		m.Observations[powerBalance].Errors[position] *= minErrorFraction
	}
	for view, index := range map[int]int{0: powerByJob, 1: floorByJob, balanceView: powerByTemperature} {
		// The scales of version 1 start an octave lower.
		if view < len(v.Views) && len(v.Views[view].Noise) > 2 && (view == 0 || v.Plant.IsOnOff) {
			noise := v.Views[view].Noise
			for scale := range m.Observations[index].Noise {
				m.Observations[index].Noise[scale] = max(minNoiseWatts, noise[min(scale+1, len(noise)-1)])
			}
		}
	}
	if v.Plant.IsOnOff && len(v.Views) > balanceView && len(v.Views[balanceView].Weights) > bendWeight {
		// The balance's two derivatives of the temperature, as central differences of the lagged errors.
		rate, bend := plant.Capacity/(2*dt), v.Views[balanceView].Weights[bendWeight]/(2*dt*dt)
		observation := &m.Observations[powerByTemperature]
		coefficients := observation.Coefficients[slices.Index(observationTerms[powerByTemperature], bedError):]
		copy(coefficients, []float64{-rate/2 - 1.5*bend, -rate + 2.5*bend, 1.5*rate - bend/2, -bend / 2})
	}
	for heater, climb := range [heaterCount]climbVersion1{v.BedClimb, v.NozzleClimb} {
		curve := &m.Curves[heater]
		curve.StartCelsius, curve.Tolerance = roomCelsius, climb.Tolerance
		for bin := range binCount {
			if rise := (float64(bin) + 0.5) * heatUpKinds[heater].binKelvin; rise >= climb.Bottom && rise <= climb.Top && climb.Tolerance > 0 {
				curve.Rates[bin] = max(0, climb.Rate+climb.Slope*rise)
				curve.Watts[bin] = v.Plant.IdleWatts + plant.Capacity*curve.Rates[bin] + plant.Loss*rise
			}
		}
	}
	return m
}
