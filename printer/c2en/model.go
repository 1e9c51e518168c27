package c2en

import (
	"fmt"
	"math"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/strictjson"
	"github.com/tellwatt/tellwatt/nn/mlp"
)

// Model is a trained network with its threshold.
type Model struct {
	Network mlp.Network `json:"network"`
	// The network's inputs are (feature - Mean) / StdDev. Its output times Scale is in joules.
	Mean   features `json:"mean"`
	StdDev features `json:"spread"`
	Scale  float64  `json:"scale"`
	// Shift is the number of moves by which acknowledgements lead the nozzle.
	Shift int `json:"shift"`
	// MaxGap is the longest gap in the data, in seconds, that is interpolated.
	MaxGap float64 `json:"max_gap"`
	// MAE and STDE are the mean and standard deviation of the absolute validation errors, in joules.
	MAE       float64   `json:"mae"`
	STDE      float64   `json:"stde"`
	K         float64   `json:"k"`
	Window    int       `json:"window"`
	Weighting Weighting `json:"weighting"`
	// Commands is the number of training commands.
	Commands int `json:"commands"`
	// Adapted is the factor by which the model was scaled from another printer's, or 0.
	Adapted float64 `json:"adapted,omitzero"`
}

// Threshold is the paper's τ = MAE + k·STDE, in joules.
func (m *Model) Threshold() float64 { return m.MAE + m.K*m.STDE }

// Decode reads a stored model.
func (Method) Decode(data []byte) (detect.Model, error) {
	var m Model
	if err := strictjson.Unmarshal(data, &m); err != nil {
		return nil, err
	}
	if err := m.validate(); err != nil {
		return nil, err
	}
	return &m, nil
}

func (m *Model) validate() error {
	if err := m.Network.Validate(); err != nil {
		return err
	}
	if err := m.validateSettings(); err != nil {
		return err
	}
	inRange := func(value, low, high float64) bool { return value >= low && value <= high }
	const maxMagnitude = 1e12
	valid := m.Network.Sizes[0] == featureCount && inRange(float64(m.Shift), 0, maxShift) &&
		inRange(m.MaxGap, minGap, maxGap) && inRange(m.Scale, 1/maxMagnitude, maxMagnitude) &&
		inRange(m.MAE, 1/maxMagnitude, maxMagnitude) && inRange(m.STDE, 0, maxMagnitude)
	for _, stdDev := range m.StdDev {
		valid = valid && stdDev > 0
	}
	if !valid {
		return fmt.Errorf("invalid c2en model: one of its input count (%d), shift (%d), max_gap (%g), scale (%g), mae (%g), stde (%g) or spread (%v) is out of range",
			m.Network.Sizes[0], m.Shift, m.MaxGap, m.Scale, m.MAE, m.STDE, m.StdDev)
	}
	return nil
}

func (m *Model) validateSettings() error {
	const maxWindow, maxK = 10_000, 1000
	switch {
	case m.Window < 1 || m.Window > maxWindow:
		return fmt.Errorf("the window must be from 1 to %d commands, not %d", maxWindow, m.Window)
	case !(m.K >= 0 && m.K <= maxK):
		return fmt.Errorf("k must be from 0 to %d, not %g", maxK, m.K)
	case m.Weighting != Uniform && m.Weighting != Linear && m.Weighting != Exponential:
		return fmt.Errorf("%q is not a weighting (use %s, %s or %s)", m.Weighting, Uniform, Linear, Exponential)
	}
	return nil
}

// standardize scales features in place. Far outside training tanh is flat, so the clamp changes little.
func (m *Model) standardize(f *features) []float32 {
	const maxDeviations = 1000
	for i := range f {
		f[i] = min(max((f[i]-m.Mean[i])/m.StdDev[i], -maxDeviations), maxDeviations)
	}
	return f[:]
}

// weights returns the moving average's weights, newest first.
func (m *Model) weights() []float64 {
	weights, sum := make([]float64, m.Window), 0.0
	for age := range weights {
		switch m.Weighting {
		case Linear:
			weights[age] = float64(m.Window - age)
		case Exponential:
			weights[age] = math.Pow(1-2/float64(m.Window+1), float64(age))
		default:
			weights[age] = 1
		}
		sum += weights[age]
	}
	for age := range weights {
		weights[age] /= sum
	}
	return weights
}

// Describe summarizes the model's parameters.
func (m *Model) Describe() detect.Description {
	source := fmt.Sprintf("The network learned from %d commands.", m.Commands)
	if m.Adapted != 0 {
		source = fmt.Sprintf("Another printer's network was scaled by %.3g, from %d commands.", m.Adapted, m.Commands)
	}
	return detect.Description{Quantity: "Energy per command", Unit: "J", Learned: []string{
		source,
		fmt.Sprintf("Acknowledgements run %d moves ahead of the nozzle.", m.Shift),
		fmt.Sprintf("Its error per command is %.2f J (MAE), with a standard deviation of %.2f J (STDE).", m.MAE, m.STDE),
		fmt.Sprintf("It alerts when the %s average of %d errors passes %.1f J (MAE + %g STDE).", m.Weighting, m.Window, m.Threshold(), m.K),
	}}
}
