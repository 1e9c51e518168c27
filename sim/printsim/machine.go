package printsim

import (
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/recording"
)

// machine is firmware running a job on hardware. It reads ops ahead of the motors, as far as its queue allows.
type machine struct {
	hardware
	klipper bool
	job     *gcode.Job
	ops     []op
	next    int
	// injectedOps run before the job's next op.
	injectedOps      []op
	pausedByOperator bool

	now, busyUntil float64
	queue          []op
	// elapsed is the time spent on the queue's first op. blocks and buffered sum over the whole queue.
	elapsed, buffered float64
	blocks            int
	// queued counts the blocks of the op being read that are in the queue already.
	queued int
	// unflushed is the motion read since Klipper last emptied its look-ahead, which it does every flushSeconds.
	unflushed, flushSeconds float64
	// retracted is the volume to unretract before new filament melts.
	retracted float64
	// waitingSince and settledSince time an opWaitForHeater. They are 0 outside one.
	waitingSince, settledSince float64

	settings settings
	// speedOverride and flowOverride are an attack's M220 and M221. They multiply the job's.
	speedOverride, flowOverride float64
	// fedVolume is the filament of the moves read so far, in mm³, excluding those of a pause.
	fedVolume float64
	// excluded is replaced, never modified, since samples share it.
	excluded []string

	acknowledged int
	state        recording.State
	// messages holds the messages sent during the last tick.
	messages []hostMessage
}

// hostMessage is an acknowledgement or an announcement.
type hostMessage struct {
	time  float64
	line  int
	state recording.State
}

func (m *machine) clone() *machine {
	copied := *m
	copied.injectedOps, copied.queue, copied.messages = slices.Clone(m.injectedOps), slices.Clone(m.queue), nil
	return &copied
}

func (m *machine) done() bool { return len(m.injectedOps) == 0 && m.next == len(m.ops) }

func (m *machine) hasEnded() bool {
	return m.state == recording.Stopped || m.state == recording.Finished
}

// layer is that of the last line read.
func (m *machine) layer() int { return m.job.LayerAtLine(m.acknowledged) }

func (m *machine) inject(ops []op) { m.injectedOps = append(m.injectedOps, ops...) }

func (m *machine) cancel() {
	m.injectedOps, m.next, m.queued = append([]op{announce(recording.Stopped)}, endMacro()...), len(m.ops), 0
}

// runUntil advances from event to event until endTime, and returns the motors' activity.
func (m *machine) runUntil(endTime float64) (done motorActivity) {
	m.messages = m.messages[:0]
	for m.now < endTime {
		m.read()
		event := endTime
		if m.busyUntil > m.now {
			event = min(event, m.busyUntil)
		}
		m.now = m.move(event, &done)
	}
	return done
}

func (m *machine) read() {
	for m.now >= m.busyUntil && !m.done() {
		// An arc that has begun is finished first.
		interrupted, pending := len(m.injectedOps) > 0 && m.queued == 0, m.injectedOps
		if !interrupted {
			pending = m.ops[m.next:]
		}
		op := &pending[0]
		if !m.tryExecute(op) {
			return
		}
		if m.state != recording.Paused {
			m.fedVolume += op.volume
		}
		if interrupted {
			m.injectedOps = m.injectedOps[1:]
		} else {
			m.next++
		}
		if op.line > 0 {
			m.acknowledged, m.busyUntil = op.line, m.now+op.latency
			m.messages = append(m.messages, hostMessage{time: m.now, line: op.line})
		}
	}
}

// tryExecute executes or queues an op, and returns false if it is blocked.
func (m *machine) tryExecute(op *op) bool {
	switch op.kind {
	case opMove, opFan, opSync:
		return m.enqueue(op)
	case opDrain:
		return len(m.queue) == 0
	case opHeat:
		m.heater(op.heater).target = op.value
	case opWaitForHeater:
		return m.settled(op)
	case opHold:
		return !m.pausedByOperator
	case opAnnounce:
		m.state, m.messages = op.state, append(m.messages, hostMessage{time: m.now, state: op.state})
	case opSetting:
		m.settings[op.setting] = op.value
	case opMotorsOff:
		m.motorsOn = false
	}
	return true
}

func (m *machine) heater(name gcode.Heater) *heater {
	if name == gcode.Bed {
		return &m.bed
	}
	return &m.nozzle
}

// settled reports whether a heater has been at its target for the residency time. Like real firmware,
// it cancels the print on timeout.
func (m *machine) settled(op *op) bool {
	const window, timeoutSeconds = 1, 3600
	residency := 10.0
	if m.klipper {
		residency = 2
	}
	heater := m.heater(op.heater)
	excess := heater.sensor.reading - heater.target - heater.offset
	skipWait := heater.target <= 0 || m.waitingSince == 0 && op.wait == gcode.WaitToHeat && excess > 0
	if m.waitingSince == 0 {
		m.waitingSince = m.now
	}
	if m.settledSince == 0 && math.Abs(excess) < window {
		m.settledSince = m.now
	}
	if skipWait || m.settledSince > 0 && m.now-m.settledSince >= residency {
		m.waitingSince, m.settledSince = 0, 0
		return true
	}
	if m.now-m.waitingSince > timeoutSeconds {
		m.cancel()
	}
	return false
}

// move executes the queue's first op until it completes or endTime is reached, and returns that time.
func (m *machine) move(endTime float64, done *motorActivity) float64 {
	if len(m.queue) == 0 {
		return endTime
	}
	op := &m.queue[0]
	remaining := op.seconds - m.elapsed
	duration := min(remaining, endTime-m.now)
	if op.seconds > 0 {
		fraction := duration / op.seconds
		m.retracted -= op.volume * fraction
		done.travel, done.melted = done.travel+op.travel*fraction, done.melted+max(-m.retracted, 0)
		m.retracted, m.motorsOn = max(m.retracted, 0), m.motorsOn || op.travel > 0
	}
	if duration < remaining {
		m.elapsed += duration
		return endTime
	}
	if op.kind == opFan {
		m.fanDuty = op.value
	} else if op.kind == opMove && op.line > 0 {
		m.height = op.value
	}
	m.queue, m.elapsed, m.blocks, m.buffered = m.queue[1:], 0, m.blocks-op.blocks, m.buffered-op.seconds
	return min(m.now+duration, endTime)
}
