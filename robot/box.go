package robot

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Box is the minimum and the maximum value of each axis.
type Box struct {
	Low  []float64 `json:"low"`
	High []float64 `json:"high"`
}

// Span returns the widest range of any axis.
func (b *Box) Span() float64 { return floats.Distance(b.Low, b.High, math.Inf(1)) }

func (b *Box) include(axes []float64) {
	if len(b.Low) == 0 {
		b.Low, b.High = slices.Clone(axes), slices.Clone(axes)
	}
	for axis, value := range axes {
		b.Low[axis], b.High[axis] = min(b.Low[axis], value), max(b.High[axis], value)
	}
}

func (b *Box) holds(axes int) bool {
	return len(b.Low) == axes && len(b.High) == axes && IsBounded(b.Low...) && IsBounded(b.High...) && b.Span() > 0
}

// diagnoseUnits explains a first cycle that is the trained task in another unit or order of columns.
func (b *Box) diagnoseUnits(lap *Box) error {
	if lap.Span() == 0 {
		return nil
	}
	for _, unit := range []struct {
		scale float64
		text  string
	}{
		{math.Pi / 180, "degrees, and the model was trained on radians"},
		{180 / math.Pi, "radians, and the model was trained on degrees"},
		{1000, "metres, and the model was trained on millimetres"},
		{0.001, "millimetres, and the model was trained on metres"},
	} {
		if b.fits(lap, unit.scale) && lap.Span()*unit.scale > b.Span()/4 {
			return fmt.Errorf("the recording seems to be in %s", unit.text)
		}
	}
	if !b.fits(lap, 1) && b.fitsReordered(lap) {
		return errors.New("the recording's columns seem to be in another order than in training: name them with --column")
	}
	return nil
}

// rangeMismatch returns how far one of a cycle's axes leaves one of the box's, as a fraction of the span.
func (b *Box) rangeMismatch(axis int, lap *Box, cycleAxis int, scale float64) float64 {
	return max(b.Low[axis]-lap.Low[cycleAxis]*scale, lap.High[cycleAxis]*scale-b.High[axis]) / b.Span()
}

const fitMargin = 0.02

func (b *Box) fits(lap *Box, scale float64) bool {
	for axis := range b.Low {
		if b.rangeMismatch(axis, lap, axis, scale) > fitMargin {
			return false
		}
	}
	return true
}

// fitsReordered looks for a matching of the cycle's axes to the box's, by augmenting paths.
func (b *Box) fitsReordered(lap *Box) bool {
	takenBy, tried := slices.Repeat([]int{-1}, len(b.Low)), make([]bool, len(b.Low))
	var match func(cycleAxis int) bool
	match = func(cycleAxis int) bool {
		for axis := range b.Low {
			// An axis that shrank to fit inside another is a changed task, not a moved column.
			similarity := lap.High[cycleAxis]-lap.Low[cycleAxis] > (b.High[axis]-b.Low[axis])/4-fitMargin*b.Span()
			if tried[axis] || !similarity || b.rangeMismatch(axis, lap, cycleAxis, 1) > fitMargin {
				continue
			}
			if tried[axis] = true; takenBy[axis] < 0 || match(takenBy[axis]) {
				takenBy[axis] = cycleAxis
				return true
			}
		}
		return false
	}
	for cycleAxis := range lap.Low {
		if clear(tried); !match(cycleAxis) {
			return false
		}
	}
	return true
}
