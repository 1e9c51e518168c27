// Package mlp is a small fully connected network, with tanh in its hidden layers and one linear
// output, trained by Levenberg-Marquardt.
package mlp

import (
	"fmt"
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/nn/vec"
)

// MaxWeights limits a network's size, since training's memory is quadratic in it.
const MaxWeights = 4096

// Network is a network's shape and weights.
type Network struct {
	// Sizes holds the number of inputs, the units of each hidden layer, and 1.
	Sizes []int `json:"sizes"`
	// Weights holds each layer in turn: a row of one weight a unit for each input, then the biases.
	Weights []float32 `json:"weights"`
}

func countWeights(sizes []int) (int, error) {
	count := 0
	for layer, size := range sizes {
		if size < 1 || size > MaxWeights || count > MaxWeights {
			return 0, fmt.Errorf("a network needs units in each layer and at most %d weights", MaxWeights)
		}
		if layer > 0 {
			count += (sizes[layer-1] + 1) * size
		}
	}
	if len(sizes) < 2 || sizes[len(sizes)-1] != 1 || count > MaxWeights {
		return 0, fmt.Errorf("a network needs inputs, one output and at most %d weights", MaxWeights)
	}
	return count, nil
}

// Validate checks a network that came from a file.
func (n *Network) Validate() error {
	// Training gives nothing near this, and below it no sum overflows.
	const maxWeight = 1e12
	count, err := countWeights(n.Sizes)
	if err != nil {
		return err
	}
	if len(n.Weights) != count || slices.ContainsFunc(n.Weights, func(w float32) bool { return !(math.Abs(float64(w)) < maxWeight) }) {
		return fmt.Errorf("invalid network: it has %d weights, expected %d of magnitude under %g", len(n.Weights), count, maxWeight)
	}
	return nil
}

// Predictor runs a network. It is not safe for concurrent use.
type Predictor struct {
	weights []*vec.Matrix
	// inputs holds each layer's input for a batch of rows, with a last column of ones for the
	// biases, and sums holds its output before tanh.
	inputs, sums []*vec.Matrix
}

// Predictor prepares a valid network for use.
func (n *Network) Predictor() *Predictor {
	p := newPredictor(n.Sizes, 1)
	p.load(n.Weights)
	return p
}

func newPredictor(sizes []int, batch int) *Predictor {
	p := &Predictor{}
	for layer, units := range sizes[1:] {
		inputs := vec.NewMatrix(batch, sizes[layer]+1)
		for row := range batch {
			inputs.Row(row)[sizes[layer]] = 1
		}
		p.inputs = append(p.inputs, inputs)
		p.weights = append(p.weights, vec.NewMatrix(sizes[layer]+1, units))
		p.sums = append(p.sums, vec.NewMatrix(batch, units))
	}
	return p
}

func (p *Predictor) load(weights []float32) {
	for layer, matrix := range p.weights {
		for row := range p.inputs[layer].Row(0) {
			weights = weights[copy(matrix.Row(row), weights):]
		}
	}
}

// Predict returns the network's output for one row of inputs.
func (p *Predictor) Predict(inputs []float32) float32 {
	p.forward([]Example{{Inputs: inputs}})
	return p.output(0)
}

func (p *Predictor) forward(batch []Example) {
	for row, example := range batch {
		inputs := p.inputs[0].Row(row)
		copy(inputs[:len(inputs)-1], example.Inputs)
	}
	for layer, sums := range p.sums {
		sums.Mul(p.inputs[layer], p.weights[layer])
		if layer == len(p.sums)-1 {
			return
		}
		for row := range batch {
			next := p.inputs[layer+1].Row(row)
			for unit, sum := range sums.Row(row) {
				next[unit] = tanh(sum)
			}
		}
	}
}

func (p *Predictor) output(row int) float32 { return p.sums[len(p.sums)-1].Row(row)[0] }

// tanh is Lambert's continued fraction to nine terms. It is within 1e-5, and several times as
// fast as math.Tanh.
func tanh(x float32) float32 {
	const saturated = 6.29
	if x > saturated {
		x = saturated
	} else if x < -saturated {
		x = -saturated
	}
	s := x * x
	return x * (34459425 + s*(4729725+s*(135135+s*(990+s)))) / (34459425 + s*(16216200+s*(945945+s*(13860+s*45))))
}
