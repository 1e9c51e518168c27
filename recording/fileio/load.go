package fileio

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/tellwatt/tellwatt/recording"
)

// MaxLoadedSamples is the most samples that Load holds in memory: 44 hours of a robot at 125 Hz.
const MaxLoadedSamples = 20_000_000

// Load reads all the samples into memory.
func (r *Recording) Load() (recording.Run, error) { return r.LoadExcerpt(context.Background(), 0) }

// LoadExcerpt is Load, but keeps at most maxSamples of a robot's recording unless that is 0. It adds
// to Notices if it leaves out a part of the recording's time.
func (r *Recording) LoadExcerpt(ctx context.Context, maxSamples int) (recording.Run, error) {
	excerpt := sampleExcerpt{maxSamples: maxSamples, noClock: r.Layout.NoClock, blockStride: 1}
	if r.Kind != recording.Robot || maxSamples == 0 {
		excerpt.maxSamples = 2 * MaxLoadedSamples
	}
	for sample, err := range r.SamplesUntil(ctx) {
		if err != nil {
			return recording.Run{}, err
		}
		if len(excerpt.samples) == MaxLoadedSamples {
			return recording.Run{}, fmt.Errorf("%s: it has more than %d samples, the limit for loading; use a shorter recording", r.path, MaxLoadedSamples)
		}
		excerpt.add(sample)
	}
	if excerpt.blockStride > 1 {
		message := fmt.Sprintf("The recording is long, so one part in %d was read, in evenly spaced blocks. Give a rare branch a recording of its own.", excerpt.blockStride)
		r.Notices = append(r.Notices, recording.Notice{Time: excerpt.samples[0].Time, Kind: "excerpt", Message: message})
	}
	return recording.Run{Header: r.Header, Samples: excerpt.samples}, nil
}

// Load opens a recording and reads it into memory.
func Load(path string, options Options) (recording.Run, error) {
	source, err := Open(path, options)
	if err != nil {
		return recording.Run{}, err
	}
	return source.LoadExcerpt(context.Background(), options.MaxRobotSamples)
}

// LoadAll reads several recordings at once, and returns what each had to leave out beside it.
// progress receives the number that are done, and may be called from several goroutines.
func LoadAll(ctx context.Context, paths []string, options Options, progress func(done int)) ([]recording.Run, [][]recording.Notice, error) {
	runs, notices, errs := make([]recording.Run, len(paths)), make([][]recording.Notice, len(paths)), make([]error, len(paths))
	// The recordings share the limit, but each keeps enough for whole cycles.
	maxSamples := max(options.MaxRobotSamples/max(len(paths), 1), options.MaxRobotSamples/excerptBlockCount)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	var done atomic.Int64
	for i, path := range paths {
		group.Go(func() error {
			var source *Recording
			if source, errs[i] = Open(path, options); errs[i] == nil {
				runs[i], errs[i] = source.LoadExcerpt(ctx, maxSamples)
				notices[i] = source.Notices
			}
			progress(int(done.Add(1)))
			return errs[i]
		})
	}
	if group.Wait() != nil {
		// The first in the user's order, not the first to fail.
		return nil, nil, cmp.Or(errs...)
	}
	return runs, notices, nil
}
