package cycle

import (
	"fmt"
	"math"

	"github.com/tellwatt/tellwatt/internal/stats"
)

// moveEntry is the start of a pass in training. previous is -1 if the move before it is unknown.
type moveEntry struct {
	previous, move int
	time           float64
	// isFirst marks the first entry of a trace, or after a gap that may hide others.
	isFirst bool
}

// learnCycle finds where a cycle starts and how long it lasts.
func (l *learner) learnCycle() error {
	entries := l.findEntries()
	var best cycleDivision
	tried := map[cycleStart]bool{}
	for _, entry := range entries {
		node := l.Moves[entry.move].From
		for _, start := range []cycleStart{{node, -1, -1}, {node, entry.move, -1}, {node, entry.move, entry.previous}} {
			if !tried[start] {
				tried[start] = true
				if next := l.divide(entries, start); best.count == 0 || next.isBetterThan(best) {
					best = next
				}
			}
		}
	}
	if best.count = min(best.count, int(best.total/max(stats.Median(best.motionTimes), minStep)+0.4)); best.count < minCycles {
		return fmt.Errorf("too little training data: found %s; %s", countNoun(best.count, "whole cycle"), recordingAdvice)
	}
	l.CycleStart, l.CycleCount = best.start, best.count
	l.MotionTime, l.Period = max(stats.Median(best.motionTimes), l.Scale.Step), max(stats.Median(best.periods), l.Scale.Step)
	for move, times := range best.cycleTimes {
		l.Moves[move].CycleTime = stats.Median(times)
	}
	return nil
}

func (l *learner) findEntries() (entries []moveEntry) {
	for _, locations := range l.locations {
		previous, isFirst := hypothesis{Move: -1}, true
		for i := range locations {
			f := &locations[i]
			if l.isOffPath(&f.hypothesis) {
				continue
			}
			isFirst = isFirst || f.AfterGap && (f.Jumped || f.Time-locations[i-1].Time > maxPauseSeconds)
			// An entry counts once the machine is well into the move.
			if duration := l.Moves[f.Move].Duration; f.Phase > duration/4 && (f.Move != previous.Move || f.Phase < previous.Phase-duration/2 || previous.Phase < 0) {
				if f.Phase < 0.75*duration || f.Hops > 0 || i > 0 && locations[i-1].Move == f.Move && locations[i-1].Phase <= duration/4 {
					entries, isFirst = append(entries, moveEntry{ifElse(isFirst, -1, previous.Move), f.Move, f.Time - f.Phase, isFirst}), false
				}
				previous = f.hypothesis
			} else if f.Move == previous.Move {
				previous.Phase = ifElse(f.Phase <= duration/4 && (f.Hops > 0 || f.Jumped || previous.Phase < 0), -1, max(f.Phase, previous.Phase))
			}
		}
	}
	return entries
}

// cycleDivision is the training data divided into cycles at one cycleStart.
type cycleDivision struct {
	start cycleStart
	// count includes the cycles that a trace's end cuts short. The slices hold only the others, if any.
	count                int
	periods, motionTimes []float64
	cycleTimes           map[int][]float64
	// total is the motion time of all entries.
	total float64
	// isRegular is set if the cycles have about one length and make up most of the motion.
	isRegular bool
	// wait is the long wait before a cycle, and firstCount the number of traces that begin with one.
	wait       float64
	firstCount int
}

func (l *learner) divide(entries []moveEntry, start cycleStart) cycleDivision {
	d := cycleDivision{start: start, cycleTimes: map[int][]float64{}, wait: -1}
	var open *moveEntry
	var motion, traceCount float64
	var partial []float64
	for i := range entries {
		entry := &entries[i]
		if entry.isFirst {
			open, traceCount = nil, traceCount+1
		}
		if start.matches(l.Moves, entry.previous, entry.move) {
			if open != nil {
				d.periods, d.motionTimes = append(d.periods, entry.time-open.time), append(d.motionTimes, motion)
			}
			open, motion, d.count, d.firstCount = entry, 0, d.count+1, d.firstCount+ifElse(entry.isFirst, 1, 0)
			if entry.previous >= 0 && l.Moves[entry.previous].Stop != nil {
				d.wait = max(d.wait, l.Moves[entry.previous].Stop.LongWait)
			}
		}
		if open != nil {
			d.cycleTimes[entry.move] = append(d.cycleTimes[entry.move], motion)
		}
		motion, d.total = motion+l.Moves[entry.move].Duration, d.total+l.Moves[entry.move].Duration
		if open != nil && (i == len(entries)-1 || entries[i+1].isFirst) {
			partial = append(partial, motion)
		}
	}
	if len(d.motionTimes) < 2 {
		// Each trace holds one cycle.
		d.motionTimes, d.periods = append(d.motionTimes, partial...), append(d.periods, partial...)
	}
	median := stats.Median(d.motionTimes)
	// Random choices can make the cycles at one particular move look regular, so that needs more.
	spread := ifElse(start.Move < 0, 1.45, 1.2)
	d.isRegular = d.count >= minCycles && stats.Quantile(d.motionTimes, 0.95) < spread*median && stats.Quantile(d.motionTimes, 0.05) > median/spread &&
		median*(float64(d.count)+traceCount) > 0.8*d.total
	return d
}

// isBetterThan prefers the longest cycles that are regular. Among those of one length it prefers a
// start after a much longer wait, and then the start with which the recordings begin.
func (d cycleDivision) isBetterThan(other cycleDivision) bool {
	ratio := stats.Median(d.motionTimes) / stats.Median(other.motionTimes)
	switch {
	case d.isRegular != other.isRegular:
		return d.isRegular
	case d.isRegular && math.Abs(ratio-1) > 0.25:
		// A few long cycles may be regular by chance.
		return ifElse(ratio > 1, len(d.motionTimes) > minCycles, len(other.motionTimes) <= minCycles)
	case !d.isRegular || math.Abs(float64(d.count-other.count)) > 2+0.05*float64(other.count):
		return d.count > other.count
	case max(d.firstCount, other.firstCount) > d.count/2:
		// Most recordings hold one cycle.
	case max(d.wait, other.wait) > 3*min(d.wait, other.wait)+2*minRestSeconds:
		return d.wait > other.wait
	}
	return d.firstCount > other.firstCount
}
