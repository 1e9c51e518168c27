package cycle

import (
	"cmp"
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/internal/stats"
)

const (
	// foldCount is the number of cross-validation folds.
	foldCount = 3
	// A path is fitted to at most maxFittedPasses, and to fewer long ones, up to about maxFittedFrames.
	maxFittedPasses, maxFittedFrames = 120, 20_000
	maxKnots                         = 20_000
	// A section lasts sectionSeconds or sectionFrames, whichever is longer.
	sectionSeconds, sectionFrames, maxSections = 0.3, 3, 400
)

// fitSample is a training pose with its phase.
type fitSample struct {
	pose  vector
	phase float64
	fold  uint8
}

// moveFit finds one path through all passes of a move. Each pass is sampled at other phases, so
// together they resolve the path far better than any one of them.
type moveFit struct {
	move
	size   scale
	passes []pass
	// samples is sorted by phase, and includes start and end.
	samples    []fitSample
	start, end vector
}

// newMoveFit starts from the typical pass of a cluster.
func newMoveFit(cluster []pass, size scale) *moveFit {
	complete := filterSlice(cluster, func(p pass) bool { return p.gapCount == cluster[0].gapCount })
	slices.SortStableFunc(complete, func(a, b pass) int { return cmp.Compare(a.duration(), b.duration()) })
	exemplar := complete[len(complete)/2]
	f := &moveFit{size: size, From: exemplar.from.node, To: exemplar.to.node, Duration: max(exemplar.duration(), size.Step/2)}
	f.IsRare = len(cluster) < minObservations
	f.start = meanVector(mapSlice(cluster, func(p pass) vector { return p.from.pose }))
	f.end = meanVector(mapSlice(cluster, func(p pass) vector { return p.to.pose }))
	if exemplar.to.isStop {
		waits := mapSlice(cluster, func(p pass) float64 { return p.to.departure - p.to.arrival })
		f.Stop = &stop{Pose: f.end, ShortWait: stats.Quantile(waits, 0.1), LongWait: stats.Quantile(waits, 0.9)}
	}
	count := min(len(cluster), clamp(int(maxFittedFrames*size.Step/f.Duration), 4*foldCount, maxFittedPasses))
	for i := range count {
		f.passes = append(f.passes, cluster[i*len(cluster)/count])
	}
	f.Knots = make([]vector, int(clamp(f.Duration/max(size.Step/float64(clamp(count, 4, 8)), 0.01), 4, maxKnots))+1)
	f.Sections = make([]section, int(clamp(f.Duration/max(sectionSeconds, sectionFrames*size.Step), 1, maxSections)))
	frames := exemplar.span.frames.between(exemplar.from.departure, exemplar.to.arrival)
	f.refit(mapSlice(frames, func(frame frame) fitSample { return fitSample{frame.Pose, frame.Time - exemplar.from.departure, 0} }))
	f.setTolerances(nil)
	return f
}

// linked returns a program of this move alone.
func (f *moveFit) linked() *program {
	p := &program{Scale: f.size, Moves: []move{f.move}, MotionTime: maxMagnitude}
	p.Moves[0].From, p.Moves[0].To, p.Moves[0].Stop = 0, 1, nil
	p.link()
	return p
}

// run alternates between aligning the passes to the path and fitting the path to them. Phases follow
// first from each frame's time, which resolves corners that one pass cuts, and then from its pose,
// which removes the jitter of timestamps.
func (f *moveFit) run() {
	for _, poseWeight := range ifElse(f.size.Step < 0.04, []float64{0, 1}, []float64{0, 0, 0.5, 1, 1}) {
		p, distances := f.linked(), make([][]float64, len(f.Sections))
		var samples []fitSample
		for i, pass := range f.passes {
			frames := pass.span.frames.between(pass.from.departure, pass.to.arrival)
			locations := make([]localizedFrame, 0, len(frames))
			p.localize(frames, []hypothesis{{}}, func(location *localizedFrame) { locations = append(locations, *location) })
			for j := range locations {
				location := &locations[j]
				if location.stationary || location.Move < 0 || location.Distance > 2*p.offPathDistance(p.Moves[0].stateAt(location.Phase)) {
					continue
				}
				phase := location.Time - smoothDelay(p, locations, j)
				phase += poseWeight * p.Moves[0].timingWeight(&location.hypothesis, f.size.Step, f.size.Step/4) * (location.Phase - phase)
				section := f.sectionIndex(location.Phase)
				samples, distances[section] = append(samples, fitSample{location.Pose, phase, uint8(i%foldCount + 1)}), append(distances[section], location.Distance)
			}
		}
		f.refit(samples)
		f.setTolerances(distances)
	}
	for fold := uint8(1); fold <= foldCount && len(f.passes) > 1; fold++ {
		f.foldKnots = append(f.foldKnots, f.regress(filterSlice(f.samples, func(s fitSample) bool { return s.fold != fold })))
	}
	for i, pass := range f.passes {
		frames := pass.span.frames.between(pass.from.departure, pass.to.arrival)
		for j := range frames {
			frames[j].fold = uint8(i%foldCount + 1)
		}
	}
}

// smoothDelay returns the mean of time minus phase around a frame, up to a rest or a jump.
func smoothDelay(p *program, locations []localizedFrame, index int) float64 {
	const halfWidth = 4
	var delay weightedSum
	for _, direction := range []int{-1, 1} {
		for i := index + max(direction, 0); i >= 0 && i < len(locations) && (i-index)*direction <= halfWidth; i += direction {
			location := &locations[i]
			if location.stationary || location.Move < 0 || i != index && locations[i+max(-direction, 0)].Jumped {
				break
			}
			weight := p.Moves[0].timingWeight(&location.hypothesis, p.Scale.Step, max(timestampJitter, 0.05*p.Scale.Step)) + 1e-4
			delay = weightedSum{delay.Sum + weight*(location.Time-location.Phase), delay.Weight + weight}
		}
	}
	return delay.Sum / delay.Weight
}

func (f *moveFit) refit(samples []fitSample) {
	samples = slices.DeleteFunc(samples, func(s fitSample) bool { return !(s.phase > 0 && s.phase < f.Duration) })
	f.samples = append(samples, fitSample{pose: f.start}, fitSample{pose: f.end, phase: f.Duration})
	slices.SortFunc(f.samples, func(a, b fitSample) int { return cmp.Compare(a.phase, b.phase) })
	f.Knots = f.regress(f.samples)
}

// regress fits each knot by local linear regression with a triangular kernel, which does not ring
// next to a rapid move as a spline would. The kernel reaches a sample on either side.
func (f *moveFit) regress(samples []fitSample) []vector {
	knots, interval, next := make([]vector, len(f.Knots)), f.Duration/float64(len(f.Knots)-1), 1
	moment := make(vector, len(f.start))
	for knot := range knots {
		phase := float64(knot) * interval
		for next < len(samples)-1 && samples[next].phase < phase {
			next++
		}
		// Each side has its own width, so that a gap on one side does not smooth the other.
		before, after := max(interval, 1.1*(phase-samples[next-1].phase)), max(interval, 1.1*(samples[next].phase-phase))
		first := next - 1
		for first > 0 && samples[first-1].phase > phase-before {
			first--
		}
		sum := make(vector, len(moment))
		var weights, sumX, sumXX float64
		clear(moment)
		for _, s := range samples[first:] {
			x := s.phase - phase
			if x >= after {
				break
			}
			weight := 1 - math.Abs(x)/ifElse(x < 0, before, after)
			weights, sumX, sumXX = weights+weight, sumX+weight*x, sumXX+weight*x*x
			for axis, value := range s.pose {
				sum[axis], moment[axis] = sum[axis]+weight*value, moment[axis]+weight*x*value
			}
		}
		meanX := sumX / weights
		for axis := range sum {
			slope := (moment[axis] - meanX*sum[axis]) / (sumXX - meanX*sumX + 1e-6*square(interval))
			// Rounding to a tenth of a micrometre halves the size of the stored model.
			sum[axis] = math.Round((sum[axis]/weights-slope*meanX)*1e4) / 1e4
		}
		knots[knot] = sum
	}
	return knots
}

// setTolerances sets the tolerances for the next alignment from each section's distances, or
// without any from the length of its chords.
func (f *moveFit) setTolerances(distances [][]float64) {
	for i := range f.Sections {
		tolerance := f.size.MatchRadius
		if distances == nil {
			f.interval = f.Duration / float64(len(f.Knots)-1)
			middle := f.sectionMiddle(i)
			tolerance = f.interpolate(f.Knots, middle-f.size.Step/2).distance(f.interpolate(f.Knots, middle+f.size.Step/2)) / 2
		} else if len(distances[i]) > 0 {
			tolerance = 8 * stats.Median(distances[i])
		}
		tolerance = max(tolerance, 2*f.size.RestRadius)
		f.Sections[i] = section{Tolerance: tolerance, MaxDistance: tolerance}
	}
}

// unseenError returns how far the true path may lie from the fitted one in a section because no
// sample fell there, as when a cycle lasts a whole number of steps. It also returns the widest
// interval without a sample, in steps.
func (f *moveFit) unseenError(section int) (distance, gap float64) {
	length := f.Duration / float64(len(f.Sections))
	from, to, bend, hidden := float64(section)*length, float64(section+1)*length, 0.0, 0.0
	i, _ := slices.BinarySearchFunc(f.samples, from, func(s fitSample, phase float64) int { return cmp.Compare(s.phase, phase) })
	// The intervals next to the ends include rest.
	for i = max(i, 2); i < len(f.samples)-1 && f.samples[i-1].phase < to; i++ {
		steps := (f.samples[i].phase - f.samples[i-1].phase) / f.size.Step
		if gap = max(gap, min(steps, 1)); steps > 1.6 {
			// Every pass had a dropout here.
			hidden = max(hidden, f.samples[i].pose.distance(f.samples[i-1].pose)*min(steps/8, 1))
		}
	}
	for phase := from; phase <= to; phase += max(f.interval, length/32) {
		_, squared := f.interpolate(f.Knots, phase).project(f.interpolate(f.Knots, phase-f.size.Step), f.interpolate(f.Knots, phase+f.size.Step))
		bend = max(bend, math.Sqrt(squared))
	}
	// A smooth arc's error over one step is a quarter of that over two. At a low rate it may be a corner.
	return bend*square(gap)*clamp(f.size.Step/0.1, 0.25, 1) + hidden, gap
}

// settling returns the mean creep during the rests after the passes, less what noise explains.
func (f *moveFit) settling() float64 {
	var creeps []vector
	for _, p := range f.passes {
		if frames := p.span.frames.between(p.to.arrival+minRestSeconds, p.to.departure-minRestSeconds); len(frames) > 1 {
			creeps = append(creeps, frames[len(frames)-1].Pose.minus(frames[0].Pose))
		}
	}
	if len(creeps) <= minObservations {
		return 0
	}
	mean, variance := meanVector(creeps), 0.0
	for _, creep := range creeps {
		variance += square(creep.distance(mean) / float64(len(creeps)))
	}
	return math.Sqrt(max(square(mean.norm())-6*variance, 0))
}

// isExplainedBy reports whether the graph of p already has a route with the path, the ends and about
// the timing of a pass.
func (candidate *pass) isExplainedBy(p *program) bool {
	var start []hypothesis
	for i := range p.Moves {
		if p.Moves[i].From == candidate.from.node {
			start = append(start, hypothesis{Move: i})
		}
	}
	frames := candidate.span.frames.between(candidate.from.departure, candidate.to.arrival)
	if len(start) == 0 || len(frames) == 0 {
		return false
	}
	var run stationaryRun
	var last hypothesis
	var advance, motion float64
	missed := false
	p.localize(frames, start, func(f *localizedFrame) {
		if dropout := f.AfterGap || run.isRest() && run.isFrozen(); !f.stationary && f.Move >= 0 {
			missed = missed || f.Jumped && !dropout || p.isOffPath(&f.hypothesis)
			if last = f.hypothesis; !run.isRest() && !dropout && run.Count > 0 {
				advance, motion = advance+f.Advance, motion+f.Time-run.Start
			}
		}
		if !f.isSpike {
			run.add(f.frame, f.stationary)
		}
	})
	m, margin := &p.Moves[last.Move], 2*stopMargin(p.Scale.Step)
	endsAtNode := m.To == candidate.to.node && last.Phase > m.Duration-margin || m.From == candidate.to.node && last.Phase < margin && advance > last.Phase+p.Scale.Step
	return !missed && endsAtNode && math.Abs(advance-motion) < 0.2*motion+2*p.Scale.Step
}
