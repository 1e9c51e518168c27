package cycle

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/internal/stats"
)

// Smaller relative changes are never reported. A clock that is being corrected runs up to 0.05 % off.
const (
	minMovePace      = 0.005
	minCyclePace     = 0.002
	minCycleInterval = 0.0005
	minMoveInterval  = 0.02
	// minSignalChange is a fraction of the channel's range, and minSignalRun of its sections' limits.
	minSignalChange, minSignalRun = 0.02, 0.3
)

// observationLog holds the training observations of each measurement, in order.
type observationLog map[chartKey][]observation

func (log observationLog) add(m *measurement) {
	if m.remaining == 0 {
		log[m.chartKey] = append(log[m.chartKey], observation{m.value, m.weight, m.reliable || m.Quantity == movePace})
	}
}

func (log observationLog) mean(key chartKey) vector {
	return meanVector(mapSlice(log[key], func(o observation) vector { return o.value }))
}

// learnPassCharts learns the charts of sections, stops and moves, and which events are normal.
func (l *learner) learnPassCharts() {
	log, events := observationLog{}, map[quantity][]measurement{}
	signals := l.space.signals()
	l.Override = [2]float64{math.Inf(1), 0}
	l.extract(func(_ *featureExtractor, m *measurement) {
		if m.axisCount(l.space, signals) > 0 {
			log.add(m)
		} else if m.value != nil {
			events[m.Quantity] = append(events[m.Quantity], *m)
		}
	}, func(e *featureExtractor, f *localizedFrame) {
		if !f.stationary && !e.Grace.Strayed {
			// Before that, the estimate is mostly noise.
			l.TrainingDrift = max(l.TrainingDrift, ifElse(f.Time > 2*l.Period, e.Drift.norm(), 0))
			l.Override = [2]float64{min(l.Override[0], max(f.Tags.Override, 0)), max(l.Override[1], f.Tags.Override)}
		}
	})
	l.addCharts(log)
	// Only a wait that is the same each time is part of the program's timing.
	l.Charts = slices.DeleteFunc(l.Charts, func(c controlChart) bool {
		return c.Key.Quantity == moveInterval && c.Sigma[0] > 0.005*c.Mean[0]+0.5*timestampJitter
	})
	l.allowEvents(events[jumpEvent], func(s *section) *float64 { return &s.MaxJump })
	l.allowEvents(filterSlice(events[pauseEvent], func(m measurement) bool { return m.value[0] <= maxPauseSeconds }), func(s *section) *float64 { return &s.MaxPause })
	if dropouts := filterSlice(events[dropoutEvent], func(m measurement) bool { return m.reliable }); len(dropouts) >= minObservations {
		l.Dropout = stats.Quantile(mapSlice(dropouts, func(m measurement) float64 { return m.value[0] }), 0.9)
	}
	if cycles := filterSlice(events[cycleEvent], func(m measurement) bool { return m.reliable }); len(cycles) >= 2 {
		times := mapSlice(cycles, func(m measurement) float64 { return m.value[0] })
		shortest, median := slices.Min(times), stats.Median(times)
		l.MinMotionTime = max(shortest-max(2*(stats.Quantile(times, 0.9)-shortest), 0.1*median, 4*l.Scale.Step), 0)
	}
	l.link()
}

// allowEvents makes the events of training normal around where they occurred. A size that occurred
// at several locations is normal everywhere.
func (l *learner) allowEvents(events []measurement, limit func(*section) *float64) {
	const minLocationCount = 3
	slices.SortStableFunc(events, func(a, b measurement) int { return cmp.Compare(b.value[0], a.value[0]) })
	locationCount, everywhere, seen := 0, 0.0, map[[2]int]bool{}
	for _, event := range events {
		sections, size := l.Moves[event.Move].Sections, limitMargins[0]*event.value[0]
		if !seen[[2]int{event.Move, event.Index / 2}] {
			seen[[2]int{event.Move, event.Index / 2}] = true
			locationCount++
			everywhere = ifElse(locationCount == minLocationCount, size, everywhere)
		}
		for i := max(event.Index-1, 0); i < min(event.Index+2, len(sections)); i++ {
			*limit(&sections[i]) = max(*limit(&sections[i]), size)
		}
	}
	for _, m := range l.Moves {
		for i := range m.Sections {
			*limit(&m.Sections[i]) = max(*limit(&m.Sections[i]), everywhere)
		}
	}
}

// learnCycleCharts learns what depends on the other charts, the order of the moves, and whether the
// feed repeats itself.
func (l *learner) learnCycleCharts() {
	log, choices := observationLog{}, make([][]choice, len(l.Moves))
	replay := replayLearner{lastStops: map[int]vector{}}
	l.extract(func(e *featureExtractor, m *measurement) {
		switch m.Quantity {
		case cyclePace, cycleInterval, signalRun:
			log.add(m)
		case stopOffset:
			replay.addStop(m.Move, e.Stop.Nearest.Offset)
		case choiceEvent:
			if h := &e.History; len(l.Moves[m.Move].successors) > 1 && (len(h.Moves) > 0 || len(h.Inputs) > 0) {
				choices[m.Move] = append(choices[m.Move], choice{m.Index, slices.Clone(h.Moves[max(len(h.Moves)-maxRuleDepth, 0):]), slices.Clone(h.Inputs)})
			}
		}
	}, func(_ *featureExtractor, f *localizedFrame) { replay.addFrame(f, l.MotionTime) })
	l.addCharts(log)
	l.learnRules(choices)
	l.ReplayCycles = replay.threshold(l.MotionTime)
	l.link()
}

// addCharts learns the charts of each quantity and signal as one family.
func (l *learner) addCharts(log observationLog) {
	keys := slices.SortedFunc(maps.Keys(log), func(a, b chartKey) int {
		return cmp.Or(cmp.Compare(a.Quantity, b.Quantity), a.Signal-b.Signal, a.Move-b.Move, a.Index-b.Index)
	})
	signals := l.space.signals()
	for i := range signals {
		if signals[i].minChange == 0 {
			signals[i].minChange = minSignalChange*signalRange(l.traces, signals[i].index) + 1e-9
		}
	}
	var family []chartSample
	for i, key := range keys {
		isSignal := key.Quantity == sectionSignal || key.Quantity == stopSignal || key.Quantity == stopPeak
		family = append(family, chartSample{key, log[key], l.minChange(key, log, signals), isSignal || key.Quantity == sectionOffset || key.Quantity == signalRun, isSignal})
		if i == len(keys)-1 || keys[i+1].Quantity != key.Quantity || keys[i+1].Signal != key.Signal {
			l.Charts, family = append(l.Charts, learnCharts(family, key.Quantity == sectionOffset || key.Quantity == stopOffset || key.Quantity == stopContrast)...), nil
		}
	}
}

// minChange returns the smallest change that a chart reports, on each of its axes.
func (l *learner) minChange(key chartKey, log observationLog, signals []signal) vector {
	m, fit, step := &l.Moves[key.Move], l.fits[key.Move], l.Scale.Step
	offsets := func(margin float64) vector {
		return mapSlice(l.space.MinOffsets, func(offset float64) float64 { return max(offset, l.Scale.Resolution) + margin })
	}
	// The timing of a path between the samples of training is unknown.
	paceError := func(fit *moveFit) float64 {
		_, gap := fit.unseenError(len(fit.Sections) / 2)
		return 0.2 * gap * square(gap) * step / fit.Duration
	}
	switch key.Quantity {
	case sectionOffset:
		unseen, _ := fit.unseenError(key.Index)
		// At a low rate, two frames that catch a brief stroke can carry the median of a section.
		s := &m.Sections[key.Index]
		hasOutliers := s.MaxDistance > 2*s.Tolerance || len(fit.passes) < fewPasses
		return offsets(unseen + ifElse(hasOutliers && step > sectionSeconds/2, s.Tolerance, 0))
	case stopOffset, stopContrast:
		// At a brief stop the machine may hardly have settled, and few visits do not show by how much.
		isBrief := func(m move) bool { return m.Stop != nil && m.Stop.ShortWait < max(2*minRestSeconds, 2.5*step) }
		brief := isBrief(*m) || key.Quantity == stopContrast && slices.ContainsFunc(l.Moves, func(before move) bool { return before.To == m.From && isBrief(before) })
		return offsets(max(min(3*l.settling, l.Scale.RestRadius), ifElse(brief, 0.5, 0.1)*l.Scale.RestRadius*min(1, 15/float64(len(log[key])))))
	case movePace:
		return vector{minMovePace + paceError(fit) + (0.05*step+timestampJitter)/m.Duration}
	case moveInterval:
		return vector{minMoveInterval*math.Abs(log.mean(key)[0]) + 5*timestampJitter}
	case cyclePace:
		return vector{minCyclePace + stats.Median(mapSlice(l.fits, paceError))}
	case cycleInterval:
		// The checker applies minCycleInterval itself, so that it does not add to a limit of its own size.
		return vector{minCycleInterval / 10}
	case signalRun:
		return vector{minSignalRun / 10}
	}
	// A signal that changes within a section or at its border depends on where the frames fall.
	mean, gradient := log.mean(key), 0.0
	for _, neighbour := range l.adjacentSections(key) {
		if len(log[neighbour]) > 0 {
			gradient = max(gradient, mean.distance(log.mean(neighbour)))
		}
	}
	return slices.Repeat(vector{signals[key.Signal].minChange + gradient/3}, len(mean))
}

func (l *learner) adjacentSections(key chartKey) (keys []chartKey) {
	if key.Quantity != sectionSignal {
		return nil
	}
	m := &l.Moves[key.Move]
	add := func(move, index int) { keys = append(keys, chartKey{sectionSignal, move, index, key.Signal}) }
	add(key.Move, key.Index-1)
	add(key.Move, key.Index+1)
	for i := range l.Moves {
		if key.Index == 0 && l.Moves[i].To == m.From {
			add(i, len(l.Moves[i].Sections)-1)
		}
		if key.Index == len(m.Sections)-1 && l.Moves[i].From == m.To {
			add(i, 0)
		}
	}
	return keys
}

// signalRange returns the range of a signal in training, or its level if that is larger.
func signalRange(traces []trace, index int) float64 {
	values := sampleFrames(traces, 1, func(w trace) float64 { return w[0].Signals[index] })
	low, high := stats.Quantile(values, 0.001), stats.Quantile(values, 0.999)
	return max(high-low, math.Abs(high), math.Abs(low))
}
