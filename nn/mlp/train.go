package mlp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/lapack64"
)

// Example is one row to learn from. Inputs and targets should be scaled to about ±1.
type Example struct {
	Inputs []float32
	Target float32
}

// Settings control training.
type Settings struct {
	// Sizes is the network's shape.
	Sizes  []int
	Epochs int
	// Training stops once MaxStalledEpochs epochs have lowered the validation error by less than the fraction MinGain.
	MaxStalledEpochs int
	MinGain          float64
	Random           *rand.Rand
	// AfterEpoch, if set, is called with the number of completed epochs.
	AfterEpoch func(done int)
}

const (
	shardCount = 4
	maxDamping = 1e10
	minDamping = 1e-6
)

// Train returns the network with the lowest validation error. The same input gives the same weights on
// the same kind of CPU, with any number of threads.
func Train(ctx context.Context, training, validation []Example, settings Settings) (*Network, error) {
	count, err := countWeights(settings.Sizes)
	if err != nil {
		return nil, err
	}
	if len(training) == 0 || len(validation) == 0 {
		return nil, errors.New("training needs examples to fit and to validate")
	}
	t := newTrainer(settings, count, training)
	best := &Network{Sizes: slices.Clone(settings.Sizes), Weights: t.weights}
	bestError := t.sumSquaredErrors(t.weights, validation)
	targetError := bestError
	for epoch, stalledEpochs := 1, 0; epoch <= settings.Epochs && stalledEpochs < settings.MaxStalledEpochs && t.damping < maxDamping; epoch++ {
		if err := cmp.Or(t.err, ctx.Err()); err != nil {
			return nil, err
		}
		t.runEpoch()
		if squares := t.sumSquaredErrors(t.weights, validation); squares < bestError {
			best.Weights, bestError = t.weights, squares
		}
		if stalledEpochs++; bestError < targetError {
			targetError, stalledEpochs = bestError*(1-settings.MinGain), 0
		}
		if settings.AfterEpoch != nil {
			settings.AfterEpoch(epoch)
		}
	}
	if t.err != nil {
		return nil, t.err
	}
	if math.IsNaN(bestError + t.loss) {
		return nil, errors.New("the examples are not all finite")
	}
	return best, nil
}

type trainer struct {
	training      []Example
	shards        [shardCount]*shard
	weights       []float32
	loss, damping float64
	// factor is the buffer for the damped JᵀJ and its Cholesky factor.
	factor []float64
	// err is the first panic of a shard.
	err error
}

func newTrainer(settings Settings, count int, training []Example) *trainer {
	const initialStdDev = 0.2
	t := &trainer{training: training, weights: make([]float32, count), damping: 1, factor: make([]float64, count*count)}
	for i := range t.weights {
		t.weights[i] = float32(settings.Random.NormFloat64() * initialStdDev)
	}
	for i := range t.shards {
		t.shards[i] = newShard(settings.Sizes, count)
	}
	t.loss = t.sumSquaredErrors(t.weights, training)
	return t
}

func (t *trainer) runShards(weights []float32, examples []Example, work func(*shard, []Example)) {
	var group errgroup.Group
	for i, s := range t.shards {
		group.Go(func() (err error) {
			// The caller cannot recover a panic in this goroutine.
			defer func() {
				if value := recover(); value != nil {
					err = fmt.Errorf("panic in network training: %v", value)
				}
			}()
			s.load(weights)
			work(s, examples[i*len(examples)/shardCount:(i+1)*len(examples)/shardCount])
			return nil
		})
	}
	t.err = cmp.Or(t.err, group.Wait())
}

func (t *trainer) sumSquaredErrors(weights []float32, examples []Example) float64 {
	t.runShards(weights, examples, (*shard).sumSquaredErrors)
	sum := 0.0
	for _, s := range t.shards {
		sum += s.squares
	}
	return sum
}

// runEpoch raises the damping until a step lowers the loss, and takes that step.
func (t *trainer) runEpoch() {
	t.runShards(t.weights, t.training, (*shard).linearise)
	for ; t.damping < maxDamping; t.damping *= 10 {
		candidate := t.solveStep()
		if candidate == nil {
			continue
		}
		if loss := t.sumSquaredErrors(candidate, t.training); loss < t.loss {
			t.weights, t.loss, t.damping = candidate, loss, max(t.damping/10, minDamping)
			return
		}
	}
}

// solveStep solves (JᵀJ + damping·I) Δ = Jᵀe and returns the weights plus Δ. It returns nil if rounding
// has made the matrix indefinite.
func (t *trainer) solveStep() []float32 {
	n := len(t.weights)
	change := make([]float64, n)
	for i := range n {
		row := t.factor[i*n+i : (i+1)*n]
		clear(row)
		row[0] = t.damping
		for _, s := range t.shards {
			sums := s.gram.Row(i)
			for j, sum := range sums[i:n] {
				row[j] += float64(sum)
			}
			change[i] += float64(sums[n])
		}
	}
	factor, ok := lapack64.Potrf(blas64.Symmetric{Uplo: blas.Upper, N: n, Stride: n, Data: t.factor})
	if !ok {
		return nil
	}
	vector := blas64.Vector{N: n, Inc: 1, Data: change}
	blas64.Trsv(blas.Trans, factor, vector)
	blas64.Trsv(blas.NoTrans, factor, vector)
	candidate := slices.Clone(t.weights)
	for i := range candidate {
		candidate[i] += float32(change[i])
	}
	return candidate
}
