package printsim

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// Shape names a parametric part.
type Shape string

// The shapes.
const (
	// Box has long straight moves.
	Box Shape = "box"
	// Cylinder has short segments.
	Cylinder Shape = "cylinder"
	// Cone has layers that get shorter and slower.
	Cone Shape = "cone"
	// Posts is four small parts, with many retractions.
	Posts Shape = "posts"
	// Vase is one spiral wall, with no retraction.
	Vase Shape = "vase"
)

// Shapes lists every shape.
func Shapes() []Shape { return []Shape{Box, Cylinder, Cone, Posts, Vase} }

// Material names a filament.
type Material string

// The materials.
const (
	PLA  Material = "PLA"
	PETG Material = "PETG"
	ABS  Material = "ABS"
)

type profile struct {
	nozzle, bed, fan float64
	// meltHeat is density times heat capacity, in J/(mm³·K).
	meltHeat float64
}

var profiles = map[Material]profile{
	PLA:  {205, 60, 1, 2.3e-3},
	PETG: {240, 80, 0.5, 2.15e-3},
	ABS:  {250, 100, 0.15, 1.95e-3},
}

// materialAt infers a job's material from its nozzle temperature.
func materialAt(nozzle float64) Material {
	return slices.MinFunc([]Material{PLA, PETG, ABS}, func(a, b Material) int {
		return cmp.Compare(math.Abs(profiles[a].nozzle-nozzle), math.Abs(profiles[b].nozzle-nozzle))
	})
}

// Part describes a job to generate. The zero value is a ten-minute box in PLA.
type Part struct {
	Shape    Shape
	Material Material
	// Minutes is the approximate duration of the printing phase, which determines the part's size.
	Minutes float64
	// Speed is that of the infill, in mm/s. It is 60 if 0.
	Speed float64
	// FilamentChanges is the number of M600 commands, evenly spread.
	FilamentChanges int
}

const maxMinutes = 100 * 60

func (p Part) withDefaults() (Part, error) {
	p.Shape, p.Material, p.Minutes, p.Speed = cmp.Or(p.Shape, Box), cmp.Or(p.Material, PLA), cmp.Or(p.Minutes, 10), cmp.Or(p.Speed, 60)
	switch _, known := profiles[p.Material]; {
	case !slices.Contains(Shapes(), p.Shape):
		return p, fmt.Errorf("%q is not a shape (use one of %v)", p.Shape, Shapes())
	case !known:
		return p, fmt.Errorf("%q is not a material (use PLA, PETG or ABS)", p.Material)
	case !inRange(p.Minutes, 1, maxMinutes):
		return p, fmt.Errorf("a part must take from 1 to %d minutes", maxMinutes)
	case !inRange(p.Speed, 10, 300):
		return p, fmt.Errorf("a speed of %v mm/s is not from 10 to 300", p.Speed)
	}
	return p, nil
}

type point struct{ x, y float64 }

func (p point) distance(to point) float64 { return math.Hypot(to.x-p.x, to.y-p.y) }

// island is a regular polygon in one layer.
type island struct {
	centre point
	// radius is the distance from the centre to the middle of each side.
	radius float64
	sides  int
}

const bedCentre = 110

// islands returns the part's cross-section when the fraction done is printed.
func (p Part) islands(done float64) []island {
	centre, radius := point{bedCentre, bedCentre}, min(9*math.Cbrt(p.Minutes/10), 70)
	switch p.Shape {
	case Cylinder:
		return []island{{centre, radius, 48}}
	case Cone:
		return []island{{centre, radius * (1.2 - 0.8*done), 32}}
	case Vase:
		return []island{{centre, radius * (1.3 + 0.2*math.Sin(7*done)), 64}}
	case Posts:
		var posts []island
		for _, corner := range (island{centre, radius, 4}).outline(0) {
			posts = append(posts, island{corner, radius / 2, 8})
		}
		return posts
	}
	return []island{{centre, radius, 4}}
}

// outline returns the corners of a wall that lies inset from the edge.
func (i island) outline(inset float64) []point {
	half := math.Pi / float64(i.sides)
	extent := (i.radius - inset) / math.Cos(half)
	corners := make([]point, i.sides)
	for k := range corners {
		sin, cos := math.Sincos(half * float64(2*k+1))
		corners[k] = point{i.centre.x + extent*cos, i.centre.y + extent*sin}
	}
	return corners
}

// zigzag fills the island, along X or along Y.
func (i island) zigzag(inset, spacing float64, alongY bool) []point {
	radius, side := i.radius-inset, 1.0
	var path []point
	for across := -radius + min(spacing, radius)/2; across < radius; across += spacing {
		extent := radius
		if i.sides > 4 {
			extent = math.Sqrt(radius*radius - across*across)
		}
		for range 2 {
			offset := point{side * extent, across}
			if alongY {
				offset = point{offset.y, offset.x}
			}
			path, side = append(path, point{i.centre.x + offset.x, i.centre.y + offset.y}), -side
		}
		side = -side
	}
	return path
}
