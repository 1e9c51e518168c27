package cycle

import (
	"math"
	"slices"
)

// chordError is how far a path may lie from the chord between two frames, as a fraction of its length.
const chordError = 0.3

// outline is a decimated trace, for coarse comparisons.
type outline []outlinePoint

type outlinePoint struct {
	pose vector
	// motion is the time, since the start of the trace, that the machine was seen to move.
	time, motion float64
	// afterGap is set if the way from the previous point is unknown.
	afterGap bool
}

// newOutline treats a step of over reach after a repeated row as a gap: the feed was stale.
func newOutline(t trace, size scale, reach float64) outline {
	const spacingFraction, maxSpacingSeconds = 0.004, 0.25
	points := outline{{pose: t[0].Pose, time: t[0].Time}}
	afterGap, keptTime := false, t[0].Time
	for i := 1; i < len(t); i++ {
		f, last := &t[i], &points[len(points)-1]
		distance := f.Pose.distance(last.pose)
		afterGap = afterGap || f.AfterGap || t.isStaleJump(i, reach)
		if distance <= size.RestRadius && i < len(t)-1 {
			keptTime = max(keptTime, f.Time-maxSpacingSeconds)
		} else if distance >= spacingFraction*size.Extent || f.Time-last.time >= maxSpacingSeconds || i == len(t)-1 {
			points = append(points, outlinePoint{f.Pose, f.Time, last.motion + min(f.Time-keptTime, max(maxSpacingSeconds, 1.5*size.Step)), afterGap})
			afterGap, keptTime = false, f.Time
		}
	}
	return points
}

func (t trace) isStaleJump(index int, reach float64) bool {
	return index > 1 && index < len(t) && slices.Equal(t[index-1].Pose, t[index-2].Pose) && t[index].Pose.distance(t[index-1].Pose) > reach
}

// indexAt returns the index of the first point at or after a time, or of the last point.
func (o outline) indexAt(time float64) int {
	index, _ := slices.BinarySearchFunc(o[:len(o)-1], time, func(p outlinePoint, time float64) int { return ifElse(p.time < time, -1, 1) })
	return index
}

// covers reports whether a pose may lie on the way to the point at index.
func (o outline) covers(index int, pose vector, radius float64) bool {
	longest := 0.0
	// The machine may have turned back between two points that are close together.
	for i := max(index-1, 1); i <= min(index+1, len(o)-1); i++ {
		longest = max(longest, ifElse(o[i].afterGap, 0, o[i].pose.distance(o[i-1].pose)))
	}
	_, squared := pose.project(o[index-1].pose, o[index].pose)
	return squared <= square(radius+chordError*longest)
}

// pass is the part of a span between two cuts.
type pass struct {
	span     *span
	from, to cut
	// first and last are the indices of the outline's points around it.
	first, last int
	gapCount    int
}

func newPass(s *span, from, to cut) pass {
	p := pass{span: s, from: from, to: to, first: max(s.outline.indexAt(from.departure)-1, 0), last: s.outline.indexAt(to.arrival)}
	for _, point := range s.outline[p.first+1 : max(p.last, p.first)+1] {
		p.gapCount += ifElse(point.afterGap && point.time > from.departure, 1, 0)
	}
	return p
}

func (p *pass) duration() float64 { return p.to.arrival - p.from.departure }

func (p *pass) motion() float64 {
	return p.span.outline[p.last].motion - p.span.outline[p.first].motion
}

// matches reports whether other is at the same poses at about the same times, apart from a spike.
func (p *pass) matches(other *pass, radius, step float64) bool {
	const maxProbes, maxMisses = 64, 1
	if p.from.node != other.from.node || p.to.node != other.to.node || math.Abs(other.duration()-p.duration()) > 0.1*p.duration()+2*step {
		return false
	}
	points, window, misses := p.span.outline, step+0.03*p.duration(), 0
	for i := other.first + 1; i < other.last && misses <= maxMisses; i += (other.last-other.first)/maxProbes + 1 {
		probe := &other.span.outline[i]
		time, covered := p.from.departure+(probe.time-other.from.departure)*p.duration()/max(other.duration(), step), false
		for index := max(points.indexAt(time-window), 1); index < len(points) && points[index-1].time <= time+window && !covered; index++ {
			covered = points[index].afterGap || points.covers(index, probe.pose, radius)
		}
		misses += ifElse(covered, 0, ifElse(other.last-other.first > 16, 1, 2))
	}
	return misses <= maxMisses
}

// groupRuns groups the indices of the traces that hold the same task: most of one lies on the other.
func groupRuns(traces []trace, s *space) (groups [][]int) {
	const minOverlap, maxCompared = 0.8, 3
	size := measureScale(traces, s)
	outlines := mapSlice(traces, func(t trace) []outline {
		return mapSlice(t.splitSpans(), func(span trace) outline { return newOutline(span, size, maxMagnitude) })
	})
	for run := range traces {
		index := slices.IndexFunc(groups, func(group []int) bool {
			return slices.ContainsFunc(group[:min(len(group), maxCompared)], func(other int) bool {
				radius := matchFraction * size.Extent
				return overlap(outlines[run], outlines[other], radius) >= minOverlap || overlap(outlines[other], outlines[run], radius) >= minOverlap
			})
		})
		if index < 0 {
			index, groups = len(groups), append(groups, nil)
		}
		groups[index] = append(groups[index], run)
	}
	return groups
}

// overlap returns the fraction of the points of run that lie on other.
func overlap(run, other []outline, radius float64) float64 {
	const probeCount = 100
	points, covered := slices.Concat(run...), 0.0
	for probe := 0; probe < probeCount && len(points) > 0; probe++ {
		pose := points[quasiRandomIndex(probe, len(points))].pose
		if slices.ContainsFunc(other, func(o outline) bool {
			index := 1
			for index < len(o) && !o.covers(index, pose, radius) {
				index++
			}
			return index < len(o)
		}) {
			covered++
		}
	}
	return covered / probeCount
}
