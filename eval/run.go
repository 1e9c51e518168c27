package eval

import (
	"context"
	"iter"
	"math"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

// Run trains a method on the set's training recordings and scores it on the others.
func Run(ctx context.Context, method detect.Method, set *DataSet, options detect.Options) (*Scores, error) {
	runs, err := set.LoadTraining(ctx)
	if err != nil {
		return nil, err
	}
	model, err := method.Train(ctx, runs, options)
	if err != nil {
		return nil, set.NameRun(err)
	}
	return Score(ctx, model, set, options.Progress)
}

// LoadTraining reads the training recordings into memory, once.
func (s *DataSet) LoadTraining(ctx context.Context) ([]recording.Run, error) {
	var paths []string
	for _, c := range s.Train {
		if c.Run == nil {
			paths = append(paths, s.path(c))
		}
	}
	loaded, _, err := fileio.LoadAll(ctx, paths, s.Options, func(int) {})
	if err != nil {
		return nil, err
	}
	runs := make([]recording.Run, len(s.Train))
	for i := range s.Train {
		if s.Train[i].Run == nil {
			s.Train[i].Run, loaded = &loaded[0], loaded[1:]
		}
		runs[i] = *s.Train[i].Run
	}
	return runs, nil
}

// NameRun prefixes err with the name of the training recording that caused it, if any.
func (s *DataSet) NameRun(err error) error {
	names := make([]string, len(s.Train))
	for i, c := range s.Train {
		names[i] = s.path(c)
	}
	return detect.NameRun(err, names)
}

// Score checks each of the set's test recordings with a model. Progress may be nil.
func Score(ctx context.Context, model detect.Model, set *DataSet, progress func(stage string, done, total int)) (*Scores, error) {
	outcomes := make([]*runOutcome, len(set.Test))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	var progressMutex sync.Mutex
	done := 0
	for i, c := range set.Test {
		group.Go(func() (err error) {
			outcomes[i], err = set.check(ctx, model, c)
			progressMutex.Lock()
			defer progressMutex.Unlock()
			if done++; progress != nil {
				progress("checking", done, len(set.Test))
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return summarize(set, outcomes), nil
}

// runOutcome holds the results of one test recording.
type runOutcome struct {
	truth           Case
	header          recording.Header
	result          detect.Result
	samples, cycles Counts
	energy          EnergyError
	// peak is the highest score that would count: any in a clean recording, from the onset in another.
	peak        float64
	first, last float64
}

func (s *DataSet) open(ctx context.Context, c Case) (recording.Header, iter.Seq2[*recording.Sample, error], error) {
	if c.Run != nil {
		return c.Run.Header, c.Run.All(), nil
	}
	file, err := fileio.Open(s.path(c), s.Options)
	if err != nil {
		return recording.Header{}, nil, err
	}
	return file.Header, file.SamplesUntil(ctx), nil
}

func (s *DataSet) check(ctx context.Context, model detect.Model, c Case) (*runOutcome, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	header, samples, err := s.open(ctx, c)
	if err != nil {
		return nil, err
	}
	o := &runOutcome{truth: c, header: header, first: math.Inf(1)}
	monitor, err := detect.NewMonitor(model, c.Name, header)
	if err == nil {
		o.result, err = monitor.Check(samples, o.recordStep)
	}
	if err != nil {
		return nil, fileio.WithPath(s.path(c), err)
	}
	for _, cycle := range o.result.Cycles {
		o.cycles.count(c.alteredCycle(cycle), cycle.Verdict == detect.Tampered, cycle.Score)
	}
	return o, nil
}

// alteredCycle judges by overlap. A method finds its own cycle boundaries, so the outermost
// twentieth at each end, which may belong to a neighbour, does not count.
func (c Case) alteredCycle(cycle detect.Cycle) bool {
	margin := (cycle.End - cycle.Start) / 20
	return c.altered(cycle.Start+margin, cycle.End-margin)
}

func (o *runOutcome) recordStep(time float64, step *detect.Step) {
	for _, command := range step.Commands {
		o.energy.count(math.Abs(command.Measured - command.Predicted))
	}
	score := step.Reading.Score
	if !o.truth.Tampered || time >= o.truth.onset() {
		o.peak = max(o.peak, score)
	}
	if !step.Final {
		o.first, o.last = min(o.first, time), time
		o.samples.count(o.truth.altered(time, time), score >= 1, score)
	}
}
