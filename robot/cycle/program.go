package cycle

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/internal/stats"
)

const maxMoves = 2000

// program is one learned task: a graph whose edges are moves, and whose nodes are poses at which the
// machine rests or its task recurs. The simplest graph is one move, the whole cycle.
type program struct {
	Name  string `json:"name"`
	Scale scale  `json:"scale"`
	Moves []move `json:"moves"`
	// Charts holds the limits of each measurement that training made often enough.
	Charts     []controlChart `json:"charts"`
	CycleStart cycleStart     `json:"cycle_start"`
	// Period is the median duration of a cycle, and MotionTime the part of it that is spent in moves.
	Period     float64 `json:"period"`
	MotionTime float64 `json:"motion_time"`
	// MinMotionTime is the MotionTime below which a cycle lacks a part of the task, or 0 if unknown.
	MinMotionTime float64 `json:"min_motion_time"`
	CycleCount    int     `json:"cycle_count"`
	// SuspectCycleCount is how many training cycles the program itself flags.
	SuspectCycleCount int `json:"suspect_cycle_count"`
	// TrainingDrift is how far the whole task drifted in training.
	TrainingDrift float64 `json:"training_drift"`
	// ReplayCycles is how many cycles of motion must repeat bit for bit to be a replay. It is 0 if the
	// feed repeats itself in normal work.
	ReplayCycles float64 `json:"replay_cycles"`
	// OnChange is set if the feed sends nothing while the machine rests.
	OnChange bool `json:"on_change"`
	// Dropout is the length of the short gaps that were common in training, or 0.
	Dropout float64 `json:"dropout"`
	// Override is the range of the speed override in training, in percent.
	Override [2]float64 `json:"override"`
	// RawPoses samples the training feed's own values, to recognize other units or column orders.
	RawPoses []vector `json:"raw_poses"`

	chartIndices map[chartKey]int
	// stateCount is the number of knots in all moves.
	stateCount int
	// paceAllowance is that of its moves, as a fraction of a cycle.
	paceAllowance float64
}

// scale holds the sizes that follow from the training feed. Distances are in the unit of a pose.
type scale struct {
	// Step is the median interval between frames.
	Step float64 `json:"step"`
	// Extent is the diagonal of the task's bounding box.
	Extent float64 `json:"extent"`
	// RestRadius is how far noise moves a machine at rest.
	RestRadius float64 `json:"rest_radius"`
	// Resolution is the feed's quantization step.
	Resolution float64 `json:"resolution"`
	// MatchRadius is the distance within which two paths are the same move.
	MatchRadius float64 `json:"match_radius"`
}

// move is the mean path from one node to another. A phase is a time within it.
type move struct {
	From     int     `json:"from"`
	To       int     `json:"to"`
	Duration float64 `json:"duration"`
	// Knots holds the path at equal intervals of phase.
	Knots []vector `json:"knots"`
	// Sections divides the move into equal intervals of phase.
	Sections []section `json:"sections"`
	// Stop is nil if the machine does not rest at the end of the move.
	Stop *stop `json:"stop,omitempty"`
	// Rule restricts the next move.
	Rule *rule `json:"rule,omitempty"`
	// IsRare is set if training had too few passes to learn its limits.
	IsRare bool `json:"is_rare,omitzero"`
	// CycleTime is the median motion time from the start of a cycle to this move.
	CycleTime float64 `json:"cycle_time"`

	// foldKnots holds, during training, the path as fitted without each fold.
	foldKnots [][]vector
	// successors lists the moves that start at To. followsStop is set if the machine rests at From.
	successors  []int
	followsStop bool
	// interval is the time between knots, and firstState the tracker's index of the first.
	interval   float64
	firstState int
	states     []knotState
	// paceAllowance is the change of pace that the tolerances of its sections permit.
	paceAllowance float64
}

// knotState holds what is derived for the segment that starts at a knot.
type knotState struct {
	// arc is the path length up to the knot, and stride the length covered in one step around it.
	arc, stride float64
	// tolerance is the section's, with its allowance. variance is the tracker's squared error scale.
	tolerance, variance float64
}

// section is a short part of a move.
type section struct {
	// Tolerance is the distance from the path that several frames in a row may not exceed.
	Tolerance float64 `json:"tolerance"`
	// MaxDistance is the same for a single frame, in several cycles in a row.
	MaxDistance float64 `json:"max_distance"`
	// MaxPause and MaxJump are the delay at rest, and the jump in phase, that count as normal here.
	MaxPause float64 `json:"max_pause,omitzero"`
	MaxJump  float64 `json:"max_jump,omitzero"`

	// allowance is the offset that the user accepts here.
	allowance float64
}

// stop is a rest at the end of a move.
type stop struct {
	Pose vector `json:"pose"`
	// ShortWait and LongWait are the 10th and 90th percentile of its duration.
	ShortWait float64 `json:"short_wait"`
	LongWait  float64 `json:"long_wait"`
}

// cycleStart matches the transitions that start a cycle. A field of -1 matches any move.
type cycleStart struct {
	Node     int `json:"node"`
	Move     int `json:"move"`
	Previous int `json:"previous"`
}

func (c cycleStart) matches(moves []move, previous, next int) bool {
	return moves[next].From == c.Node && (c.Move < 0 || c.Move == next) && (c.Previous < 0 || c.Previous == previous)
}

// knotsFor returns the path to compare a frame with: in training, the one fitted without it.
func (m *move) knotsFor(f *frame) []vector {
	if f.fold == 0 || m.foldKnots == nil {
		return m.Knots
	}
	return m.foldKnots[f.fold-1]
}

func (m *move) knotIndex(phase float64) int {
	return int(clamp(phase/m.interval, 0, float64(len(m.Knots)-2)))
}

func (m *move) stateAt(phase float64) *knotState { return &m.states[m.knotIndex(phase)] }

func (m *move) sectionIndex(phase float64) int {
	return int(clamp(phase/m.Duration*float64(len(m.Sections)), 0, float64(len(m.Sections)-1)))
}

func (m *move) sectionMiddle(index int) float64 {
	return (float64(index) + 0.5) * m.Duration / float64(len(m.Sections))
}

// interpolate returns the pose at a phase on knots, which are m's own or those of a fold.
func (m *move) interpolate(knots []vector, phase float64) vector {
	index := m.knotIndex(phase)
	pose := slices.Clone(knots[index])
	pose.blend(knots[index+1], clamp(phase/m.interval-float64(index), 0, 1))
	return pose
}

// arcAround returns the path length within halfWidth seconds of a phase.
func (m *move) arcAround(phase, halfWidth float64) float64 {
	return m.states[m.knotIndex(phase+halfWidth)+1].arc - m.stateAt(phase-halfWidth).arc
}

// offPathDistance returns the distance beyond which a pose is not on the move at all.
func (p *program) offPathDistance(state *knotState) float64 {
	return max(p.Scale.MatchRadius, 2*state.tolerance) + chordError*state.stride
}

func (p *program) isOffPath(h *hypothesis) bool {
	return h.Move < 0 || h.Distance > p.offPathDistance(p.Moves[h.Move].stateAt(h.Phase))
}

// link derives the graph's adjacency and the tracker's states.
func (p *program) link() {
	outgoing, hasStop := map[int][]int{}, map[int]bool{}
	for i, m := range p.Moves {
		outgoing[m.From], hasStop[m.To] = append(outgoing[m.From], i), hasStop[m.To] || m.Stop != nil
	}
	p.stateCount = 0
	for i := range p.Moves {
		m := &p.Moves[i]
		m.successors, m.followsStop = outgoing[m.To], hasStop[m.From]
		m.interval, m.firstState, m.states = m.Duration/float64(len(m.Knots)-1), p.stateCount, make([]knotState, len(m.Knots))
		p.stateCount += len(m.Knots)
		for knot := 1; knot < len(m.Knots); knot++ {
			m.states[knot].arc = m.states[knot-1].arc + m.Knots[knot].distance(m.Knots[knot-1])
		}
		for knot := range m.states {
			state, phase := &m.states[knot], (float64(knot)+0.5)*m.interval
			section := &m.Sections[m.sectionIndex(phase)]
			state.stride = m.arcAround(phase, p.Scale.Step) * p.Scale.Step / (2*p.Scale.Step + m.interval)
			state.tolerance = section.Tolerance + section.allowance
			state.variance = square(min(state.tolerance/4, max(p.Scale.MatchRadius/8, section.allowance/4))) + square(0.03*state.stride)
		}
	}
	p.chartIndices = map[chartKey]int{}
	for i := range p.Charts {
		p.chartIndices[p.Charts[i].Key] = i
	}
}

// chart returns the control chart of a measurement and its index, or nil.
func (p *program) chart(key chartKey) (*controlChart, int) {
	index, ok := p.chartIndices[key]
	if !ok {
		return nil, 0
	}
	return &p.Charts[index], index
}

// restsAt reports whether any move has its stop, or waits, within radius of a pose.
func (p *program) restsAt(pose vector, radius float64) bool {
	return slices.ContainsFunc(p.Moves, func(m move) bool {
		for knot := 0; knot < len(m.Knots)-1; knot++ {
			if m.Knots[knot].distance(pose) < radius && m.arcAround(float64(knot)*m.interval, p.Scale.Step/2) < p.Scale.RestRadius && float64(knot)*m.interval > p.Scale.Step {
				return true
			}
		}
		return m.Stop != nil && m.Stop.Pose.distance(pose) < radius
	})
}

// maxSilence returns how long a report-on-change feed may be silent at a pose without a gap. A
// silence of over a cycle could hide one, unless training shows that the machine idles there.
func (p *program) maxSilence(pose vector) float64 {
	for i := range p.Moves {
		if s := p.Moves[i].Stop; s != nil && s.Pose.distance(pose) <= p.Scale.MatchRadius {
			return ifElse(s.LongWait > max(p.MotionTime, maxPauseSeconds), math.Inf(1), max(p.MotionTime, 2*s.LongWait))
		}
	}
	return 0
}

func (p *program) validate(s *space) error {
	size := p.Scale
	switch {
	case len(p.Moves) == 0 || len(p.Moves) > maxMoves:
		return fmt.Errorf("%d moves, expected 1 to %d", len(p.Moves), maxMoves)
	case !allPositive(size.Extent, size.RestRadius, size.MatchRadius, p.Period, p.MotionTime) || !stats.InRange(1e-3, 1e6, size.Step) ||
		!allNonNegative(p.MinMotionTime, p.TrainingDrift, p.Dropout, p.Override[0], p.Override[1]) || p.ReplayCycles != 0 && !allPositive(p.ReplayCycles):
		return errors.New("a size or duration is out of range")
	case slices.ContainsFunc(p.RawPoses, func(pose vector) bool { return !pose.isValid(s.Layout.PoseWidth()) }):
		return errors.New("a raw pose does not match the layout")
	}
	for i := range p.Moves {
		if !p.Moves[i].isValid(s, size.Step) {
			return fmt.Errorf("move %d has an invalid path, section, stop or rule", i)
		}
	}
	signals := s.signals()
	for i := range p.Charts {
		if chart := &p.Charts[i]; !chart.isValid(chart.Key.axisCount(s, signals)) || chart.Key.Move < 0 || chart.Key.Move >= len(p.Moves) {
			return fmt.Errorf("control chart %d has an invalid key, mean or limit", i)
		}
	}
	return nil
}

func (m *move) isValid(s *space, step float64) bool {
	return (m.Stop == nil || m.Stop.Pose.isValid(s.axisCount()) && allNonNegative(m.Stop.ShortWait, m.Stop.LongWait)) &&
		stats.InRange(step/100, maxMagnitude, m.Duration) && allNonNegative(m.CycleTime) && len(m.Knots) >= 2 && len(m.Sections) > 0 && m.Rule.isValid(s.Layout.Inputs) &&
		!slices.ContainsFunc(m.Knots, func(knot vector) bool { return !knot.isValid(s.axisCount()) }) &&
		!slices.ContainsFunc(m.Sections, func(s section) bool {
			return !allPositive(s.Tolerance, s.MaxDistance) || !allNonNegative(s.MaxPause, s.MaxJump)
		})
}
