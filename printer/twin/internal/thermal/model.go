package thermal

import (
	"cmp"
	"errors"
	"math"

	"github.com/tellwatt/tellwatt/internal/stats"
)

// Model is how one printer uses power.
type Model struct {
	Observations [observationCount]Observation `json:"observations"`
	// BedWatts is the bed heater's full power, or 0 if unknown.
	BedWatts float64 `json:"bed_watts"`
	// Curves holds the bed's and the nozzle's heat-up.
	Curves [heaterCount]Curve `json:"heat_up_curves"`
}

// NewPrior returns the model of a common printer, which a print then adapts to itself.
func NewPrior() (model Model) {
	for index := range model.Observations {
		model.Observations[index] = newPriorObservation(index)
	}
	return model
}

// Pool returns the model that the final states of clean prints give. Each figure is a median, so one
// odd print does not spoil it. What no print showed stays as in m.
func (m Model) Pool(checkers []*Checker) Model {
	var peaks []float64
	for _, checker := range checkers {
		peaks = append(peaks, checker.PeakWatts-nozzleWatts)
	}
	m.BedWatts = max(0, stats.Quantile(peaks, 1))
	for index := range m.Observations {
		var tests []*residualTest
		for _, checker := range checkers {
			if test := &checker.Tests[index]; index >= testedCount && test.Row != nil || test.Noise[0] > 0 {
				tests = append(tests, test)
			}
		}
		if len(tests) > 0 {
			m.Observations[index] = poolObservation(index, tests)
		}
	}
	for heater := range m.Curves {
		m.Curves[heater] = newCurve(heater, checkers)
	}
	return m
}

// Prints differ in room, part and material, so a trained coefficient keeps this fraction of its prior error.
const minErrorFraction = 0.2

func poolObservation(index int, tests []*residualTest) Observation {
	observation, values := newPriorObservation(index), make([]float64, len(tests))
	getMedian := func(get func(*residualTest) float64) float64 {
		for i, test := range tests {
			values[i] = get(test)
		}
		return stats.Median(values)
	}
	for position, priorError := range observation.Errors {
		observation.Coefficients[position] = getMedian(func(test *residualTest) float64 { return test.Filter.Mean[position] })
		if observationTerms[index][position] != baseline {
			observation.Errors[position] = max(minErrorFraction*priorError, math.Sqrt(max(0, getMedian(func(test *residualTest) float64 { return test.Filter.Variance(position) }))))
		}
	}
	for scale := range observation.Noise {
		observation.Noise[scale] = max(minNoiseWatts, getMedian(func(test *residualTest) float64 { return cmp.Or(test.Noise[scale], test.Noise[0]) }))
	}
	return observation
}

// RaiseThresholds keeps each threshold clear of the scores of a clean print that was held out.
func (m *Model) RaiseThresholds(heldOut *Checker) {
	const margin = 1.3
	for index := range m.Observations {
		m.Observations[index].Threshold = max(m.Observations[index].Threshold, margin*heldOut.Tests[index].MaxScore)
	}
	for heater := range m.Curves {
		m.Curves[heater].Tolerance = max(m.Curves[heater].Tolerance, margin*math.Abs(heldOut.HeatUp.Heaters[heater].Gain))
	}
}

// Validate refuses a stored model that training could not have made.
func (m *Model) Validate() error {
	const maxValue = 1e9
	valid := stats.InRange(0, maxValue, m.BedWatts)
	for index, observation := range m.Observations {
		count := len(observationTerms[index])
		valid = valid && len(observation.Coefficients) == count && len(observation.Errors) == count &&
			stats.InRange(-maxValue, maxValue, observation.Coefficients...) && stats.InRange(0, maxValue, observation.Errors...) &&
			(observation.Noise == [stats.ScaleCount]float64{} || stats.InRange(minNoiseWatts, maxValue, observation.Noise[:]...)) &&
			stats.InRange(minThreshold, maxValue, observation.Threshold)
	}
	for _, curve := range m.Curves {
		valid = valid && stats.InRange(0, maxValue, curve.Rates[:]...) && stats.InRange(0, maxValue, curve.Watts[:]...) && stats.InRange(0, maxValue, curve.Tolerance)
	}
	if !valid {
		return errors.New("a heater coefficient, noise level or threshold is missing or out of range")
	}
	return nil
}
