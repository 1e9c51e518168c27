package chart

import (
	"encoding/xml"
	"math"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestAnyDataGivesWellFormedSVG(t *testing.T) {
	const hostile = `"><script>&`
	point := rapid.Custom(func(t *rapid.T) Point {
		return Point{rapid.Float64Range(-2e9, 2e9).Draw(t, "x"), rapid.OneOf(rapid.Float64Range(-1e12, 1e12), rapid.Just(math.NaN())).Draw(t, "y")}
	})
	rapid.Check(t, func(t *rapid.T) {
		series := []Series{{Name: hostile, Colour: Blue, Points: rapid.SliceOfN(point, 0, 5).Draw(t, "points")}}
		axis := rapid.SampledFrom([]Axis{{Prefix: hostile}, {Zone: time.UTC}}).Draw(t, "axis")
		for _, svg := range []string{
			string(Chart{Title: hostile, Unit: hostile, X: axis, Series: series, Bands: []Band{{0, 1, Red}}}.SVG()),
			string(Drawing{Title: hostile, Series: series, Markers: []Point{{1, 2}}}.SVG()),
		} {
			var document struct{}
			if err := xml.Unmarshal([]byte(svg), &document); err != nil || strings.Contains(svg, "<script") || strings.Contains(svg, "NaN") {
				t.Fatalf("%v in %s", err, svg)
			}
		}
	})
}

func TestTicksAreRound(t *testing.T) {
	var labels []string
	for _, tick := range append(Axis{Suffix: " s"}.ticks(span{-0.07, 0.52}), Axis{Zone: time.UTC}.ticks(span{1772359205, 1772360300})...) {
		labels = append(labels, tick.label)
	}
	if measured, expected := strings.Join(labels, ","), "0.0 s,0.1 s,0.2 s,0.3 s,0.4 s,0.5 s,10:05,10:10,10:15"; measured != expected {
		t.Errorf("got %s, expected %s", measured, expected)
	}
}
