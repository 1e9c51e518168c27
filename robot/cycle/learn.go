package cycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/stats"
)

const (
	// minCycles is the number of cycles that a program needs.
	minCycles = 3
	// With under fewPasses of a move, a large residual is more likely a gap in its path than an outlier.
	fewPasses = 10
	// maxTrainingNovelty is the fraction of motion that may occur only once in a repeating task.
	maxTrainingNovelty = 0.4
)

var recordingAdvice = fmt.Sprintf("record at least %d whole cycles of each branch, one in each file or several in a row, and 20 or more to catch small changes", minCycles)

// learner builds one program from its traces.
type learner struct {
	*program
	space  *space
	traces []trace
	fits   []*moveFit
	// settling is how far the machine still creeps at a stop. One that does is held by friction and
	// load, and its stops differ from day to day by a few times as much.
	settling float64
	// locations holds each trace's frames as located on paths that were fitted without them.
	locations [][]localizedFrame
}

func learnProgram(ctx context.Context, s *space, traces []trace) (*program, error) {
	l := &learner{program: &program{Scale: measureScale(traces, s), MotionTime: maxMagnitude}, space: s}
	if l.Scale.Extent < 5*l.Scale.RestRadius {
		return nil, errors.New("the machine does not move in the training data")
	}
	l.OnChange = !s.Layout.NoClock && isReportOnChange(traces, l.Scale)
	l.traces = mapSlice(traces, func(t trace) trace { return t.markGaps(l.Scale.Step, l.OnChange) })
	if err := l.learnGraph(ctx); err != nil {
		return nil, err
	}
	l.localizeTraces()
	if err := l.learnCycle(); err != nil {
		return nil, err
	}
	for _, stage := range []func(){l.learnTolerances, l.localizeTraces, l.learnPassCharts, l.learnCycleCharts} {
		if stage(); ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	if err := l.verify(); err != nil {
		return nil, err
	}
	for i := range l.Moves {
		l.Moves[i].foldKnots = nil
	}
	return l.program, nil
}

// learnGraph fits a move to each cluster of passes that the more frequent moves do not explain.
func (l *learner) learnGraph(ctx context.Context) error {
	var spans []*span
	reach := maxStride(l.traces, l.Scale)
	for _, t := range l.traces {
		spans = append(spans, mapSlice(t.splitSpans(), func(frames trace) *span { return newSpan(frames, l.Scale, reach) })...)
	}
	if len(spans) == 0 {
		return errors.New("the recordings hold no samples of the machine running")
	}
	result := segment(ctx, spans, l.Scale)
	if result.novelty > maxTrainingNovelty {
		return cmp.Or(ctx.Err(), fmt.Errorf("found no repeating task: only %.0f %% of the motion occurs twice; %s", 100*(1-result.novelty), recordingAdvice))
	}
	l.Scale.MatchRadius = max(result.radius, matchFraction*l.Scale.Extent)
	slices.SortStableFunc(result.clusters, func(a, b []pass) int { return cmp.Or(len(b)-len(a), cmp.Compare(a[0].duration(), b[0].duration())) })
	for _, cluster := range result.clusters {
		// A rare pass that has a gap, or that no move leads to, is the way back from an interruption.
		isReachable := slices.ContainsFunc(result.clusters, func(other []pass) bool { return other[0].to.node == cluster[0].from.node && other[0].gapCount == 0 })
		if ctx.Err() != nil || len(cluster) < minObservations && len(l.Moves) > 0 && (cluster[0].gapCount > 0 || !isReachable) || cluster[0].isExplainedBy(l.program) {
			continue
		}
		fit := newMoveFit(cluster, l.Scale)
		fit.run()
		l.Moves, l.fits, l.settling = append(l.Moves, fit.move), append(l.fits, fit), max(l.settling, fit.settling())
		l.link()
	}
	return ctx.Err()
}

func (l *learner) localizeTraces() {
	l.link()
	l.locations = slices.Grow(l.locations, len(l.traces))[:len(l.traces)]
	for i, t := range l.traces {
		l.locations[i] = slices.Grow(l.locations[i][:0], len(t))
		l.localize(t, nil, func(f *localizedFrame) { l.locations[i] = append(l.locations[i], *f) })
	}
}

// extract runs a fresh feature extractor over each trace. onFrame follows each frame's measurements.
func (l *learner) extract(onMeasurement func(*featureExtractor, *measurement), onFrame func(*featureExtractor, *localizedFrame)) {
	for _, locations := range l.locations {
		e := newExtractor(l.program, l.space)
		e.bind(l.program, l.space, func(m *measurement) { onMeasurement(&e, m) })
		for i := range locations {
			e.add(&locations[i])
			onFrame(&e, &locations[i])
		}
		e.finish(0)
	}
}

// learnTolerances sets how far frames may be from each section.
func (l *learner) learnTolerances() {
	type sectionDistances struct {
		all []float64
		// sustained is the largest distance that a whole excursion's frames exceeded.
		sustained, largest float64
	}
	distances := mapSlice(l.Moves, func(m move) []sectionDistances { return make([]sectionDistances, len(m.Sections)) })
	window := make([]float64, excursionFrameCount(l.Scale.Step))
	l.extract(func(*featureExtractor, *measurement) {}, func(e *featureExtractor, f *localizedFrame) {
		if f.stationary {
			return
		}
		usable := f.Move >= 0 && !e.Grace.Strayed && (len(l.fits[f.Move].passes) < fewPasses || f.Distance < 3*l.offPathDistance(l.Moves[f.Move].stateAt(f.Phase)))
		if window = append(window[1:], ifElse(usable, f.Distance, 0)); usable {
			d := &distances[f.Move][l.Moves[f.Move].sectionIndex(f.Phase)]
			*d = sectionDistances{append(d.all, f.Distance), max(d.sustained, slices.Min(window)), max(d.largest, f.Distance)}
		}
	})
	minTolerance := max(6*l.space.MinOffsets[0], 1.5*slices.Max(l.space.MinOffsets), l.Scale.RestRadius)
	for i, fit := range l.fits {
		sections, passCount := l.Moves[i].Sections, float64(len(fit.passes))
		typical := stats.Median(mapSlice(distances[i], func(d sectionDistances) float64 { return stats.Median(d.all) }))
		for j := range sections {
			tolerance, largest := max(minTolerance, 8*stats.Median(distances[i][j].all), 6*typical), 0.0
			// An excursion that ends in one section may have begun in the previous one.
			for _, d := range distances[i][max(j-1, 0):min(j+2, len(sections))] {
				tolerance, largest = max(tolerance, limitMargins[0]*d.sustained), max(largest, d.largest)
			}
			unseen, _ := fit.unseenError(j)
			tolerance = tolerance*(1+2/passCount) + max(min(2*unseen, l.Scale.MatchRadius), unseen)
			if passCount < minObservations || len(distances[i][j].all) == 0 {
				tolerance = max(tolerance, l.Scale.MatchRadius)
			}
			// Few samples leave a path so coarse that the tracker may take one part of it for another.
			sections[j] = section{Tolerance: tolerance, MaxDistance: 2 * max(tolerance, largest+unseen), MaxJump: 40 * l.Scale.Step / passCount}
		}
	}
}

// verify checks the training data with the program, and refuses a program that cannot follow it.
func (l *learner) verify() error {
	const maxSuspectFraction = 0.2
	if err := l.validate(l.space); err != nil {
		return err
	}
	var checked, total, cycleCount float64
	for _, locations := range l.locations {
		c := newChecker(&model{Space: *l.space}, l.program, l.space.Layout.NoClock)
		for i := range locations {
			c.checkFrame(&locations[i])
		}
		c.finish()
		checked, total = checked+c.Coverage.Checked, total+c.Coverage.Checked+c.Coverage.Unlocated
		cycleCount += float64(len(c.Aggregator.Cycles))
		l.SuspectCycleCount += len(filterSlice(c.Aggregator.Cycles, func(cycle detect.Cycle) bool { return cycle.Verdict == detect.Tampered }))
	}
	if checked < detect.MinCoverage*total || float64(l.SuspectCycleCount) > max(maxSuspectFraction*cycleCount, 1) {
		return fmt.Errorf("the learned task does not explain its own recordings: it follows %.0f %% of the motion and flags %d of %.0f cycles; "+
			"leave out or announce set-up and manual work, and %s", math.Floor(100*checked/total), l.SuspectCycleCount, cycleCount, recordingAdvice)
	}
	return nil
}
