package cycle

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/tellwatt/tellwatt/detect"
)

// alertFormatter turns findings into alerts that name their location and size.
type alertFormatter struct {
	program *program
	space   *space
	signals []signal
	// stopNodes lists the nodes at which the machine rests, in the order of a cycle.
	stopNodes []int
}

func newFormatter(p *program, s *space) *alertFormatter {
	f := &alertFormatter{program: p, space: s, signals: s.signals()}
	stopping := filterSlice(p.Moves, func(m move) bool { return m.Stop != nil })
	slices.SortStableFunc(stopping, func(a, b move) int { return cmp.Compare(a.CycleTime+a.Duration, b.CycleTime+b.Duration) })
	for _, m := range stopping {
		if !slices.Contains(f.stopNodes, m.To) {
			f.stopNodes = append(f.stopNodes, m.To)
		}
	}
	return f
}

// newAlert builds an alert from a sentence without its end. pose may be nil.
func (f *alertFormatter) newAlert(cause detect.Cause, size float64, unit string, pose vector, since onset, sentence string) detect.Alert {
	alert := detect.Alert{
		Since: since.Timestamp, Cycle: since.Cycle, Cause: cause, Size: roundSize(size), Unit: unit,
		Message: fmt.Sprintf("%s, %s cycle %d.", sentence, ifElse(cause == detect.Logic || strings.Contains(sentence, " paused "), "in", "since"), since.Cycle),
	}
	if pose != nil {
		alert.Place = new(f.space.toPoint(pose))
	}
	return alert
}

// roundSize keeps three significant digits.
func roundSize(value float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	return rounded
}

// decimalCount returns the decimals that show two significant digits of value.
func decimalCount(value float64) int {
	return ifElse(value == 0, 0, int(clamp(1-math.Floor(math.Log10(math.Abs(value))), 0, 9)))
}

func formatNumber(value float64) string {
	return strconv.FormatFloat(value, 'f', decimalCount(value), 64)
}

func formatQuantity(value float64, unit string) string {
	return formatNumber(value) + ifElse(unit == "°", "", " ") + unit
}

func countNoun(count int, noun string) string {
	return fmt.Sprintf("%d %s%s", count, noun, ifElse(count == 1, "", "s"))
}

func (f *alertFormatter) stopName(node int) string {
	ordinals := []string{"first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth"}
	switch index := slices.Index(f.stopNodes, node); {
	case len(f.stopNodes) == 1:
		return "the stop"
	case index >= 0 && index < len(ordinals):
		return "the " + ordinals[index] + " stop"
	default:
		return fmt.Sprintf("stop %d", index+1)
	}
}

func (f *alertFormatter) describeLocation(move int, phase float64) string {
	m := &f.program.Moves[move]
	if m.Stop != nil && len(f.stopNodes) > 1 {
		return "on the way to " + f.stopName(m.To)
	}
	return fmt.Sprintf("%.0f %% of the way through the cycle", 100*clamp((m.CycleTime+phase)/f.program.MotionTime, 0, 1))
}

func (f *alertFormatter) poseAt(move int, fraction float64) vector {
	m := &f.program.Moves[move]
	return m.interpolate(m.Knots, fraction*m.Duration)
}

// pathAlert gives the size and direction of an offset, as in "The tool was 0.8 mm low".
func (f *alertFormatter) pathAlert(offset, expected vector, location string, since onset) detect.Alert {
	unit, _ := f.space.displayUnit()
	shown := f.space.toDisplay(offset)
	size, axis := shown.norm(), floats.MaxIdx(mapSlice(shown, math.Abs))
	sentence := fmt.Sprintf("The arm was %s off, mostly in j%d,", formatQuantity(size, unit), axis+1)
	if decimals := min(decimalCount(size), 3); f.space.isCartesian() && math.Abs(shown[axis]) < 0.9*size {
		sentence = fmt.Sprintf("The tool was %s mm off (x %+.*f, y %+.*f, z %+.*f)", formatNumber(size), decimals, shown[0], decimals, shown[1], decimals, shown[2])
	} else if f.space.isCartesian() {
		directions := [3][2]string{{"off along +x", "off along -x"}, {"off along +y", "off along -y"}, {"high", "low"}}
		sentence = fmt.Sprintf("The tool was %s mm %s", formatNumber(size), directions[axis][ifElse(shown[axis] > 0, 0, 1)])
	}
	return f.newAlert(detect.Path, size, unit, floats.AddTo(make(vector, len(offset)), expected, offset), since, sentence+" "+location)
}

func (f *alertFormatter) offPathAlert(pose vector, distance float64, since onset) detect.Alert {
	unit, factor := f.space.displayUnit()
	return f.newAlert(detect.Path, factor*distance, unit, pose, since, fmt.Sprintf("The machine follows none of the learned paths, and is now %s from them", formatQuantity(factor*distance, unit)))
}

func (f *alertFormatter) jumpAlert(move int, phase float64, since onset) detect.Alert {
	sentence := "The machine went on with another part of its task than the one due, " + f.describeLocation(move, phase)
	return f.newAlert(detect.Sequence, 1, "move", f.poseAt(move, phase/f.program.Moves[move].Duration), since, sentence)
}

func (f *alertFormatter) shortCycleAlert(seconds float64, since onset) detect.Alert {
	percent := 100 * seconds / f.program.MotionTime
	return f.newAlert(detect.Sequence, percent, "%", nil, since, fmt.Sprintf("The machine left out about %.0f %% of its cycle", percent))
}

func (f *alertFormatter) orderAlert(move int, since onset) detect.Alert {
	sentence := "The order or the count of the moves has changed: the machine began a move that was not due"
	if node := f.program.Moves[move].From; slices.Contains(f.stopNodes, node) && len(f.stopNodes) > 1 {
		sentence += " after " + f.stopName(node)
	}
	return f.newAlert(detect.Sequence, 1, "move", f.poseAt(move, 0.5), since, sentence)
}

func (f *alertFormatter) logicAlert(move int, inputs []float64, since onset) detect.Alert {
	values := strings.Join(mapSlice(inputs, func(value float64) string { return fmt.Sprintf("%g", value) }), ", ")
	return f.newAlert(detect.Logic, 1, "move", f.poseAt(move, 0.5), since, fmt.Sprintf("The machine chose a move that its input (%s) did not call for", values))
}

func (f *alertFormatter) timingAlert(m *measurement, deviation float64, since onset) detect.Alert {
	move := &f.program.Moves[m.Move]
	if m.Quantity == moveInterval {
		sentence := fmt.Sprintf("The machine went on %s s early", formatNumber(-deviation)) + ifElse(move.Stop != nil, " from "+f.stopName(move.To), "")
		return f.newAlert(detect.Speed, -deviation, "s", f.poseAt(m.Move, 1), since, sentence)
	}
	percent := 100 * (1/max(1+deviation, 0.01) - 1)
	sentence := fmt.Sprintf("The machine moved %s %% %s", formatNumber(math.Abs(percent)), ifElse(percent > 0, "faster", "slower"))
	if m.Quantity == movePace && move.Stop != nil && len(f.stopNodes) > 1 {
		sentence += " " + f.describeLocation(m.Move, 0)
	}
	return f.newAlert(detect.Speed, math.Abs(percent), "%", ifElse(m.Quantity == movePace, f.poseAt(m.Move, 0.5), nil), since, sentence)
}

func (f *alertFormatter) overrideAlert(override float64, allowed [2]float64, since onset) detect.Alert {
	sentence := fmt.Sprintf("The speed override is %.0f %%, outside the allowed %.0f to %.0f %%", override, allowed[0], allowed[1])
	alert := f.newAlert(detect.Speed, math.Abs(override-clamp(override, allowed[0], allowed[1])), "%", nil, since, sentence)
	alert.Claimed = true
	return alert
}

func (f *alertFormatter) pauseAlert(pose vector, seconds float64, since onset) detect.Alert {
	return f.newAlert(detect.Speed, seconds, "s", pose, since, fmt.Sprintf("The machine paused for %s s in mid-move without announcing it", formatNumber(seconds)))
}

func idleNotice(timestamp, seconds float64) detect.Notice {
	return detect.Notice{Time: timestamp, Kind: "idle", Message: fmt.Sprintf("The machine stood for %s s in mid-move, with no stop announced.", formatNumber(seconds))}
}

func spikeNotice(timestamp float64) detect.Notice {
	return detect.Notice{Time: timestamp, Kind: "spike", Message: "One row lies far off the path between two that are on it, and was left out."}
}

func (f *alertFormatter) signalAlert(m *measurement, deviation vector, since onset) detect.Alert {
	s, move := &f.signals[m.Signal], &f.program.Moves[m.Move]
	phase, location := move.Duration, "at "+f.stopName(move.To)
	if m.Quantity == sectionSignal || m.Quantity == signalRun {
		phase = move.sectionMiddle(m.Index)
		location = f.describeLocation(m.Move, phase)
	}
	sentence := fmt.Sprintf("The %s was %s off %s", s.name, formatQuantity(deviation.norm(), s.unit), location)
	if m.Quantity == signalRun {
		sentence = fmt.Sprintf("The %s stayed about %.3g too %s %s", s.name, deviation.norm(), ifElse(deviation[0] > 0, "high", "low"), location)
	} else if s.cause == detect.Channel {
		sentence = fmt.Sprintf("The %s read %.3g instead of %.3g %s", s.name, m.value[0], m.value[0]-deviation[0], location)
	}
	return f.newAlert(s.cause, deviation.norm(), s.unit, move.interpolate(move.Knots, phase), since, sentence)
}

func (f *alertFormatter) replayAlert(cycles float64, since onset) detect.Alert {
	return f.newAlert(detect.Replay, cycles, "cycles", nil, since, "The feed repeats earlier motion bit for bit, which this machine never does: it may be a recording played back")
}
