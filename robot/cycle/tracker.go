package cycle

import (
	"cmp"
	"math"
	"slices"
)

// The tracker's costs are negative log-likelihoods, in nats.
const (
	// A hypothesis survives within beamWidth of the best one, or wideBeamWidth while that is off its path.
	beamWidth, wideBeamWidth = 9.0, 26.0
	// maxEmissionCost bounds what one frame can count against a hypothesis.
	maxEmissionCost = 12.0
	// jumpCost is for continuing anywhere in the graph, and gapJumpCost for that after a dropout.
	jumpCost, gapJumpCost = 20.0, 2.0
	// missedStopCost is for passing a stop without resting, and restCost for each stage of a rest in mid-move.
	missedStopCost, restCost = 5.0, 4.0
)

const (
	// independentSeconds is the interval at which frames count as independent evidence.
	independentSeconds = 0.08
	// maxSpeedFactor is how much faster than in training the machine can be tracked without a jump.
	maxSpeedFactor = 2.5
	// timestampJitter is the assumed error of a timestamp, in seconds.
	timestampJitter = 0.01
	maxHypotheses   = 24
	maxHops         = 3
	// At most maxLagFrames, or maxLagSeconds, wait for competing hypotheses to be resolved.
	maxLagFrames, maxLagSeconds = 512, 12.0
)

// hypothesis is one possible location in the graph.
type hypothesis struct {
	// Move is -1 if no path is near. Distance is measured from the path.
	Move            int
	Phase, Distance float64
	Cost            float64
	// Parent is the index of the hypothesis that this one continues.
	Parent int
	// Advance is the phase gained since Parent, and Hops the number of nodes passed. Both are 0 if
	// Jumped, which means that no path connects the two.
	Advance float64
	Hops    int
	Jumped  bool
}

// localizedFrame is a frame with its location.
type localizedFrame struct {
	*frame
	hypothesis
	// stationary is set if the machine has not moved since the previous frame.
	stationary bool
	// isSpike is set for a lone frame far from every path. It is stationary too, and not measured.
	isSpike bool
	// ambiguous is set if another move fitted about as well.
	ambiguous bool
	// latest is the newest frame, which may be the one that resolved this location.
	latest *frame
}

type pendingFrame struct {
	Frame frame
	// Hypotheses are in the order of the tracker's at that frame.
	Hypotheses          []hypothesis
	Stationary, IsSpike bool
}

// tracker aligns frames to a program's graph with the Viterbi algorithm: online dynamic time warping
// over the knots of all moves, with beam pruning and a bounded lag.
type tracker struct {
	// Hypotheses is sorted by cost.
	Hypotheses []hypothesis
	Pending    []pendingFrame
	Run        stationaryRun
	// RestStages counts how often the current rest has been used as evidence.
	RestStages int
	// OffPathCount is the number of frames in a row, with motion, that were off the best hypothesis's path.
	OffPathCount int
	AfterSpike   bool

	program *program
	emit    func(*localizedFrame)
	output  localizedFrame
	// candidates holds the cheapest way into each reached knot, and slots each knot's index there, from 1.
	candidates []candidate
	slots      []int32
}

type candidate struct {
	hypothesis
	knot               int
	fraction, emission float64
}

// transition describes the interval since the machine last moved.
type transition struct {
	frame *frame
	// The expected advance is anything from minTime to maxTime, because a rest may or may not be
	// part of the path. Knots are reachable up to timeLimit, or further while within arcLimit.
	minTime, maxTime, timeLimit, arcLimit float64
	// weight scales this frame's costs, and precision a timing error.
	weight, precision float64
	afterRest         bool
}

// cost is a heavy-tailed penalty on the difference between an advance and the elapsed time.
func (t *transition) cost(advance float64) float64 {
	deviation := math.Abs(advance-t.maxTime) * t.precision
	if t.minTime < t.maxTime {
		deviation = min(deviation, math.Abs(advance-t.minTime)*t.precision, ifElse(advance < t.maxTime, 1.5, deviation))
	}
	return t.weight * min(deviation*min(deviation, 1), 3+deviation/4)
}

func (t *tracker) bind(p *program, emit func(*localizedFrame)) {
	t.program, t.emit, t.slots = p, emit, make([]int32, p.stateCount)
}

// add tracks one frame. It emits each frame, in order, once its location is resolved.
func (t *tracker) add(f *frame) {
	stationary := !f.AfterGap && t.Run.contains(f.Pose, t.program.Scale.RestRadius)
	if t.AfterSpike = !stationary && !t.update(f); !t.AfterSpike {
		t.Run.add(f, stationary)
		t.observeRest()
	}
	resolved := t.isResolved()
	if resolved && len(t.Pending) == 0 {
		t.send(f, t.Hypotheses[t.best()], stationary, t.AfterSpike, false, f)
		return
	}
	t.Pending = slices.Grow(t.Pending, 1)[:len(t.Pending)+1]
	pending := &t.Pending[len(t.Pending)-1]
	*pending = pendingFrame{*f, append(pending.Hypotheses[:0], t.Hypotheses...), stationary, t.AfterSpike}
	if resolved {
		t.flush(len(t.Pending))
	} else if len(t.Pending) >= maxLagFrames || f.Time-t.Pending[0].Frame.Time > max(maxLagSeconds, 8*t.program.Scale.Step) {
		t.flush((len(t.Pending) + 1) / 2)
	}
}

// best returns the index of the cheapest hypothesis. Only a rest leaves them unsorted.
func (t *tracker) best() (index int) {
	for i := range t.Hypotheses {
		if t.Hypotheses[i].Cost < t.Hypotheses[index].Cost {
			index = i
		}
	}
	return index
}

// isLost reports whether the machine has been off every path for so long that its last location says
// nothing about its next.
func (t *tracker) isLost() bool { return t.OffPathCount > 1 }

// isResolved reports whether all live hypotheses agree with the best.
func (t *tracker) isResolved() bool {
	best := &t.Hypotheses[t.best()]
	for i := range t.Hypotheses {
		if h := &t.Hypotheses[i]; h.Cost < maxMagnitude && (h.Move != best.Move || math.Abs(h.Phase-best.Phase) > t.program.Scale.Step/2+timestampJitter) {
			return false
		}
	}
	return true
}

// observeRest penalizes the hypotheses at which the path does not rest, again as the rest grows.
func (t *tracker) observeRest() {
	const stageCount = 3
	size, seconds := &t.program.Scale, t.Run.duration()
	if t.RestStages == stageCount || seconds < max(minRestSeconds, 0.8*size.Step)*float64(int(1)<<t.RestStages) || len(t.Hypotheses) == 1 {
		return
	}
	t.RestStages++
	for i := range t.Hypotheses {
		h := &t.Hypotheses[i]
		m := &t.program.Moves[h.Move]
		if margin := stopMargin(size.Step); (m.Stop == nil || h.Phase < m.Duration-margin) && (!m.followsStop || h.Phase > margin) &&
			min(m.arcAround(h.Phase+seconds/2, seconds/3), m.arcAround(h.Phase, seconds/3)) > 4*size.RestRadius {
			h.Cost += restCost
		}
	}
	bestCost := t.Hypotheses[t.best()].Cost
	for i := range t.Hypotheses {
		// Pending frames refer to hypotheses by index, so pruning only marks them.
		if h := &t.Hypotheses[i]; h.Cost > bestCost+beamWidth && h.Distance <= t.program.Moves[h.Move].stateAt(h.Phase).tolerance {
			h.Cost = maxMagnitude
		}
	}
}

// update advances the hypotheses to a frame at which the machine has moved. It returns false, and
// changes nothing, for the first frame that is far from every path.
func (t *tracker) update(f *frame) bool {
	size := &t.program.Scale
	step := transition{frame: f, minTime: size.Step, maxTime: size.Step, afterRest: t.Run.isRest()}
	if t.Run.Count > 0 {
		step.minTime, step.maxTime, step.arcLimit = f.Time-t.Run.End, f.Time-t.Run.Start, 2*(f.Pose.distance(t.Run.Center)+size.RestRadius)
	}
	step.minTime = min(step.minTime, gapTimeout(size.Step))
	step.timeLimit = maxSpeedFactor*ifElse(step.afterRest, step.minTime, min(step.maxTime, step.minTime+minRestSeconds)) + 2*timestampJitter
	step.weight, step.precision = clamp(step.maxTime/independentSeconds, 0.1, 1), 1/(0.2*step.minTime+timestampJitter)
	t.candidates = t.candidates[:0]
	for i, h := range t.Hypotheses {
		if h.Move >= 0 && h.Cost < maxMagnitude {
			m := &t.program.Moves[h.Move]
			h.Parent, h.Hops, h.Jumped = i, 0, false
			t.extend(h, m.knotIndex(h.Phase), -h.Phase, -m.stateAt(h.Phase).arc, &step)
		}
	}
	nearest, fits := t.evaluate(0, f)
	if !fits || f.AfterGap || t.isLost() {
		count := len(t.candidates)
		nearest = min(nearest, t.search(&step, nearest))
		t.evaluate(count, f)
		if t.Run.Count > 0 && t.OffPathCount == 0 && !t.AfterSpike && !f.AfterGap && !slices.ContainsFunc(t.candidates, func(c candidate) bool {
			return c.Distance <= square(t.program.offPathDistance(&t.program.Moves[c.Move].states[c.knot]))
		}) {
			t.clearSlots()
			return false
		}
	}
	t.selectHypotheses(&step)
	if len(t.Hypotheses) == 0 {
		t.Hypotheses = append(t.Hypotheses, hypothesis{Move: -1, Distance: nearest, Jumped: true})
	}
	t.OffPathCount = ifElse(t.program.isOffPath(&t.Hypotheses[0]), t.OffPathCount+1, 0)
	t.RestStages = 0
	return true
}

// extend offers h every knot within reach, from firstKnot of its move on. phaseOffset and arcOffset
// convert the move's phase and arc to what h has gained.
func (t *tracker) extend(h hypothesis, firstKnot int, phaseOffset, arcOffset float64, step *transition) {
	m, size, baseCost := &t.program.Moves[h.Move], &t.program.Scale, h.Cost
	for knot := firstKnot; knot < len(m.Knots)-1; knot++ {
		advance := phaseOffset + (float64(knot)+0.5)*m.interval
		if start := advance - m.interval; start > step.timeLimit && (arcOffset+m.states[knot].arc > step.arcLimit || start > 1.5*step.maxTime+idleSeconds) {
			return
		}
		h.Cost, h.Advance = baseCost+step.cost(advance), phaseOffset
		t.offer(&h, knot)
	}
	last := &m.states[len(m.Knots)-1]
	if h.Hops == maxHops || m.Stop != nil && step.frame.Pose.distance(m.Stop.Pose) <= max(2*size.RestRadius, min(last.tolerance, size.MatchRadius/4)) {
		return
	}
	h.Hops, h.Cost = h.Hops+1, baseCost
	phaseOffset, arcOffset, next := phaseOffset+m.Duration, arcOffset+last.arc, *step
	if m.Stop != nil {
		// A wait absorbs any time, and the padding around it takes none.
		next.minTime, next.timeLimit = 0, step.timeLimit+phaseOffset*ifElse(step.afterRest, 1.0, 0)
		if !step.afterRest && m.Stop.ShortWait > 2*step.maxTime+minRestSeconds && !t.Run.contains(m.Stop.Pose, last.tolerance) {
			h.Cost += missedStopCost
		}
	}
	for _, h.Move = range m.successors {
		t.extend(h, 0, phaseOffset, arcOffset, &next)
	}
}

// offer keeps h as the way into a knot, unless a cheaper one is known.
func (t *tracker) offer(h *hypothesis, knot int) {
	slot := &t.slots[t.program.Moves[h.Move].firstState+knot]
	if *slot == 0 {
		t.candidates = append(t.candidates, candidate{hypothesis: *h, knot: knot})
		*slot = int32(len(t.candidates))
	} else if known := &t.candidates[*slot-1]; h.Cost < known.Cost {
		known.Cost, known.Parent, known.Advance, known.Hops, known.Jumped = h.Cost, h.Parent, h.Advance, h.Hops, h.Jumped
	}
}

// evaluate projects f onto the candidates from an index on. It returns the smallest distance, and
// whether any is within its tolerance. Distance is left squared.
func (t *tracker) evaluate(from int, f *frame) (nearest float64, fits bool) {
	nearest = square(maxMagnitude)
	for i := from; i < len(t.candidates); i++ {
		c := &t.candidates[i]
		m := &t.program.Moves[c.Move]
		knots, state := m.knotsFor(f), &m.states[c.knot]
		fraction, squared := f.Pose.project(knots[c.knot], knots[c.knot+1])
		c.fraction, c.Distance, c.emission = fraction, squared, 1.5*fastLog(state.variance+squared)
		if fits = fits || squared <= square(state.tolerance); squared < nearest {
			nearest = squared
		}
	}
	return math.Sqrt(nearest), fits
}

// fastLog approximates the natural logarithm to within 0.06, from the bits of its argument.
func fastLog(x float64) float64 {
	return (float64(int64(math.Float64bits(x)))/(1<<52) - 1023) * math.Ln2
}

// search offers a jump to every knot that is much nearer to the frame than the tracked ones. It
// returns the distance to the nearest knot that it examined.
func (t *tracker) search(step *transition, trackedDistance float64) (nearest float64) {
	p, f := t.program, step.frame
	jump, origin := hypothesis{Jumped: true}, hypothesis{Move: -1}
	if len(t.Hypotheses) > 0 {
		jump.Parent = t.best()
		origin = t.Hypotheses[jump.Parent]
	}
	afterDropout, isLost := f.AfterGap || step.afterRest && t.Run.isFrozen(), t.isLost()
	nearest = maxMagnitude
	for jump.Move = range p.Moves {
		m := &p.Moves[jump.Move]
		knots := m.knotsFor(f)
		for knot := 0; knot < len(knots)-1; knot++ {
			_, squared := f.Pose.project(knots[knot], knots[knot+1])
			distance, radius := math.Sqrt(squared), min(p.offPathDistance(&m.states[knot]), ifElse(f.AfterGap || isLost, maxMagnitude, trackedDistance/2))
			if nearest = min(nearest, distance); distance > radius {
				// The path cannot approach faster than its arc grows.
				limit := m.states[knot].arc + (distance-radius)/2
				skipped, _ := slices.BinarySearchFunc(m.states[knot+1:], limit, func(s knotState, arc float64) int { return cmp.Compare(s.arc, arc) })
				knot += max(skipped-1, 0)
				continue
			}
			if jump.Cost = origin.Cost + ifElse(isLost, gapJumpCost, jumpCost); afterDropout && !isLost && origin.Move >= 0 {
				jump.Phase = (float64(knot) + 0.5) * m.interval
				delay := math.Abs(p.phaseDifference(&origin, &jump, step.maxTime)-step.maxTime) / (p.Scale.Step + 0.05*step.maxTime)
				jump.Cost = origin.Cost + gapJumpCost + min(delay, ifElse(f.AfterGap, 3.0, 10))
			}
			t.offer(&jump, knot)
		}
	}
	return nearest
}

// phaseDifference returns the motion time from one location to another, by the route through the
// graph that comes closest to expected. It is negative for a step back.
func (p *program) phaseDifference(from, to *hypothesis, expected float64) float64 {
	a, b := &p.Moves[from.Move], &p.Moves[to.Move]
	direct := to.Phase - from.Phase
	best := expected + math.Remainder(direct+b.CycleTime-a.CycleTime-expected, p.MotionTime)
	consider := func(connected bool, difference float64) {
		if connected && math.Abs(difference-expected) < math.Abs(best-expected) {
			best = difference
		}
	}
	consider(a.From == b.From, direct)
	consider(a.To == b.To, direct+a.Duration-b.Duration)
	consider(a.To == b.From, direct+a.Duration)
	consider(a.From == b.To, direct-b.Duration)
	return best
}

// selectHypotheses keeps the candidates that are local minima of cost and within the beam.
func (t *tracker) selectHypotheses(step *transition) {
	const rivalCost = 0.3
	nearest := &candidate{emission: math.Inf(1)}
	for i := range t.candidates {
		if t.candidates[i].emission < nearest.emission {
			nearest = &t.candidates[i]
		}
	}
	for i := range t.candidates {
		c := &t.candidates[i]
		excess := c.emission - nearest.emission
		if c.Move != nearest.Move && excess > rivalCost {
			// A move that fits is not penalized for having wider tolerances than another.
			excess = min(excess, rivalCost+c.emission-1.5*fastLog(t.program.Moves[c.Move].states[c.knot].variance))
		}
		// The slope beyond the bound keeps a minimum at the nearest knot.
		c.Cost += step.weight * ifElse(excess < maxEmissionCost, excess, maxEmissionCost+excess/100)
	}
	t.Hypotheses = t.Hypotheses[:0]
	for i := range t.candidates {
		c := &t.candidates[i]
		m := &t.program.Moves[c.Move]
		slots := t.slots[m.firstState:]
		if c.knot > 0 && slots[c.knot-1] != 0 && t.candidates[slots[c.knot-1]-1].Cost <= c.Cost || slots[c.knot+1] != 0 && t.candidates[slots[c.knot+1]-1].Cost < c.Cost {
			continue
		}
		// A frame that lies before a move's start is still on the previous move.
		if c.refine(m, step.frame); c.Phase > 0 || c.Hops == 0 {
			c.Advance = ifElse(c.Jumped, 0, c.Advance+c.Phase)
			t.Hypotheses = append(t.Hypotheses, c.hypothesis)
		}
	}
	if t.clearSlots(); len(t.Hypotheses) > 0 {
		t.prune(step)
	}
}

func (t *tracker) clearSlots() {
	for i := range t.candidates {
		t.slots[t.program.Moves[t.candidates[i].Move].firstState+t.candidates[i].knot] = 0
	}
}

// refine slides c along the path to the nearest local minimum of distance, so that what remains lies
// across the path. It also takes the root of Distance.
func (c *candidate) refine(m *move, f *frame) {
	const maxSteps = 8
	knots, knot, fraction := m.knotsFor(f), c.knot, c.fraction
	for range maxSteps {
		next := knot + ifElse(fraction == 0, -1, 1)
		if fraction > 0 && fraction < 1 || next < 0 || next > len(knots)-2 {
			break
		}
		nextFraction, squared := f.Pose.project(knots[next], knots[next+1])
		if squared >= c.Distance {
			break
		}
		knot, fraction, c.Distance = next, nextFraction, squared
	}
	c.Phase, c.Distance = (float64(knot)+fraction)*m.interval, math.Sqrt(c.Distance)
}

func (t *tracker) prune(step *transition) {
	const memorySeconds = 0.5
	slices.SortStableFunc(t.Hypotheses, func(a, b hypothesis) int { return cmp.Compare(a.Cost, b.Cost) })
	fits := func(h *hypothesis) bool { return h.Distance <= t.program.Moves[h.Move].stateAt(h.Phase).tolerance }
	best, kept := t.Hypotheses[0], t.Hypotheses[:0]
	width := ifElse(fits(&best), beamWidth, wideBeamWidth)
	for _, h := range t.Hypotheses {
		// A move that the machine has clearly left needs less evidence.
		hasLeft := (h.Move != best.Move || h.Hops != best.Hops) && best.Distance < h.Distance/8 && h.Distance > 1.5*t.program.Moves[h.Move].stateAt(h.Phase).tolerance
		if h.Cost -= best.Cost; h.Cost <= ifElse(hasLeft && width == beamWidth, beamWidth/3, width) && len(kept) < maxHypotheses {
			if h.Move != best.Move && !h.Jumped && fits(&h) && fits(&best) && h.Advance > step.minTime/2 {
				// Where two moves share a path, small differences must not add up to a decision.
				h.Cost *= 1 - min(step.minTime/memorySeconds, 0.3)
			}
			kept = append(kept, h)
		}
	}
	t.Hypotheses = kept
}

// flush emits the oldest pending frames at the locations that lead to the best hypothesis.
func (t *tracker) flush(count int) {
	if count == 0 {
		return
	}
	index, ambiguous := t.best(), !t.isResolved()
	for i := len(t.Pending) - 1; i >= 0; i-- {
		pending := &t.Pending[i]
		chosen := pending.Hypotheses[index]
		if i < count {
			pending.Hypotheses[0] = chosen
		}
		if !pending.Stationary && !pending.IsSpike {
			index = chosen.Parent
		}
	}
	for i := range count {
		t.send(&t.Pending[i].Frame, t.Pending[i].Hypotheses[0], t.Pending[i].Stationary, t.Pending[i].IsSpike, ambiguous, &t.Pending[len(t.Pending)-1].Frame)
	}
	// Swapping keeps each element's buffer its own.
	for i := count; i < len(t.Pending); i++ {
		t.Pending[i-count], t.Pending[i] = t.Pending[i], t.Pending[i-count]
	}
	t.Pending = t.Pending[:len(t.Pending)-count]
}

func (t *tracker) send(f *frame, h hypothesis, stationary, isSpike, ambiguous bool, latest *frame) {
	if stationary = stationary || isSpike; stationary {
		h.Advance, h.Hops, h.Jumped = 0, 0, false
	}
	t.output = localizedFrame{f, h, stationary, isSpike, ambiguous, latest}
	t.emit(&t.output)
}

// localize aligns a whole sequence of frames, from the given hypotheses or from anywhere.
func (p *program) localize(frames []frame, start []hypothesis, emit func(*localizedFrame)) {
	t := tracker{Hypotheses: start}
	index, latest := 0, 0
	t.bind(p, func(location *localizedFrame) {
		// Pending frames are copies that the tracker reuses.
		location.frame, location.latest = &frames[index], &frames[latest]
		index++
		emit(location)
	})
	for latest = range frames {
		t.add(&frames[latest])
	}
	t.flush(len(t.Pending))
}
