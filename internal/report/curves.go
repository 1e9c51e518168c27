package report

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tellwatt/tellwatt/eval"
	"github.com/tellwatt/tellwatt/internal/report/chart"
)

var curveColours = []chart.Colour{chart.Blue, chart.Amber, chart.Green, chart.Purple, chart.Grey}

// WriteCurves writes the methods' precision-recall curves into a folder: per-recording.svg,
// per-cycle.svg for robots and per-sample.svg, each with its points in a .csv.
func WriteCurves(dir string, all []*eval.Scores) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return errors.Join(
		writeCurve(dir, "recording", all, func(s *eval.Scores) *eval.Counts { return &s.Counts }),
		writeCurve(dir, "cycle", all, func(s *eval.Scores) *eval.Counts { return s.Cycles }),
		writeCurve(dir, "sample", all, func(s *eval.Scores) *eval.Counts { return &s.Samples }),
	)
}

func writeCurve(dir, unit string, all []*eval.Scores, selectCounts func(*eval.Scores) *eval.Counts) error {
	plot := chart.Chart{Title: "Precision against recall, per " + unit, Unit: "precision", X: chart.Axis{Prefix: "recall "}, Include: []float64{0, 1}, Height: 420}
	rows := [][]string{{"method", "threshold", "precision", "recall"}}
	for i, s := range all {
		if selectCounts(s) == nil {
			continue
		}
		series := chart.Series{Name: s.Method, Colour: curveColours[i%len(curveColours)]}
		for _, point := range selectCounts(s).Curve() {
			if series.Points == nil {
				series.Points = []chart.Point{{X: 0, Y: point.Precision}}
			}
			series.Points = append(series.Points, chart.Point{X: point.Recall, Y: point.Precision})
			rows = append(rows, []string{s.Method, fmt.Sprintf("%.4g", point.Threshold), fmt.Sprintf("%.4f", point.Precision), fmt.Sprintf("%.4f", point.Recall)})
		}
		plot.Series = append(plot.Series, series)
	}
	if len(plot.Series) == 0 {
		return nil
	}
	stem := filepath.Join(dir, "per-"+unit)
	return errors.Join(os.WriteFile(stem+".svg", []byte(plot.SVG()), 0o644), eval.WriteTable(stem+".csv", rows))
}
