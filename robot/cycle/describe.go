package cycle

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/stats"
	"github.com/tellwatt/tellwatt/recording"
)

// Describe implements detect.Model.
func (m *model) Describe() detect.Description {
	if m.ChannelHMM != nil {
		return m.ChannelHMM.describe(m.Space.Layout.Channels)
	}
	unit, _ := m.Space.displayUnit()
	d := detect.Description{Quantity: "Offset from the learned path (expected: at most)", Unit: unit, LeftOut: m.leftOut}
	for _, p := range m.Programs {
		formatter := newFormatter(p, &m.Space)
		d.Learned = append(d.Learned, formatter.describeProgram(len(m.Programs) > 1)...)
		for _, s := range formatter.sensitivities() {
			s.Change += ifElse(len(m.Programs) > 1, " in "+p.Name, "")
			d.Sensitivities = append(d.Sensitivities, s)
		}
		for i := range p.Moves {
			d.Paths = append(d.Paths, mapSlice(p.Moves[i].Knots, m.Space.toPoint))
		}
	}
	if !m.Space.isCartesian() {
		d.Learned = append(d.Learned, fmt.Sprintf("The arm is not known, so offsets are in %s of the joints. Name it with --robot to get mm at the tool.", ifElse(unit == "°", "degrees", unit)))
		for joint := range min(m.Space.axisCount(), len(detect.Point{})) {
			d.Axes = append(d.Axes, recording.JointName(joint))
		}
	}
	for _, adjustment := range m.Adjustments {
		d.Learned = append(d.Learned, "Adjusted: "+adjustment)
	}
	return d
}

func (f *alertFormatter) describeProgram(named bool) []string {
	p := f.program
	length := ifElse(f.space.Layout.NoClock, fmt.Sprintf("%.0f rows", p.Period/p.Scale.Step), formatNumber(p.Period)+" s")
	sentences := []string{fmt.Sprintf("%s has %s and %s. A cycle takes %s; training had %d.",
		ifElse(named, fmt.Sprintf("%q", p.Name), "The task"), countNoun(len(p.Moves), "move"), countNoun(len(f.stopNodes), "stop"), length, p.CycleCount)}
	add := func(applies bool, sentence string) {
		if applies {
			sentences = append(sentences, sentence)
		}
	}
	anyMove := func(matches func(m move) bool) bool { return slices.ContainsFunc(p.Moves, matches) }
	add(anyMove(func(m move) bool { return m.Rule.readsInputs() }), "An input chooses between moves.")
	add(anyMove(func(m move) bool { return m.Rule != nil && len(m.Rule.Splits) > 0 && m.Rule.Splits[0].Depth > 0 }), "Some moves repeat a fixed number of times, or follow from earlier ones.")
	add(anyMove(func(m move) bool { return m.Rule != nil && m.Rule.Unexplained }), "At some points the machine may go either way, for reasons that the recordings do not show.")
	add(anyMove(func(m move) bool { return m.IsRare }), "Some moves came too seldom to be checked closely.")
	add(anyMove(func(m move) bool {
		return slices.ContainsFunc(m.Sections, func(s section) bool { return s.MaxPause > max(minPauseSeconds, 2.5*p.Scale.Step) })
	}), "The machine paused in mid-move without announcing it, so such pauses count as normal there.")
	add(p.OnChange, "The feed sends nothing while the machine stands, so a silence at a stop counts as a wait.")
	add(p.Dropout > 0, fmt.Sprintf("The feed often goes stale or silent for up to %s s while the machine moves on; the path is not seen then.", formatNumber(p.Dropout)))
	add(f.space.Layout.Override, fmt.Sprintf("Timing is checked against the speed override, which was %.0f to %.0f %%.", p.Override[0], p.Override[1]))
	add(p.ReplayCycles == 0, "The feed repeats itself exactly, so a replay of it cannot be told from the real thing.")
	add(p.SuspectCycleCount > 0, fmt.Sprintf("The model flags %s of its own training data; run check on those recordings to see why.", countNoun(p.SuspectCycleCount, "cycle")))
	return sentences
}

// sensitivities returns, for each kind of change, a size that is detected at nine locations of ten.
func (f *alertFormatter) sensitivities() (result []detect.Sensitivity) {
	const passCount = 3
	p := f.program
	// A location's sensitivity is that of its best chart, on that chart's worst axis.
	add := func(change, unit string, signal int, convert func(sizes vector, m *move, section int) float64, quantities ...quantity) {
		sizes := map[[2]int]float64{}
		for i := range p.Charts {
			if chart := &p.Charts[i]; slices.Contains(quantities, chart.Key.Quantity) && chart.Key.Signal == signal {
				location, size := [2]int{chart.Key.Move, chart.Key.Index}, convert(chart.detectableSizes(passCount), &p.Moves[chart.Key.Move], chart.Key.Index)
				sizes[location] = ifElse(sizes[location] > 0, min(sizes[location], size), size)
			}
		}
		result = appendSensitivity(result, change, unit, passCount, slices.Collect(maps.Values(sizes)))
	}
	unit, _ := f.space.displayUnit()
	largest := func(sizes vector, _ *move, _ int) float64 { return slices.Max(sizes) }
	add("offset of a stop", unit, 0, func(sizes vector, m *move, _ int) float64 {
		return max(slices.Max(f.space.toDisplay(sizes)), f.space.displaySize(1.3*minStopShift*f.space.MinOffsets[0])) + f.space.displaySize(m.Sections[len(m.Sections)-1].allowance)
	}, stopOffset, stopContrast)
	add("offset across the path", unit, 0, func(sizes vector, m *move, section int) float64 {
		s := m.Sections[clamp(section, 0, len(m.Sections)-1)]
		return min(slices.Max(f.space.toDisplay(sizes)), f.space.displaySize(1.3*s.Tolerance)/slices.Min(f.space.Weights)) + f.space.displaySize(s.allowance+maxDrift*f.space.MinOffsets[0])
	}, sectionOffset)
	if !f.space.Layout.NoClock {
		add("speed", "%", 0, func(sizes vector, _ *move, _ int) float64 { return 100 * (sizes[0] + math.Min(p.paceAllowance, 1)) }, cyclePace)
	}
	for i, s := range f.signals {
		add(s.name, s.unit, i, largest, sectionSignal)
	}
	return result
}

func appendSensitivity(list []detect.Sensitivity, change, unit string, passCount int, sizes []float64) []detect.Sensitivity {
	if len(sizes) == 0 {
		return list
	}
	return append(list, detect.Sensitivity{Change: change, Size: roundSize(stats.Quantile(sizes, 0.9)), Unit: unit, Within: countNoun(passCount, "cycle")})
}
