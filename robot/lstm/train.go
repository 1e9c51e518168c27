package lstm

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/stat"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/nn/lstm"
	"github.com/tellwatt/tellwatt/robot"
)

const (
	batchSize = 64
	peakRate  = 0.02
	// One window in validationRatio is not learned from, so that the thresholds also cover unseen ones.
	validationRatio = 5
	// minThresholdFraction of the task's span is the minimum deviation of an axis, so that its noise is not magnified.
	minThresholdFraction = 0.01
)

// examples is the training set: all rows end to end, and the ones that have a window before them.
type examples struct {
	rows   robot.Series
	scaled []float32
	ends   []int
}

func (m Method) fit(ctx context.Context, task *robot.Task, segments []robot.Series, options detect.Options) (predictor, error) {
	set := collect(segments, m.Window, options.Seed)
	if len(set.ends) < batchSize {
		return predictor{}, fmt.Errorf("the recordings have too few continuous segments of over %d samples", m.Window)
	}
	p := set.scales(task, m.Window)
	set.scaled = p.scale(nil, set.rows)

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	var progress sync.Mutex
	done := 0
	for axis := range p.Networks {
		group.Go(func() (err error) {
			// The caller cannot recover a panic in this goroutine.
			defer func() {
				if value := recover(); value != nil {
					err = fmt.Errorf("train the network of axis %d: panic: %v", axis, value)
				}
			}()
			if err := m.fitAxis(ctx, &p, axis, set, rand.New(rand.NewPCG(options.Seed, uint64(axis)))); err != nil {
				return err
			}
			progress.Lock()
			defer progress.Unlock()
			done++
			options.Report("training networks", done, len(p.Networks))
			return nil
		})
	}
	err := group.Wait()
	return p, err
}

func collect(segments []robot.Series, window int, seed uint64) *examples {
	random := rand.New(rand.NewPCG(seed, math.MaxUint64))
	set := &examples{rows: robot.Series{Width: segments[0].Width}}
	for _, segment := range segments {
		for row := window; row < segment.Len(); row++ {
			if random.IntN(validationRatio) > 0 {
				set.ends = append(set.ends, set.rows.Len()+row)
			}
		}
		set.rows.Values = append(set.rows.Values, segment.Values...)
	}
	return set
}

func (e *examples) step(end, axis int) float64 {
	return e.rows.Row(end)[axis] - e.rows.Row(end - 1)[axis]
}

// scales returns a predictor that lacks only its trained networks.
func (e *examples) scales(task *robot.Task, window int) predictor {
	p := predictor{Window: window, Networks: make([]lstm.Network, task.Feed.Axes())}
	for column := range e.rows.Width {
		mean, deviation := stat.MeanStdDev(e.rows.Column(nil, column), nil)
		if column < task.Feed.Axes() {
			deviation = max(deviation, minThresholdFraction*task.Range.Span())
		} else if !(deviation > 1e-9) {
			deviation = 1
		}
		p.Mean, p.Deviation = append(p.Mean, mean), append(p.Deviation, deviation)
	}
	for axis := range p.Networks {
		squares := 0.0
		for _, end := range e.ends {
			squares += e.step(end, axis) * e.step(end, axis)
		}
		p.Stride = append(p.Stride, max(math.Sqrt(squares/float64(len(e.ends))), 1e-9*task.Range.Span()))
	}
	return p
}

func (m Method) fitAxis(ctx context.Context, p *predictor, axis int, set *examples, random *rand.Rand) error {
	width := set.rows.Width
	network, err := lstm.New(width, m.Units, random)
	if err != nil {
		return err
	}
	trainer := network.NewTrainer(m.Window)
	for batch := range m.Batches {
		if err := ctx.Err(); err != nil {
			return err
		}
		for range batchSize {
			end := set.ends[random.IntN(len(set.ends))]
			trainer.Add(set.scaled[(end-m.Window)*width:end*width], float32(set.step(end, axis)/p.Stride[axis]))
		}
		trainer.Update(peakRate * (1 + math.Cos(math.Pi*float64(batch)/float64(m.Batches))) / 2)
	}
	p.Networks[axis] = *network
	return nil
}
