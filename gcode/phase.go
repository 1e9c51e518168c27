package gcode

import (
	"math"
	"strings"
)

const (
	// minLayerHeight is the smallest change of Z that starts a layer in a job without layer comments.
	minLayerHeight = 0.039
	// maxPurgeMoves is the maximum number of printing moves in a purge line.
	maxPurgeMoves = 12
)

// phaseFinder finds a job's layers and printing phase: by the slicer's comments where there are
// any, and otherwise by the moves.
type phaseFinder struct {
	info             *Info
	layers           []int
	hasLayerComments bool
	// Only lines between from and to can print the part.
	from, to int
	// ended is set if the printer was shut down after its last printing move or first heat-up.
	ended bool

	moves int
	// axisAligned is set if each printing move so far ran along one axis, as purge lines do.
	axisAligned bool
	height      float64
	// lastZMoveLine and lastPrintingLine are the lines of the last move in Z and the last printing move.
	lastZMoveLine, lastPrintingLine int
}

func newPhaseFinder(info *Info, metadata *slicerMetadata) *phaseFinder {
	p := &phaseFinder{info: info, layers: metadata.layerLines(), to: math.MaxInt, axisAligned: true}
	if p.hasLayerComments = p.layers != nil; p.hasLayerComments {
		p.from = p.layers[0]
		if metadata.endCode > p.layers[len(p.layers)-1] {
			p.to = metadata.endCode
		}
	}
	return p
}

func (p *phaseFinder) add(c *Command) {
	if c.Kind == Move {
		if c.From[2] != c.To[2] {
			p.lastZMoveLine = c.Line
		}
		if c.Prints() && c.Line > p.from && c.Line < p.to {
			p.addPrintingMove(c)
		}
		return
	}
	if shutsDown(c) {
		p.ended = true
	} else if c.Kind == Heat && c.Heater == Nozzle && c.Wait != NoWait && p.lastPrintingLine == 0 {
		p.ended = false
	}
	if !p.hasLayerComments && p.moves > 0 && p.moves <= maxPurgeMoves && p.endsPurge(c) {
		p.moves, p.axisAligned = 0, false
	}
}

func (p *phaseFinder) addPrintingMove(c *Command) {
	info := p.info
	if p.moves == 0 {
		info.FirstLine, info.Limits, info.Nozzle, info.Bed = c.Line, *c.Limits, Range{}, Range{}
		if !p.hasLayerComments {
			p.layers = nil
		}
	}
	info.LastLine, p.ended = c.Line, false
	info.Nozzle.add(c.NozzleTarget)
	info.Bed.add(c.BedTarget)
	p.moves++
	p.axisAligned = p.axisAligned && (c.From[0] == c.To[0] || c.From[1] == c.To[1])
	if !p.hasLayerComments && len(p.layers) < maxLayers && (p.layers == nil || math.Abs(c.To[2]-p.height) > minLayerHeight) {
		start := c.Line
		if p.layers != nil {
			start = p.lastZMoveLine
		}
		p.layers, p.height = append(p.layers, max(start, p.lastPrintingLine+1)), c.To[2]
	}
	p.lastPrintingLine = c.Line
}

// endsPurge reports whether c is a command that follows a purge line but not a part's first moves.
func (p *phaseFinder) endsPurge(c *Command) bool {
	if c.Kind == Home || c.Kind == Probe || c.Wait != NoWait {
		return true
	}
	name := c.Name()
	return name == "G21" || name == "G92" && p.axisAligned
}

func shutsDown(c *Command) bool {
	switch c.Kind {
	case MotorsOff:
		return true
	case Heat:
		return c.Target == 0 && c.NozzleTarget == 0
	case Macro:
		name := c.Name()
		return strings.Contains(strings.ReplaceAll(name, "HOTEND", ""), "END") || strings.Contains(name, "STOP") || strings.Contains(name, "FINISH")
	}
	return false
}
