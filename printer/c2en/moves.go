package c2en

import (
	"math"

	"github.com/tellwatt/tellwatt/gcode"
)

// The paper's seven features: ΔX, ΔY, ΔZ, ΔE, F, and the nozzle's and bed's temperature errors.
const (
	motionFeatures = 5
	featureCount   = motionFeatures + 2
)

type features [featureCount]float32

// move is one command of the printing phase.
type move struct {
	line   int32
	motion [motionFeatures]float32
	// targets are the job's for the nozzle and bed, for a printer that does not report its own.
	targets [2]uint16
	// queued counts the moves since the queue was last drained, up to 255.
	queued uint8
}

func readMoves(job *gcode.Job) ([]move, error) {
	if job == nil {
		return nil, nil
	}
	info := job.Info()
	var moves []move
	var queued uint8
	for c, err := range job.Commands() {
		if err != nil {
			return nil, err
		}
		if c.Line > info.LastLine {
			break
		}
		if c.Drains {
			queued = 0
		}
		if c.Kind != gcode.Move {
			continue
		}
		queued = min(queued, math.MaxUint8-1) + 1
		if c.Line >= info.FirstLine {
			moves = append(moves, newMove(c, queued))
		}
	}
	return moves, nil
}

func newMove(c *gcode.Command, queued uint8) move {
	m := move{line: int32(c.Line), queued: queued}
	for i, value := range [...]float64{c.To[0] - c.From[0], c.To[1] - c.From[1], c.To[2] - c.From[2], c.Filament, c.Feed} {
		m.motion[i] = float32(value)
	}
	m.targets = [2]uint16{uint16(min(c.NozzleTarget, math.MaxUint16)), uint16(min(c.BedTarget, math.MaxUint16))}
	return m
}

// nominalSeconds is the move's time without acceleration.
func (m *move) nominalSeconds() float64 {
	x, y, z, e, feed := m.motion[0], m.motion[1], m.motion[2], m.motion[3], m.motion[4]
	return math.Sqrt(float64(x*x+y*y+z*z+e*e)) / float64(feed)
}

// findExecutedMove returns the move that ran during an interval, when acknowledgements are shift moves
// ahead. It is nil if the queue was still filling, as it is after a wait.
func findExecutedMove(moves []move, span *interval, shift int) *move {
	if span.sincePause <= shift || int(moves[span.move].queued) <= shift+1 {
		return nil
	}
	return &moves[span.move-shift]
}

func (m *move) features(span *interval) features {
	var f features
	copy(f[:], m.motion[:])
	for heater, reading := range span.heaters {
		target := reading.Target
		if math.IsNaN(target) && m.targets[heater] > 0 {
			target = float64(m.targets[heater])
		}
		if difference := target - reading.Actual; !math.IsNaN(difference) {
			f[motionFeatures+heater] = float32(difference)
		}
	}
	return f
}
