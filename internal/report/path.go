package report

import (
	"fmt"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/report/chart"
)

// pathView is a projection of a path, with its first axis horizontal.
type pathView struct {
	name         string
	verticalAxis int
}

// pathFigures draws a robot's measured path over the learned one, from two sides. Sparse readings
// are drawn as dots, the last one large, since lines between them would cut the corners.
func pathFigures(description detect.Description, readings []TimedReading, alert detect.Alert, sparse bool) []Figure {
	var figures, closeUps []Figure
	views := []pathView{{"from above", 1}, {"from the side", 2}}
	if axes := description.Axes; len(axes) > 0 {
		// Joint angles are not a position, so each view names its two joints.
		views = nil
		for axis := 1; axis < len(axes); axis++ {
			views = append(views, pathView{fmt.Sprintf("as %s (up) against %s, in %s", axes[axis], axes[0], description.Unit), axis})
		}
	}
	for _, view := range views {
		project := func(p detect.Point) chart.Point { return chart.Point{X: p[0], Y: p[view.verticalAxis]} }
		learned, measured := chart.Series{Colour: chart.Amber}, chart.Series{Colour: chart.Blue}
		for _, path := range description.Paths {
			for _, point := range path {
				learned.Points = append(learned.Points, project(point))
			}
			learned.Points = append(learned.Points, lineBreak)
		}
		for _, m := range readings {
			if m.Placed {
				measured.Points = append(measured.Points, project(m.Position))
			}
		}
		if len(measured.Points) == 0 {
			return nil
		}
		drawing := chart.Drawing{Title: "The path " + view.name, Series: []chart.Series{measured, learned}}
		if sparse {
			drawing.Series = []chart.Series{learned, toDots(measured.Points, 4), toDots(measured.Points[len(measured.Points)-1:], 12)}
		}
		caption := fmt.Sprintf("The path %s: learned in amber, measured in blue.", view.name)
		if alert.Place != nil {
			drawing.Markers, caption = []chart.Point{project(*alert.Place)}, caption+" The ring is the change."
		}
		figures = append(figures, Figure{caption, drawing.SVG()})
		if alert.Place != nil && alert.Cause == detect.Path && alert.Unit == description.Unit && alert.Size > 0 {
			// A small offset is not visible at the scale of the whole path.
			drawing.Zoom, drawing.Series = 6*alert.Size, []chart.Series{learned, toDots(measured.Points, 4)}
			closeUps = append(closeUps, Figure{fmt.Sprintf("The %.3g %s around the change, %s.", drawing.Zoom, alert.Unit, view.name), drawing.SVG()})
		}
	}
	return append(figures, closeUps...)
}

func toDots(points []chart.Point, width float64) chart.Series {
	series := chart.Series{Colour: chart.Blue, Width: width}
	for _, point := range points {
		series.Points = append(series.Points, point, lineBreak)
	}
	return series
}
