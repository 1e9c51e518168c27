package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/report/chart"
)

// maxLayerPoints bounds the drawing of one layer.
const maxLayerPoints = 30_000

// PartFigures shows a line of the job in its layer from above, and that layer in the part from the front.
func PartFigures(job *gcode.Job, line int) ([]Figure, error) {
	part, err := viewPart(job, line)
	if part == nil {
		return nil, err
	}
	top := chart.Drawing{Title: "The layer from above", Markers: []chart.Point{part.marker}, Series: splitSeries(part.above.before, part.above.after)}
	side := chart.Drawing{Title: "The part from the front", Series: splitSeries(part.front.split(part.layer))}
	return []Figure{
		{fmt.Sprintf("Layer %d from above, %s. The ring is line %d; red comes after it.", part.layer, formatSize(top), part.line), top.SVG()},
		{fmt.Sprintf("The part from the front, %s. Red is layer %d of %d and above.", formatSize(side), part.layer, job.Info().Layers), side.SVG()},
	}, nil
}

// ProgressFigures shows the layer that is being printed, and how much of the part is done.
func ProgressFigures(job *gcode.Job, layer int) ([]Figure, error) {
	part, err := viewPart(job, job.LineAtLayer(layer))
	if part == nil {
		return nil, err
	}
	done, left := part.front.split(part.layer + 1)
	top := chart.Drawing{Title: "The layer from above", Series: []chart.Series{{Colour: chart.Blue, Points: slices.Concat(part.above.before, part.above.after)}}}
	side := chart.Drawing{Title: "The part from the front", Series: []chart.Series{{Colour: chart.Grey, Points: left}, {Colour: chart.Blue, Points: done, Width: 2.5}}}
	return []Figure{
		{fmt.Sprintf("Layer %d of %d from above, %s.", part.layer, job.Info().Layers, formatSize(top)), top.SVG()},
		{fmt.Sprintf("The part from the front, %s. Grey is still to come.", formatSize(side)), side.SVG()},
	}, nil
}

type partView struct {
	line, layer int
	marker      chart.Point
	above       layerView
	front       sideView
}

// viewPart reads the job around a line. It returns nil if the job prints nothing.
func viewPart(job *gcode.Job, line int) (*partView, error) {
	info := job.Info()
	if info.FirstLine == 0 {
		return nil, nil
	}
	line = min(max(line, info.FirstLine), info.LastLine)
	part := &partView{line: line, layer: job.LayerAtLine(line)}
	for command, err := range job.Commands() {
		if err != nil {
			return nil, err
		}
		if command.Line <= line && command.Kind == gcode.Move {
			at := command.At(1)
			part.marker = chart.Point{X: at[0], Y: at[1]}
		}
		if command.Prints() && command.Line >= info.FirstLine && command.Line <= info.LastLine {
			part.front.add(command)
			if command.Layer == part.layer {
				part.above.add(command, command.Line >= line)
			}
		}
	}
	return part, nil
}

func splitSeries(before, after []chart.Point) []chart.Series {
	return []chart.Series{{Colour: chart.Grey, Points: before}, {Colour: chart.Red, Points: after}}
}

func formatSize(drawing chart.Drawing) string {
	width, height := drawing.Size()
	return fmt.Sprintf("%.0f × %.0f mm", width, height)
}

type layerView struct{ before, after []chart.Point }

func (v *layerView) add(move *gcode.Command, after bool) {
	points := &v.before
	if after {
		points = &v.after
	}
	if len(*points) > maxLayerPoints {
		return
	}
	if start := (chart.Point{X: move.From[0], Y: move.From[1]}); len(*points) == 0 || (*points)[len(*points)-1] != start {
		*points = append(*points, lineBreak, start)
	}
	chords := 1 + int(math.Abs(move.Arc.Sweep)*5)
	for i := 1; i <= chords; i++ {
		at := move.At(float64(i) / float64(chords))
		*points = append(*points, chart.Point{X: at[0], Y: at[1]})
	}
}

// sideView holds how far each layer reaches in X.
type sideView struct{ layers []layerExtent }

type layerExtent struct {
	layer          int
	left, right, z float64
}

func (v *sideView) add(move *gcode.Command) {
	to := move.At(1)
	if len(v.layers) == 0 || v.layers[len(v.layers)-1].layer != move.Layer {
		v.layers = append(v.layers, layerExtent{move.Layer, move.From[0], move.From[0], to[2]})
	}
	last := &v.layers[len(v.layers)-1]
	last.left, last.right = min(last.left, to[0]), max(last.right, to[0])
}

func (v *sideView) split(layer int) (below, above []chart.Point) {
	const maxDrawn = 500
	for i := 0; i < len(v.layers); i += 1 + len(v.layers)/maxDrawn {
		extent := v.layers[i]
		stroke := []chart.Point{{X: extent.left, Y: extent.z}, {X: extent.right, Y: extent.z}, lineBreak}
		if extent.layer < layer {
			below = append(below, stroke...)
		} else {
			above = append(above, stroke...)
		}
	}
	return below, above
}
