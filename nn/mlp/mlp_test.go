package mlp

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func saddleExamples(random *rand.Rand, count int) []Example {
	examples := make([]Example, count)
	for i := range examples {
		x, y := 2*random.Float32()-1, 2*random.Float32()-1
		examples[i] = Example{[]float32{x, y}, x * y}
	}
	return examples
}

func trainOnSaddle(afterEpoch func(int)) (*Network, error) {
	random := rand.New(rand.NewPCG(1, 0))
	settings := Settings{Sizes: []int{2, 8, 4, 1}, Epochs: 500, MaxStalledEpochs: 10, MinGain: 0.5, Random: random, AfterEpoch: afterEpoch}
	return Train(context.Background(), saddleExamples(random, 700), saddleExamples(random, 100), settings)
}

func TestTanh(t *testing.T) {
	for x := -20.0; x < 20; x += 0.003 {
		if actual := tanh(float32(x)); math.Abs(float64(actual)-math.Tanh(x)) > 1e-5 {
			t.Fatalf("tanh(%g) = %g", x, actual)
		}
	}
}

func TestJacobianMatchesDifferences(t *testing.T) {
	random, sizes := rand.New(rand.NewPCG(2, 0)), []int{2, 7, 3, 1}
	count, _ := countWeights(sizes)
	examples := saddleExamples(random, 1)
	network := Network{sizes, newTrainer(Settings{Sizes: sizes, Random: random}, count, examples).weights}
	s := newShard(sizes, count)
	s.load(network.Weights)
	s.linearise(examples)
	for i, weight := range network.Weights {
		const epsilon = 0.01
		at := func(w float32) float32 {
			network.Weights[i] = w
			return network.Predictor().Predict(examples[0].Inputs)
		}
		expected := (at(weight+epsilon) - at(weight-epsilon)) / (2 * epsilon)
		network.Weights[i] = weight
		if actual := s.jacobian.Row(0)[i]; math.Abs(float64(actual-expected)) > 1e-4 {
			t.Errorf("weight %d: slope %g, expected %g", i, actual, expected)
		}
	}
}

func TestStopsEarlyAndIgnoresThreadCount(t *testing.T) {
	epochs := 0
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	one, err := trainOnSaddle(func(done int) { epochs = done })
	runtime.GOMAXPROCS(4)
	four, _ := trainOnSaddle(nil)
	if err != nil || epochs == 0 || epochs > 200 || !slices.Equal(one.Weights, four.Weights) {
		t.Errorf("after %d epochs (%v) the weights must be equal", epochs, err)
	}
}

func TestBadInput(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 0))
	good, bad := saddleExamples(random, 10), []Example{{[]float32{0, 0}, float32(math.NaN())}}
	for i, c := range []struct {
		sizes    []int
		training []Example
	}{{nil, good}, {[]int{2, 0, 1}, good}, {[]int{2, 2}, good}, {[]int{2, 4000, 1}, good}, {[]int{2, 1}, nil}, {[]int{2, 1}, bad}} {
		if _, err := Train(t.Context(), c.training, good, Settings{Sizes: c.sizes, Epochs: 3, MaxStalledEpochs: 3, Random: random}); err == nil {
			t.Errorf("case %d was accepted", i)
		}
	}
}

func TestPanicInShardBecomesError(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 0))
	trainer := newTrainer(Settings{Sizes: []int{2, 1}, Random: random}, 3, saddleExamples(random, 10))
	trainer.runShards(trainer.weights, trainer.training, func(*shard, []Example) { panic("injected") })
	if trainer.runEpoch(); trainer.err == nil || !strings.Contains(trainer.err.Error(), "injected") {
		t.Errorf("error is %v", trainer.err)
	}
}

func ExampleTrain() {
	network, _ := trainOnSaddle(nil)
	fmt.Printf("%.2f\n", network.Predictor().Predict([]float32{0.5, -0.8}))
	// Output: -0.40
}
