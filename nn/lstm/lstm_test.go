package lstm

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func randomNormals(random *rand.Rand, count int) []float32 {
	values := make([]float32, count)
	for i := range values {
		values[i] = float32(random.NormFloat64())
	}
	return values
}

func newNetwork(t testing.TB, inputs, units int, random *rand.Rand) *Network {
	t.Helper()
	network, err := New(inputs, units, random)
	if err != nil {
		t.Fatal(err)
	}
	return network
}

// predictReference runs an LSTM as its equations are written, in float64 and with exact activations.
func predictReference(weights []float64, inputs, units int, window []float32) float64 {
	hidden, cell := make([]float64, units), make([]float64, units)
	logistic := func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
	for step := range slices.Chunk(window, inputs) {
		var concatenated []float64
		for _, value := range step {
			concatenated = append(concatenated, float64(value))
		}
		concatenated = append(append(concatenated, hidden...), 1)
		for u := range units {
			var sums [gateCount]float64
			for gate := range sums {
				for i, value := range concatenated {
					sums[gate] += value * weights[(i*gateCount+gate)*units+u]
				}
			}
			cell[u] = logistic(sums[1])*cell[u] + logistic(sums[0])*math.Tanh(sums[2])
			hidden[u] = logistic(sums[3]) * math.Tanh(cell[u])
		}
	}
	output := weights[len(weights)-units-1:]
	sum := output[units]
	for u, value := range hidden {
		sum += value * output[u]
	}
	return sum
}

func TestGradientAgreesWithFiniteDifferences(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, shape := range []struct{ inputs, units, steps, stride int }{{3, 32, 5, 1}, {7, 32, 20, 23}, {2, 64, 4, 29}} {
		network := newNetwork(t, shape.inputs, shape.units, random)
		window, trainer := randomNormals(random, shape.inputs*shape.steps), network.NewTrainer(shape.steps)
		weights := make([]float64, len(network.Weights))
		for i, weight := range network.Weights {
			weights[i] = float64(weight)
		}
		const target, h = 2, 1e-5
		residual := func() float64 { return predictReference(weights, shape.inputs, shape.units, window) - target }
		if actual := trainer.Add(window, target); math.Abs(float64(actual)-residual()) > 1e-5 {
			t.Fatalf("%v: the error is %v, expected %v", shape, actual, residual())
		}
		for i := len(weights) - 1; i >= 0; i -= shape.stride {
			weights[i] += h
			above := residual()
			weights[i] -= 2 * h
			below := residual()
			weights[i] += h
			expected := (above*above - below*below) / (4 * h)
			if actual := float64(trainer.gradient[i]); math.Abs(actual-expected) > 1e-6+1e-4*math.Abs(expected) {
				t.Fatalf("%v: gradient %d is %v, expected %v", shape, i, actual, expected)
			}
		}
	}
}

func TestPortableKernelsAgreeWithVectorOnes(t *testing.T) {
	const units = 64
	for rows := 1; rows < 10; rows++ {
		run := func(mulAdd func(out, base, x []float32, stride int, matrix []float32), steps ...func(a, b, c, d, e []float32)) []float32 {
			random := rand.New(rand.NewPCG(uint64(rows), 0))
			gates, rest := randomNormals(random, gateCount*units), randomNormals(random, 4*units)
			mulAdd(rest[:units], rest[units:], randomNormals(random, rows), 1, randomNormals(random, rows*units))
			mulAdd(gates, gates, randomNormals(random, 3*rows), 3, randomNormals(random, rows*len(gates)))
			for _, step := range steps {
				step(gates, row(rest, 0, units), row(rest, 1, units), row(rest, 2, units), row(rest, 3, units))
			}
			return append(gates, rest...)
		}
		actual, expected := run(mulAdd, forward, backward), run(mulAddGo, forwardGo, backwardGo)
		if !slices.EqualFunc(actual, expected, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-4 }) {
			t.Fatalf("with %d rows:\n actual %v\nexpected %v", rows, actual, expected)
		}
	}
}

func TestTanhAccuracy(t *testing.T) {
	for x := -20.0; x < 20; x += 0.01 {
		if actual := float64(tanh(float32(x))); math.Abs(actual-math.Tanh(x)) > 1e-5 || math.Abs(actual) > 1 {
			t.Fatalf("tanh(%v) = %v", x, actual)
		}
	}
}

func TestCorruptNetworksAreRejected(t *testing.T) {
	for name, damage := range map[string]func(*Network){
		"units":  func(n *Network) { n.Units = 20 },
		"inputs": func(n *Network) { n.Inputs++ },
		"weight": func(n *Network) { n.Weights[9] = 1e30 },
	} {
		network := newNetwork(t, 2, 32, rand.New(rand.NewPCG(1, 2)))
		if damage(network); network.Validate() == nil {
			t.Errorf("damaged %s were accepted", name)
		}
	}
}

// The network learns to recall the first of ten values.
func Example() {
	random := rand.New(rand.NewPCG(1, 2))
	network, err := New(1, 32, random)
	if err != nil {
		panic(err)
	}
	trainer, window := network.NewTrainer(10), make([]float32, 10)
	for batch := range 800 {
		for range 16 {
			for i := range window {
				window[i] = 2*random.Float32() - 1
			}
			trainer.Add(window, window[0])
		}
		trainer.Update(0.02 * (1 - float64(batch)/800))
	}
	fmt.Printf("%.1f\n", network.NewPass(10).Predict([]float32{0.5, -1, 0, 0.3, 0.9, -0.2, 0, 0, 0.7, -0.6}))
	// Output: 0.5
}
