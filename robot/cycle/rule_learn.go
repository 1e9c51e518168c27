package cycle

import (
	"cmp"
	"math"
	"slices"
)

// maxChanceProbability is how likely it may be that an order of moves, which training always kept, was kept
// by chance.
const maxChanceProbability = 1e-3

// choice is one step from a move to the next in training, with its history.
type choice struct {
	next   int
	moves  []int
	inputs []float64
}

// learnRules finds for each move what decides the next one.
func (p *program) learnRules(choices [][]choice) {
	for i := range p.Moves {
		var atNode []choice
		for j := range p.Moves {
			if p.Moves[j].To == p.Moves[i].To {
				atNode = append(atNode, choices[j]...)
			}
		}
		if m := &p.Moves[i]; len(m.successors) > 1 && len(choices[i]) > 0 {
			// If inputs alone decide at this node, they do so whichever move led there.
			if m.Rule = p.learnRule(m.successors, atNode, atNode, 0); !m.Rule.readsInputs() || m.Rule.Unexplained {
				m.Rule = p.learnRule(m.successors, choices[i], atNode, maxRuleDepth)
			}
		}
	}
}

func (p *program) learnRule(next []int, choices, atNode []choice, depth int) *rule {
	l := ruleLearner{moves: len(p.Moves), depth: depth}
	r := l.growTree(choices, 0)
	l.markForbidden(next, l.count(atNode), l.count(choices))
	r.Unexplained = slices.ContainsFunc(l.leaves, func(at leaf) bool { return at.moveCounts.entropy() > 0 })
	return r
}

type ruleLearner struct {
	moves int
	// depth is how many moves back a split may look.
	depth  int
	leaves []leaf
}

type leaf struct {
	rule       *rule
	moveCounts moveCounts
}

// moveCounts holds how often each move came next.
type moveCounts []float64

func (l *ruleLearner) count(choices []choice) moveCounts {
	c := make(moveCounts, l.moves)
	for _, choice := range choices {
		c[choice.next]++
	}
	return c
}

func (c moveCounts) total() (sum float64) {
	for _, count := range c {
		sum += count
	}
	return sum
}

// entropy returns the nats needed to tell which move came each time.
func (c moveCounts) entropy() (nats float64) {
	total := c.total()
	for _, count := range c {
		if count > 0 {
			nats -= count * math.Log(count/total)
		}
	}
	return nats
}

// gain returns the nats saved by telling a part from the rest.
func (c moveCounts) gain(part moveCounts) float64 {
	rest := slices.Clone(c)
	for i := range rest {
		rest[i] -= part[i]
	}
	return c.entropy() - part.entropy() - rest.entropy()
}

func (l *ruleLearner) growTree(choices []choice, level int) *rule {
	const maxTreeDepth = 40
	r := &rule{}
	if l.count(choices).entropy() > 0 && level < maxTreeDepth {
		r.Splits = l.bestSplits(choices)
	}
	if len(r.Splits) == 0 {
		l.leaves = append(l.leaves, leaf{r, l.count(choices)})
		return r
	}
	var matching, others []choice
	for _, c := range choices {
		if yes, no := r.Splits[0].evaluate(c.moves, c.inputs); !no {
			matching = append(matching, c)
		} else if !yes {
			others = append(others, c)
		}
	}
	r.Yes, r.No = l.growTree(matching, level+1), l.growTree(others, level+1)
	return r
}

// markForbidden fills in the leaves. A move that was seen to be taken by chance, like an extra move for a
// slow conveyor, stays allowed everywhere.
func (l *ruleLearner) markForbidden(next []int, atNode, afterMove moveCounts) {
	for _, move := range next {
		free := slices.ContainsFunc(l.leaves, func(at leaf) bool { return at.moveCounts[move] > 0 && at.moveCounts.entropy() > 0 })
		byChance := math.Pow(1-atNode[move]/atNode.total(), afterMove.total())
		if free || afterMove[move] == 0 && byChance > maxChanceProbability {
			continue
		}
		for _, at := range l.leaves {
			if at.moveCounts[move] == 0 {
				at.rule.Forbidden = append(at.rule.Forbidden, move)
			}
		}
	}
}

// bestSplits returns the split that has the highest information gain, if that is significant, and any
// others of the inputs that divide the choices alike.
func (l *ruleLearner) bestSplits(choices []choice) []split {
	var best split
	bestGain := -math.Log(maxChanceProbability)
	found := false
	consider := func(p split, gain float64) {
		if gain > bestGain {
			best, bestGain, found = p, gain, true
		}
	}
	inputs := make([]split, len(choices[0].inputs))
	for input := range inputs {
		var gain float64
		inputs[input], gain = l.bestInputSplit(choices, input)
		consider(inputs[input], gain)
	}
	for depth := 2; depth <= l.depth; depth++ {
		known := slices.DeleteFunc(slices.Clone(choices), func(c choice) bool { return len(c.moves) < depth })
		after := make([]moveCounts, l.moves)
		for _, c := range known {
			move := c.moves[len(c.moves)-depth]
			if after[move] == nil {
				after[move] = make(moveCounts, l.moves)
			}
			after[move][c.next]++
		}
		all := l.count(known)
		for move, part := range after {
			if part != nil {
				// There are ever more splits to try further back, so each needs a higher gain.
				consider(split{Depth: depth, Move: move}, all.gain(part)-2*math.Log(float64(depth)))
			}
		}
	}
	if !found {
		return nil
	}
	splits := []split{best}
	for _, other := range inputs {
		if best.Depth == 0 && other != best && other.Low < other.High && isSameReading(best.Input, other.Input, len(inputs)) && splitsAgree(choices, &best, &other) {
			splits = append(splits, other)
		}
	}
	return splits
}

// isSameReading reports whether two of a history's inputs are readings at the start of the same move.
func isSameReading(a, b, all int) bool {
	inputs := all / inputViewCount / inputLagCount
	a, b = a/inputs, b/inputs
	return a/inputViewCount == b/inputViewCount && a%inputViewCount != atPeak && b%inputViewCount != atPeak
}

func splitsAgree(choices []choice, a, b *split) bool {
	return !slices.ContainsFunc(choices, func(c choice) bool {
		aYes, aNo := a.evaluate(c.moves, c.inputs)
		bYes, bNo := b.evaluate(c.moves, c.inputs)
		return aYes != aNo && bYes != bNo && aYes != bYes
	})
}

// bestInputSplit finds the best threshold on an input.
func (l *ruleLearner) bestInputSplit(choices []choice, input int) (best split, gain float64) {
	known := slices.DeleteFunc(slices.Clone(choices), func(c choice) bool { return math.IsNaN(c.inputs[input]) })
	slices.SortStableFunc(known, func(a, b choice) int { return cmp.Compare(a.inputs[input], b.inputs[input]) })
	all, below, tried := l.count(known), make(moveCounts, l.moves), 0.0
	for i := 1; i < len(known); i++ {
		below[known[i-1].next]++
		if low, high := known[i-1].inputs[input], known[i].inputs[input]; low < high {
			tried++
			if next := all.gain(below); next > gain {
				best, gain = split{Input: input, Low: low, High: high}, next
			}
		}
	}
	// The true threshold of a continuous input may lie a few values to either side.
	if tried > float64(len(known))/4 && best.Low < best.High {
		spacing := (known[len(known)-1].inputs[input] - known[0].inputs[input]) / tried
		if best.High-best.Low < 10*spacing {
			best.Low, best.High = best.Low-3*spacing, best.High+3*spacing
		}
	}
	return best, gain - math.Log(max(tried, 1))
}
