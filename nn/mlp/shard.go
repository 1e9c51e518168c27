package mlp

import (
	"slices"

	"github.com/tellwatt/tellwatt/nn/vec"
)

// batchRows keeps a batch's Jacobian in the CPU's second-level cache.
const batchRows = 120

// shard processes a fixed partition of the examples, so that sums do not depend on the thread count.
type shard struct {
	*Predictor
	sizes []int
	// derivatives holds the output's derivative by each layer's sums, and backward the transposed weights.
	derivatives, backward []*vec.Matrix
	// jacobian has the residual as its last column, so gram holds both JᵀJ and Jᵀe.
	jacobian, gram *vec.Matrix
	squares        float64
}

func newShard(sizes []int, weights int) *shard {
	s := &shard{Predictor: newPredictor(sizes, batchRows), sizes: sizes}
	s.jacobian, s.gram = vec.NewMatrix(batchRows, weights+1), vec.NewMatrix(weights+1, weights+1)
	for layer, units := range sizes[1:] {
		s.derivatives = append(s.derivatives, vec.NewMatrix(batchRows, units))
		s.backward = append(s.backward, vec.NewMatrix(units, sizes[layer]))
	}
	return s
}

// sumSquaredErrors stores its result in s.squares.
func (s *shard) sumSquaredErrors(examples []Example) {
	s.squares = 0
	for batch := range slices.Chunk(examples, batchRows) {
		s.forward(batch)
		for row, example := range batch {
			residual := float64(example.Target - s.output(row))
			s.squares += residual * residual
		}
	}
}

// linearise fills gram.
func (s *shard) linearise(examples []Example) {
	for layer, backward := range s.backward {
		for input := range s.sizes[layer] {
			for unit, weight := range s.weights[layer].Row(input) {
				backward.Row(unit)[input] = weight
			}
		}
	}
	s.gram.Zero()
	for batch := range slices.Chunk(examples, batchRows) {
		s.forward(batch)
		s.backpropagate(len(batch))
		if len(batch) < batchRows {
			s.jacobian.Zero()
		}
		for row, example := range batch {
			s.fillJacobian(row, example.Target-s.output(row))
		}
		s.gram.AddGram(s.jacobian)
	}
}

func (s *shard) backpropagate(rows int) {
	last := len(s.derivatives) - 1
	for row := range rows {
		s.derivatives[last].Row(row)[0] = 1
	}
	for layer := last; layer > 0; layer-- {
		s.derivatives[layer-1].Mul(s.derivatives[layer], s.backward[layer])
		for row := range rows {
			derivatives, outputs := s.derivatives[layer-1].Row(row), s.inputs[layer].Row(row)
			for unit, output := range outputs[:len(derivatives)] {
				derivatives[unit] *= 1 - output*output
			}
		}
	}
}

func (s *shard) fillJacobian(row int, residual float32) {
	remaining := s.jacobian.Row(row)
	for layer, inputs := range s.inputs {
		derivatives := s.derivatives[layer].Row(row)
		for _, input := range inputs.Row(row) {
			cells := remaining[:len(derivatives)]
			for unit, derivative := range derivatives {
				cells[unit] = input * derivative
			}
			remaining = remaining[len(derivatives):]
		}
	}
	remaining[0] = residual
}
