package lstm

import "math"

// Adam's default constants, and the norm that a gradient is clipped to.
const (
	beta1, beta2, epsilon = 0.9, 0.999, 1e-8
	maxNorm               = 1.0
)

// Trainer fits a network to examples by least squares, with Adam.
type Trainer struct {
	network *Network
	pass    *Pass
	// gradient is the sum over the examples since the last update.
	gradient       []float32
	examples       int
	mean, variance []float32
	updates        float64
	// recurrent is the transpose of the weights on the hidden state.
	recurrent            []float32
	dHidden, dCell, zero []float32
	ones                 []float32
}

// NewTrainer prepares to train the network, in place, on windows of a number of rows.
func (n *Network) NewTrainer(steps int) *Trainer {
	t := &Trainer{
		network: n, pass: n.NewPass(steps),
		gradient: make([]float32, n.size()), mean: make([]float32, n.size()), variance: make([]float32, n.size()),
		recurrent: make([]float32, gateCount*n.Units*n.Units),
		dHidden:   make([]float32, n.Units), dCell: make([]float32, n.Units), zero: make([]float32, n.Units), ones: []float32{1},
	}
	t.transpose()
	return t
}

// Add puts an example in the batch, and returns the network's error on it.
func (t *Trainer) Add(window []float32, target float32) float32 {
	p, gradient := t.pass, t.network.split(t.gradient)
	residual := p.Predict(window) - target
	*gradient.outputBias += residual
	for u, value := range p.hidden(p.steps) {
		gradient.output[u] += residual * value
		t.dHidden[u], t.dCell[u] = residual*p.weights.output[u], 0
	}
	width := gateCount * p.units
	for step := p.steps - 1; step >= 0; step-- {
		gates := row(p.gates, step, width)
		backward(gates, row(p.cells, step, p.units), row(p.cellTanh, step, p.units), t.dCell, t.dHidden)
		if step > 0 {
			mulAdd(t.dHidden, t.zero, gates, 1, t.recurrent)
		}
	}
	for i := range p.inputs + p.units {
		sums := row(gradient.matrix, i, width)
		mulAdd(sums, sums, p.concatenated[i:], p.inputs+p.units, p.gates)
	}
	mulAdd(gradient.bias, gradient.bias, t.ones, 0, p.gates)
	t.examples++
	return residual
}

// Update moves the weights against the batch's mean gradient, and starts a new batch.
func (t *Trainer) Update(rate float64) {
	var squares float32
	for _, g := range t.gradient {
		squares += g * g
	}
	scale := float32(1 / max(float64(t.examples), math.Sqrt(float64(squares))/maxNorm, 1))
	t.updates++
	step := float32(rate * math.Sqrt(1-math.Pow(beta2, t.updates)) / (1 - math.Pow(beta1, t.updates)))
	weights, mean, variance := t.network.Weights[:len(t.gradient)], t.mean[:len(t.gradient)], t.variance[:len(t.gradient)]
	for i, sum := range t.gradient {
		g := sum * scale
		mean[i] = beta1*mean[i] + (1-beta1)*g
		variance[i] = beta2*variance[i] + (1-beta2)*g*g
		weights[i] -= step * mean[i] / (float32(math.Sqrt(float64(variance[i]))) + epsilon)
	}
	clear(t.gradient)
	t.examples = 0
	t.transpose()
}

func (t *Trainer) transpose() {
	p := t.pass
	for u := range p.units {
		for gate, weight := range row(p.weights.matrix, p.inputs+u, gateCount*p.units) {
			t.recurrent[gate*p.units+u] = weight
		}
	}
}
