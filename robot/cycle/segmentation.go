package cycle

import (
	"cmp"
	"context"
	"slices"
)

// matchFraction is the smallest MatchRadius, as a fraction of the task's extent.
const matchFraction = 0.015

// segmentation is one way to divide spans into passes of moves.
type segmentation struct {
	// radius is the distance within which poses were matched.
	radius float64
	// clusters holds the passes of each move. The first of each is the one that others were matched with.
	clusters [][]pass
	// cost is the seconds of motion that it takes to describe the spans: each move once, and what is in none.
	cost float64
	// novelty is the fraction of motion that was seen only once. By Good and Turing, it estimates the
	// fraction of future motion that will be new.
	novelty float64
}

// segment divides the spans into moves, at the finest radius at which nearly all of them repeat. A
// task whose points scatter, as when a camera guides it, needs a coarser one.
func segment(ctx context.Context, spans []*span, size scale) (best segmentation) {
	const maxNovelty = 0.03
	bestIsTight := false
	for _, fraction := range []float64{0.003, matchFraction, 0.04, 0.12} {
		radius := max(fraction*size.Extent, 4*size.RestRadius)
		cuts, nodeCount, scatter := cutAtStops(spans, size, radius)
		next := clusterPasses(spans, addGates(ctx, spans, cuts, nodeCount, radius, size.Step), radius, size.Step)
		if !bestIsTight || next.novelty < best.novelty-maxNovelty {
			// Rests that fill their clusters have been cut out of a wider cloud.
			best, bestIsTight = next, scatter < radius/2
		}
		if bestIsTight && best.novelty <= maxNovelty || ctx.Err() != nil {
			break
		}
	}
	return best
}

// addGates adds nodes while each shortens the description by a quarter. That cuts a task without stops
// into cycles, and a pattern that recurs between two stops into its repetitions.
func addGates(ctx context.Context, spans []*span, cuts [][]cut, firstNode int, radius, step float64) [][]cut {
	const maxGates, maxSearchPoints = 4, 24_000
	// Gates are tried on an excerpt.
	var excerpt []*span
	for remaining := maxSearchPoints; remaining > 1 && len(excerpt) < len(spans); remaining -= len(excerpt[len(excerpt)-1].outline) {
		s := *spans[len(excerpt)]
		s.outline = s.outline[:min(len(s.outline), remaining)]
		excerpt = append(excerpt, &s)
	}
	withGate := func(spans []*span, g *gate) (result [][]cut) {
		for i, s := range spans {
			own := filterSlice(cuts[i], func(c cut) bool { return c.arrival <= s.outline[len(s.outline)-1].time })
			if g != nil {
				own = s.cutAtGate(own, *g, radius)
			}
			result = append(result, own)
		}
		return result
	}
	// A stop at which the machine rests only sometimes, or briefly, may need a cut at every visit.
	cost := clusterPasses(excerpt, withGate(excerpt, nil), radius, step).cost
	for _, g := range proposeStopGates(cuts, step) {
		if next := clusterPasses(excerpt, withGate(excerpt, &g), radius, step).cost; next < 0.9*cost {
			cuts, cost = withGate(spans, &g), next
		}
	}
	gates := proposeGates(excerpt)
	for node := firstNode; node < firstNode+maxGates; node++ {
		var best *gate
		targetCost := 0.75 * clusterPasses(excerpt, withGate(excerpt, nil), radius, step).cost
		for i := 0; i < len(gates) && ctx.Err() == nil; i++ {
			gates[i].node = node
			// Gates come in order of preference, so a later one must be clearly better.
			if cost := clusterPasses(excerpt, withGate(excerpt, &gates[i]), radius, step).cost; cost < targetCost {
				best, targetCost = &gates[i], 0.9*cost
			}
		}
		if best == nil {
			break
		}
		cuts = withGate(spans, best)
	}
	return cuts
}

func clusterPasses(spans []*span, cuts [][]cut, radius, step float64) segmentation {
	result := segmentation{radius: radius}
	var passes []pass
	for i, s := range spans {
		for j := 1; j < len(cuts[i]); j++ {
			p := newPass(s, cuts[i][j-1], cuts[i][j])
			// A rest that noise or a spike has split is no move.
			if p.from.node != p.to.node || p.duration() > 2.5*step && slices.ContainsFunc(s.outline[p.first+1:max(p.last, p.first+1)], func(point outlinePoint) bool { return point.pose.distance(p.from.pose) > 2*radius }) {
				passes = append(passes, p)
			}
		}
	}
	slices.SortStableFunc(passes, func(a, b pass) int { return cmp.Compare(a.gapCount, b.gapCount) })
	for _, p := range passes {
		if index := slices.IndexFunc(result.clusters, func(cluster []pass) bool { return cluster[0].matches(&p, radius, step) }); index >= 0 {
			result.clusters[index] = append(result.clusters[index], p)
		} else if len(result.clusters) < maxMoves {
			result.clusters = append(result.clusters, []pass{p})
		}
	}
	result.measure(spans, cuts)
	return result
}

func (s *segmentation) measure(spans []*span, cuts [][]cut) {
	var total, novel, longest float64
	for _, cluster := range s.clusters {
		// A gap may have hidden the cuts that would make a pass repeat.
		motion := cluster[0].motion() * ifElse(len(cluster) == 1 && cluster[0].gapCount > 0, 0.25, 1)
		s.cost, total = s.cost+motion, total+motion*float64(len(cluster))
		novel, longest = novel+ifElse(len(cluster) == 1 && cluster[0].gapCount == 0, motion, 0), max(longest, ifElse(len(cluster) > 1, motion, 0))
	}
	for i, span := range spans {
		points := span.outline
		// A span may begin and end in mid-move.
		uncut := max(points[len(points)-1].motion-2*longest, 0)
		if len(cuts[i]) > 0 {
			head, tail := points[points.indexAt(cuts[i][0].arrival)].motion, points[len(points)-1].motion-points[points.indexAt(cuts[i][len(cuts[i])-1].departure)].motion
			uncut = max(head-longest, 0) + max(tail-longest, 0)
		}
		s.cost, total, novel = s.cost+uncut, total+uncut, novel+uncut
	}
	s.novelty = ifElse(total > 0, novel/total, 1)
}
