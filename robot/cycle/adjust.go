package cycle

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/recording"
)

// Adjustment is a change to a trained model that a person has approved. The zero value changes nothing.
type Adjustment struct {
	// Regions are added to the model's, which ClearRegions removes first.
	Regions      []Region
	ClearRegions bool
	// Override, if set, is the allowed range of the speed override in percent.
	Override *[2]float64
	TouchUp  *TouchUp
	// Note says who approved the change, when and why. The model keeps it with the change.
	Note string
}

// TouchUp accepts that one stop has been taught anew.
type TouchUp struct {
	// Stop is its number, from 1, as alerts give it. Program names its program, if the model has several.
	Stop    int
	Program string
	// Run shows at least one cycle after the touch-up.
	Run recording.Run
}

// Stop describes a pose at which a program rests, in the model's unit.
type Stop struct {
	Program string    `json:"program"`
	Number  int       `json:"number"`
	Pose    []float64 `json:"pose"`
}

// Stops lists the stops of a cycle model, for choosing a TouchUp or a Region. Any other model has none.
func Stops(trained detect.Model) (stops []Stop) {
	m, ok := trained.(*model)
	for i := 0; ok && i < len(m.Programs); i++ {
		p := m.Programs[i]
		for index, node := range newFormatter(p, &m.Space).stopNodes {
			stops = append(stops, Stop{p.Name, index + 1, m.Space.toDisplay(p.stopPose(node))})
		}
	}
	return stops
}

func (p *program) stopPose(node int) vector {
	return p.Moves[slices.IndexFunc(p.Moves, func(m move) bool { return m.To == node && m.Stop != nil })].Stop.Pose
}

// Adjust returns a changed copy of a cycle model, and a description of the change for an audit log.
// The copy's Describe lists the description too.
func Adjust(original detect.Model, adjustment Adjustment) (detect.Model, string, error) {
	m, err := cloneModel(original)
	if err != nil {
		return nil, "", err
	}
	unit, _ := m.Space.displayUnit()
	var changes []string
	if adjustment.TouchUp != nil {
		change, err := m.touchUp(adjustment.TouchUp)
		if err != nil {
			return nil, "", err
		}
		changes = append(changes, change)
	}
	if adjustment.ClearRegions {
		m.Regions, changes = nil, append(changes, "removed all tolerances and free regions")
	}
	for _, r := range adjustment.Regions {
		location := ifElse(len(r.Center) == 0, "everywhere", fmt.Sprintf("within %g %s of %g", r.Radius, unit, r.Center))
		m.Regions, changes = append(m.Regions, r), append(changes, ifElse(r.isFree(), "accepted any target ", fmt.Sprintf("accepted offsets up to %g %s ", r.Tolerance, unit))+location)
	}
	if allowed := adjustment.Override; allowed != nil {
		m.AllowedOverride, changes = *allowed, append(changes, fmt.Sprintf("allowed a speed override of %g to %g %%", allowed[0], allowed[1]))
	}
	if len(changes) == 0 {
		return nil, "", errors.New("the adjustment changes nothing")
	}
	description := strings.Join(changes, "; ") + ifElse(adjustment.Note == "", ".", " ("+adjustment.Note+").")
	m.Adjustments = append(m.Adjustments, description)
	if err := m.prepare(); err != nil {
		return nil, "", err
	}
	return m, description, m.checkRegionsUsed(adjustment.Regions)
}

// checkRegionsUsed refuses a region that the task never enters, which is a mistake in its coordinates.
func (m *model) checkRegionsUsed(regions []Region) error {
	knots := slices.Concat(mapSlice(m.Programs, func(p *program) []vector {
		return slices.Concat(mapSlice(p.Moves, func(m move) []vector { return m.Knots })...)
	})...)
	for _, r := range regions {
		if len(r.Center) > 0 && !slices.ContainsFunc(knots, func(knot vector) bool { return m.Space.toDisplay(knot).distance(r.Center) <= r.Radius }) {
			return fmt.Errorf("the task never comes within %g of %g", r.Radius, r.Center)
		}
	}
	return nil
}

// touchUp shifts one stop, and the moves to and from it, by the offsets that a recording shows. Every
// limit and every other move stays as it is.
func (m *model) touchUp(t *TouchUp) (string, error) {
	index := slices.IndexFunc(m.Programs, func(p *program) bool { return p.Name == t.Program || t.Program == "" && len(m.Programs) == 1 })
	if index < 0 {
		return "", fmt.Errorf("the model has no program %q; it has %q", t.Program, mapSlice(m.Programs, func(p *program) string { return p.Name }))
	}
	p := m.Programs[index]
	formatter := newFormatter(p, &m.Space)
	if t.Stop < 1 || t.Stop > len(formatter.stopNodes) {
		return "", fmt.Errorf("there is no stop %d: the program has %s", t.Stop, countNoun(len(formatter.stopNodes), "stop"))
	}
	if err := validateRuns([]recording.Run{t.Run}); err != nil {
		return "", err
	}
	traces, err := m.Space.readTraces([]recording.Run{t.Run})
	if err != nil {
		return "", err
	}
	l, node := &learner{program: p, space: &m.Space, traces: []trace{traces[0].markGaps(p.Scale.Step, p.OnChange)}}, formatter.stopNodes[t.Stop-1]
	shift := l.measureStopShift(node)
	if shift == nil {
		return "", fmt.Errorf("the recording shows no rest near %s; a stop that has moved far needs new training", formatter.stopName(node))
	}
	l.shiftMoves(node, shift)
	unit, _ := m.Space.displayUnit()
	return fmt.Sprintf("touched up %s by %s", formatter.stopName(node), formatQuantity(m.Space.toDisplay(shift).norm(), unit)), nil
}

// measureStopShift returns the offset of the rests at a node, or nil if there are none.
func (l *learner) measureStopShift(node int) vector {
	var offsets []vector
	l.localizeTraces()
	l.extract(func(e *featureExtractor, m *measurement) {
		if m.Quantity == stopOffset && l.Moves[m.Move].To == node {
			offsets = append(offsets, e.Stop.Nearest.Offset)
		}
	}, func(*featureExtractor, *localizedFrame) {})
	if len(offsets) == 0 {
		return nil
	}
	return trimmedMean(offsets[max(len(offsets)-maxRestSamples, 0):])
}

// shiftMoves moves each knot of the moves at a node by a fraction of shift. The fraction is 1 at the
// node, and elsewhere what best explains the recording's offsets across the path. So the touch-up
// accepts no change that is larger than shift, or in another direction, except as bendMove allows.
func (l *learner) shiftMoves(node int, shift vector) {
	for i := range l.Moves {
		m := &l.Moves[i]
		if m.From != node && m.To != node {
			continue
		}
		for knot, fraction := range l.fitShiftFractions(i, node, shift, 1) {
			floats.AddScaled(m.Knots[knot], clamp(fraction, 0, 1), shift)
		}
		if len(l.space.Wrapping) > 0 {
			l.bendMove(i, node, shift)
		}
		if m.To == node && m.Stop != nil {
			floats.Add(m.Stop.Pose, shift)
		}
	}
}

// bendMove fits what remains in each joint, up to maxBendFraction of shift. A straight move to a
// shifted stop changes other joints on its way than at the stop.
func (l *learner) bendMove(moveIndex, node int, shift vector) {
	const maxBendFraction, sweepCount = 0.5, 2
	for step := range sweepCount * len(shift) {
		direction := make(vector, len(shift))
		direction[step%len(shift)] = shift.norm()
		for knot, fraction := range l.fitShiftFractions(moveIndex, node, direction, 0) {
			floats.AddScaled(l.Moves[moveIndex].Knots[knot], clamp(fraction, -maxBendFraction/sweepCount, maxBendFraction/sweepCount), direction)
		}
	}
}

// fitShiftFractions solves for one fraction for each knot by least squares, with a penalty on its
// change along the arc. Where shift lies along the path, the penalty alone interpolates it.
func (l *learner) fitShiftFractions(moveIndex, node int, shift vector, nodeFraction float64) []float64 {
	const pinWeight = 1e6
	m := &l.Moves[moveIndex]
	last := len(m.Knots) - 1
	diagonal, sums := make([]float64, last+1), make([]float64, last+1)
	for _, f := range l.locations[0] {
		if f.Move != moveIndex || f.stationary || f.Distance > 1.5*shift.norm()+m.stateAt(f.Phase).tolerance {
			continue
		}
		knot := m.knotIndex(f.Phase + m.interval/2)
		direction, across := m.Knots[knot+1].minus(m.Knots[knot]), slices.Clone(shift)
		floats.AddScaled(across, -floats.Dot(shift, direction)/(floats.Dot(direction, direction)+1/maxMagnitude), direction)
		noise := square(m.stateAt(f.Phase).tolerance / 4)
		diagonal[knot], sums[knot] = diagonal[knot]+floats.Dot(across, across)/noise, sums[knot]+floats.Dot(across, f.Pose.minus(m.interpolate(m.Knots, f.Phase)))/noise
	}
	diagonal[0], sums[0] = pinWeight, ifElse(m.From == node, nodeFraction*pinWeight, 0)
	diagonal[last], sums[last] = pinWeight, ifElse(m.To == node, nodeFraction*pinWeight, 0)
	// The system is tridiagonal: eliminate forwards, then substitute backwards.
	coupling := make([]float64, last)
	for knot := range last {
		coupling[knot] = 3 * m.states[last].arc / (m.states[knot+1].arc - m.states[knot].arc + 1e-4*m.states[last].arc + 1/maxMagnitude)
		diagonal[knot] += coupling[knot]
		diagonal[knot+1] += coupling[knot] - square(coupling[knot])/diagonal[knot]
		sums[knot+1] += coupling[knot] * sums[knot] / diagonal[knot]
	}
	fractions := make([]float64, last+1)
	fractions[last] = sums[last] / diagonal[last]
	for knot := last - 1; knot >= 0; knot-- {
		fractions[knot] = (sums[knot] + coupling[knot]*fractions[knot+1]) / diagonal[knot]
	}
	return fractions
}
