package cycle

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/tellwatt/tellwatt/internal/stats"
)

// span is a part of a trace in which the program runs.
type span struct {
	frames  trace
	outline outline
	// rests holds all of its rests and its two ends, without nodes.
	rests []cut
}

// cut is a visit to a node. If the machine rests there, departure is later than arrival.
type cut struct {
	node               int
	arrival, departure float64
	pose               vector
	// isStop is set for a rest or the end of a span, and isStale if the rest ends in a stale jump.
	isStop, isStale bool
}

func newSpan(t trace, size scale, reach float64) *span {
	s := &span{frames: t, outline: newOutline(t, size, reach)}
	// extend returns the frames around index that lie within radius of center.
	extend := func(index int, center vector, radius float64) (first, last int) {
		first, last = index, index
		for first > 0 && t[first-1].Pose.distance(center) <= radius {
			first--
		}
		for last < len(t)-1 && t[last+1].Pose.distance(center) <= radius {
			last++
		}
		return first, last
	}
	var run stationaryRun
	for i := 0; i < len(t); i++ {
		run.add(&t[i], run.contains(t[i].Pose, size.RestRadius))
		isEnd := i == 0 || i == len(t)-1
		if !isEnd && (!run.isRest() || run.contains(t[i+1].Pose, size.RestRadius)) {
			continue
		}
		first, last := extend(i, run.Center, 1.5*size.RestRadius)
		// Slow motion also stays within the radius for a while, but three times as long in three times that.
		if outerFirst, outerLast := extend(i, run.Center, 4.5*size.RestRadius); isEnd || t[last].Time-t[first].Time >= 0.55*(t[outerLast].Time-t[outerFirst].Time) {
			s.rests = append(s.rests, cut{arrival: t[first].Time, departure: t[last].Time, pose: trimmedMean(run.Poses), isStop: true, isStale: t.isStaleJump(last+1, reach)})
			i, run.Count = last, 0
		}
	}
	return s
}

// cutAtStops cuts the spans at the poses where the machine regularly rests, or where recordings
// regularly begin or end. It also returns the number of those nodes, and how far their rests scatter.
func cutAtStops(spans []*span, size scale, radius float64) (cuts [][]cut, nodeCount int, scatter float64) {
	type cluster struct {
		center                       vector
		count, staleCount, longCount float64
	}
	var clusters []cluster
	cuts = mapSlice(spans, func(s *span) []cut { return slices.Clone(s.rests) })
	for _, rests := range cuts {
		for i := range rests {
			rest := &rests[i]
			if rest.node = slices.IndexFunc(clusters, func(c cluster) bool { return c.center.distance(rest.pose) <= radius }); rest.node < 0 && len(clusters) < maxMoves {
				rest.node, clusters = len(clusters), append(clusters, cluster{center: slices.Clone(rest.pose)})
			}
			if rest.node >= 0 {
				c := &clusters[rest.node]
				c.count, c.staleCount = c.count+1, c.staleCount+ifElse(rest.isStale, 1.0, 0)
				c.longCount += ifElse(!rest.isStale && rest.departure-rest.arrival >= max(2*minRestSeconds, 1.5*size.Step), 1.0, 0)
				c.center.blend(rest.pose, 1/c.count)
			}
		}
	}
	isNode := mapSlice(clusters, func(c cluster) bool {
		if c.count < 2 {
			return false
		}
		visits := countVisits(spans, c.center, radius)
		return c.count >= 0.8*visits || c.count-c.staleCount >= max(0.5*visits, 2) || c.longCount >= max(0.15*visits, minObservations)
	})
	var distances []float64
	for i := range cuts {
		cuts[i] = slices.DeleteFunc(cuts[i], func(c cut) bool { return c.node < 0 || !isNode[c.node] })
		distances = append(distances, mapSlice(cuts[i], func(c cut) float64 { return c.pose.distance(clusters[c.node].center) })...)
	}
	return cuts, len(clusters), stats.Quantile(distances, 0.9)
}

func countVisits(spans []*span, center vector, radius float64) (visits float64) {
	for _, s := range spans {
		inside := false
		for i := 1; i < len(s.outline); i++ {
			_, squared := center.project(s.outline[i-1].pose, s.outline[i].pose)
			visits += ifElse(squared <= square(radius) && !inside, 1.0, 0)
			inside = squared <= square(ifElse(inside, 2*radius, radius))
		}
	}
	return visits
}

// gate is a node that the machine passes without resting. Its heading is nil at a turning point.
type gate struct {
	pose, heading vector
	node          int
	// isStop is set if the machine rests there, perhaps too briefly to be seen.
	isStop bool
	// needsTurn excludes the visits that pass straight through.
	needsTurn bool
}

// proposeStopGates returns a gate for each node, for the visits on which no rest was seen there.
func proposeStopGates(cuts [][]cut, step float64) (gates []gate) {
	const maxGates = 24
	for _, c := range slices.Concat(cuts...) {
		index := slices.IndexFunc(gates, func(g gate) bool { return g.node == c.node })
		if index < 0 && len(gates) < maxGates {
			index, gates = len(gates), append(gates, gate{pose: c.pose, node: c.node, isStop: true, needsTurn: true})
		}
		if index >= 0 && c.departure-c.arrival < 1.5*max(step, minRestSeconds) && c.departure > c.arrival {
			// So brief a rest can fall between two frames.
			gates[index].needsTurn = false
		}
	}
	return gates
}

// proposeGates returns the first pose, some turning points and some poses spread over the motion.
func proposeGates(spans []*span) []gate {
	const maxTurns, maxPassed, tryCount = 4, 24, 400
	points := slices.Concat(mapSlice(spans, func(s *span) outline { return s.outline })...)
	turns, passed := []gate{{pose: points[0].pose}}, []gate(nil)
	for try := 0; try < tryCount && len(points) > 2; try++ {
		window := points[quasiRandomIndex(try+1, len(points)-2):][:3]
		in, out := window[1].pose.minus(window[0].pose), window[2].pose.minus(window[1].pose)
		switch cosine := floats.Dot(in, out) / (in.norm() * out.norm()); {
		case window[1].afterGap || window[2].afterGap:
		case cosine < 0 && len(turns) <= maxTurns:
			turns = append(turns, gate{pose: window[1].pose})
		case cosine > 0.8 && len(passed) < maxPassed:
			heading := window[2].pose.minus(window[0].pose)
			passed = append(passed, gate{pose: window[1].pose, heading: heading.scaled(1 / heading.norm())})
		}
	}
	return append(turns, passed...)
}

// cutAtGate returns cuts with one more at each closest approach of s to the gate, unless that visit
// has a cut already.
func (s *span) cutAtGate(cuts []cut, g gate, radius float64) []cut {
	result := slices.Clone(cuts)
	best, nearest, entry, exitRadius := cut{node: g.node, pose: g.pose, isStop: g.isStop}, math.Inf(1), 0.0, 0.0
	for i := 1; i < len(s.outline); i++ {
		a, b := &s.outline[i-1], &s.outline[i]
		fraction, squared := g.pose.project(a.pose, b.pose)
		length, outside := b.pose.distance(a.pose), math.IsInf(nearest, 1)
		if reach := radius + chordError*length; squared < min(nearest, square(reach)) && !b.afterGap &&
			(g.heading == nil || floats.Dot(b.pose, g.heading)-floats.Dot(a.pose, g.heading) >= 0.7*length) {
			best.arrival = a.time + fraction*(b.time-a.time)
			best.departure, nearest = best.arrival, squared
			entry, exitRadius = ifElse(outside, a.time, entry), max(ifElse(outside, 0, exitRadius), 2*reach)
		}
		if !math.IsInf(nearest, 1) && (b.pose.distance(g.pose) > exitRadius || i == len(s.outline)-1) {
			in, out := g.pose.minus(s.outline[max(s.outline.indexAt(entry)-1, 0)].pose), b.pose.minus(g.pose)
			isStraight := floats.Dot(in, out) > 0.8*in.norm()*out.norm()
			if next, _ := slices.BinarySearchFunc(cuts, entry, func(c cut, time float64) int { return cmp.Compare(c.departure, time) }); (next == len(cuts) || cuts[next].arrival > b.time) && (!g.needsTurn || !isStraight) {
				result = append(result, best)
			}
			nearest = math.Inf(1)
		}
	}
	slices.SortStableFunc(result, func(a, b cut) int { return cmp.Compare(a.arrival, b.arrival) })
	return result
}
