// Package lstm is one layer of long short-term memory with a single linear output, and its trainer.
// It computes in float32, with AVX2, AVX-512 or NEON where the processor has them.
package lstm

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

const (
	// UnitStep is the number of units that the vector code takes at once.
	UnitStep  = 32
	maxUnits  = 512
	maxInputs = 1024
	maxWeight = 1e6
	// gateCount counts the input, forget, candidate and output gates, which lie in that order.
	gateCount = 4
)

// Network maps a window of rows to one number. It is safe for concurrent use while not in training.
type Network struct {
	Inputs int `json:"inputs"`
	Units  int `json:"units"`
	// Weights holds a row of all gates for each input, for each unit's last output and for the bias,
	// then the weight of each unit in the output, then the output's bias.
	Weights []float32 `json:"weights"`
}

// weightViews holds subslices of a network's weights, or of their gradient.
type weightViews struct {
	matrix, bias, output []float32
	outputBias           *float32
}

func (n *Network) size() int { return (n.Inputs+n.Units+1)*gateCount*n.Units + n.Units + 1 }

func (n *Network) split(all []float32) weightViews {
	gates := gateCount * n.Units
	matrix := (n.Inputs + n.Units) * gates
	return weightViews{all[:matrix], all[matrix:][:gates], all[matrix+gates:][:n.Units], &all[matrix+gates+n.Units]}
}

// New returns an untrained network. The units must be a multiple of UnitStep.
func New(inputs, units int, random *rand.Rand) (*Network, error) {
	n := &Network{Inputs: inputs, Units: units}
	if err := n.validateShape(); err != nil {
		return nil, err
	}
	n.Weights = make([]float32, n.size())
	for i := range n.Weights {
		fanIn := units
		if i < inputs*gateCount*units {
			fanIn = inputs
		}
		n.Weights[i] = float32((2*random.Float64() - 1) / math.Sqrt(float64(fanIn)))
	}
	return n, nil
}

func (n *Network) validateShape() error {
	if n.Inputs < 1 || n.Inputs > maxInputs || n.Units < UnitStep || n.Units > maxUnits || n.Units%UnitStep != 0 {
		return fmt.Errorf("an LSTM needs 1 to %d inputs and up to %d units in steps of %d, not %d and %d", maxInputs, maxUnits, UnitStep, n.Inputs, n.Units)
	}
	return nil
}

// Validate checks the shape and weights of a decoded network.
func (n *Network) Validate() error {
	if err := n.validateShape(); err != nil {
		return err
	}
	if len(n.Weights) != n.size() || slices.ContainsFunc(n.Weights, func(w float32) bool { return !(math.Abs(float64(w)) < maxWeight) }) {
		return fmt.Errorf("invalid LSTM: it has %d weights, expected %d of magnitude under %g", len(n.Weights), n.size(), maxWeight)
	}
	return nil
}

// Pass is the working memory for running a network on windows of one length.
type Pass struct {
	inputs, units, steps int
	weights              weightViews
	// Row t of concatenated is the input of step t and the previous hidden state; cells has the same rows.
	concatenated, cells []float32
	gates, cellTanh     []float32
}

// NewPass prepares to run the network on windows of a number of rows.
func (n *Network) NewPass(steps int) *Pass {
	return &Pass{
		inputs: n.Inputs, units: n.Units, steps: steps, weights: n.split(n.Weights),
		concatenated: make([]float32, (steps+1)*(n.Inputs+n.Units)), cells: make([]float32, (steps+1)*n.Units),
		gates: make([]float32, steps*gateCount*n.Units), cellTanh: make([]float32, steps*n.Units),
	}
}

func row(matrix []float32, index, width int) []float32 { return matrix[index*width:][:width] }

// hidden returns the units' output before a step.
func (p *Pass) hidden(step int) []float32 {
	return row(p.concatenated, step, p.inputs+p.units)[p.inputs:]
}

// Predict returns the network's output for a window, given row by row.
func (p *Pass) Predict(window []float32) float32 {
	for t := range p.steps {
		copy(row(p.concatenated, t, p.inputs+p.units), row(window, t, p.inputs))
	}
	for t := range p.steps {
		gates := row(p.gates, t, gateCount*p.units)
		mulAdd(gates, p.weights.bias, row(p.concatenated, t, p.inputs+p.units), 1, p.weights.matrix)
		forward(gates, row(p.cells, t, p.units), row(p.cells, t+1, p.units), row(p.cellTanh, t, p.units), p.hidden(t+1))
	}
	sum := *p.weights.outputBias
	for u, value := range p.hidden(p.steps) {
		sum += value * p.weights.output[u]
	}
	return sum
}
