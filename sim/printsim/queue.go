package printsim

import "slices"

// Marlin acknowledges a move when the one 14 before it ends. Klipper reads ahead by time: its
// BUFFER_TIME_HIGH, which was 2 s until September 2025.
const marlinQueue, klipperSeconds = 14, 1

// flushSeconds returns a build's LOOKAHEAD_FLUSH_TIME, which differs between Klipper's versions and forks.
func flushSeconds(build uint64) float64 { return []float64{0.25, 0.15, 0.25, 0.5}[build%4] }

// enqueue queues an op block by block, as firmware does an arc's chords, and reports whether it is done.
func (m *machine) enqueue(op *op) bool {
	block, count := *op, max(op.blocks, 1)
	fraction := 1 / float64(count)
	block.blocks, block.seconds, block.travel, block.volume = min(op.blocks, 1), fraction*op.seconds, fraction*op.travel, fraction*op.volume
	for m.now >= m.busyUntil && (m.klipper || m.blocks <= marlinQueue) {
		if m.queued >= count {
			m.queued = 0
			return true
		}
		m.queue, m.blocks, m.buffered, m.queued = append(m.queue, block), m.blocks+block.blocks, m.buffered+block.seconds, m.queued+1
		if m.unflushed += block.seconds; m.klipper && m.unflushed >= m.flushSeconds {
			m.unflushed, m.busyUntil = 0, m.now+m.buffered-m.elapsed-m.lookAheadSeconds()-klipperSeconds
		}
	}
	return false
}

// lookAheadSeconds returns the time of the moves that stay in Klipper's look-ahead at a flush, as their speed
// is not settled yet: those needed to brake, and two more. They do not count as buffered.
func (m *machine) lookAheadSeconds() (seconds float64) {
	const brakingSeconds = 0.04
	moves := 0
	for _, block := range slices.Backward(m.queue) {
		if seconds += block.seconds; block.seconds > 0 && seconds > brakingSeconds {
			moves++
		}
		if moves == 2 {
			break
		}
	}
	return seconds
}
