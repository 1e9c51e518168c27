package doctor

import (
	"fmt"
	"math"
)

// CalibrationName is the calibration print's default file name.
const CalibrationName = "tellwatt-calibration.stl"

// Calibration returns, as an STL, a short print that shows training a bit of everything: a plate
// with long moves, a cone with short ones that slow down, and a post to travel and retract to.
// It is a shape and not G-code, since only the user's own slicer knows how to start their printer.
func Calibration() []byte {
	stl := []byte("solid calibration\n")
	stl = appendPrism(stl, prism{x: 0, sides: 4, bottom: 14, top: 14, height: 1.2})
	stl = appendPrism(stl, prism{x: 22, sides: 64, bottom: 7, top: 3, height: 8})
	stl = appendPrism(stl, prism{x: -18, sides: 4, bottom: 4, top: 4, height: 6})
	return append(stl, "endsolid calibration\n"...)
}

// prism is a regular polygon that tapers from one radius to another, in mm.
type prism struct {
	sides                  int
	x, bottom, top, height float64
}

type vertex [3]float64

func appendPrism(stl []byte, p prism) []byte {
	corner := func(side int, radius, z float64) vertex {
		sin, cos := math.Sincos((float64(side%p.sides) + 0.5) * 2 * math.Pi / float64(p.sides))
		return vertex{p.x + radius*cos, radius * sin, z}
	}
	for side := range p.sides {
		low, nextLow := corner(side, p.bottom, 0), corner(side+1, p.bottom, 0)
		high, nextHigh := corner(side, p.top, p.height), corner(side+1, p.top, p.height)
		for _, facet := range [][3]vertex{
			{{p.x, 0, 0}, nextLow, low}, {low, nextLow, nextHigh}, {low, nextHigh, high}, {{p.x, 0, p.height}, high, nextHigh},
		} {
			// Slicers work out the normal from the order of the corners.
			stl = append(stl, "facet normal 0 0 0\nouter loop\n"...)
			for _, v := range facet {
				stl = fmt.Appendf(stl, "vertex %.4f %.4f %.4f\n", v[0], v[1], v[2])
			}
			stl = append(stl, "endloop\nendfacet\n"...)
		}
	}
	return stl
}
