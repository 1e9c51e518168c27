package printsim

import "math"

// meter averages the wall power over Refresh, displays it after Delay, and is read every Poll.
type meter struct {
	Meter
	random randomStream
	gain   float64

	joules, seconds       float64
	nextRefresh, nextPoll float64
	// pending holds the values not yet displayed, oldest first.
	pending   []meterValue
	displayed float64
	// gapUntil is the time at which readings resume.
	gapUntil float64
}

type meterValue struct{ isDue, watts float64 }

func newMeter(setup Setup, random randomStream) *meter {
	return &meter{
		Meter: setup.Meter, random: random, gain: newRandomStream(setup.Build, "meter").perturb(1, 0.02), displayed: math.NaN(),
		nextRefresh: random.uniform(0.5, 1) * setup.Meter.Refresh, nextPoll: random.uniform(0, setup.Meter.Poll),
	}
}

// step takes the power of the tick that ends now, and returns a reading if one falls within it.
func (m *meter) step(now, watts float64) (at, reading float64, ok bool) {
	m.joules, m.seconds = m.joules+watts*tick, m.seconds+tick
	if now >= m.nextRefresh {
		mean := m.gain * m.joules / m.seconds
		noisy := mean + (0.15+0.003*mean)*m.random.NormFloat64()
		m.pending = append(m.pending, meterValue{now + m.Delay, round(noisy, 10)})
		m.joules, m.seconds, m.nextRefresh = 0, 0, m.nextRefresh+m.Refresh
	}
	if now < m.nextPoll {
		return 0, 0, false
	}
	const jitter, secondsBetweenGaps = 0.02, 2 * 3600
	at = min(m.nextPoll+m.random.uniform(0, jitter), now)
	m.nextPoll += m.Poll
	for len(m.pending) > 0 && m.pending[0].isDue <= at {
		m.displayed, m.pending = m.pending[0].watts, m.pending[1:]
	}
	if m.random.bernoulli(m.Poll / secondsBetweenGaps) {
		m.gapUntil = max(m.gapUntil, at+m.random.uniform(3, 20))
	}
	return at, m.displayed, at >= m.gapUntil && !math.IsNaN(m.displayed)
}

// round rounds value to a multiple of 1/parts.
func round(value, parts float64) float64 { return math.Round(value*parts) / parts }
