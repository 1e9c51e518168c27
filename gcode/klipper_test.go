package gcode_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tellwatt/tellwatt/gcode"
)

// referenceSeconds times XY moves by Klipper's rules with forward and backward passes over all moves.
// All speeds are squared.
func referenceSeconds(moves []gcode.Command, l gcode.Limits) []float64 {
	n, smoothedAccel := len(moves), l.Accel*(1-l.CruiseRatio)
	corners := make([]float64, n+1)
	for i := 1; i < n; i++ {
		corners[i] = referenceCorner(&moves[i-1], &moves[i], l)
	}
	profile := func(accel float64) []float64 {
		speeds := append([]float64{}, corners...)
		for i := range n {
			speeds[i+1] = min(speeds[i+1], speeds[i]+2*accel*moves[i].Length)
		}
		for i := n - 1; i >= 0; i-- {
			speeds[i] = min(speeds[i], speeds[i+1]+2*accel*moves[i].Length)
		}
		return speeds
	}
	full, smoothed := profile(l.Accel), profile(smoothedAccel)
	gain := func(i int) float64 { return 2 * smoothedAccel * moves[i].Length }
	decelerates := func(i int) bool { return i < n && smoothed[i] >= smoothed[i+1]+gain(i) }
	times, top := make([]float64, n), 0.0
	for i, move := range moves {
		if top = min(top, full[i]); !decelerates(i) {
			peakIndex := i
			for smoothed[peakIndex+1] >= smoothed[peakIndex]+gain(peakIndex) && !decelerates(peakIndex+1) {
				peakIndex++
			}
			top = min(move.Feed*move.Feed, (full[i]+full[i+1])/2+l.Accel*move.Length, (smoothed[peakIndex]+smoothed[peakIndex+1]+gain(peakIndex))/2)
		}
		peak := math.Sqrt(top)
		up, down := peak-math.Sqrt(min(full[i], top)), peak-math.Sqrt(min(full[i+1], top))
		times[i] = (move.Length + (up*up+down*down)/(2*l.Accel)) / peak
	}
	return times
}

func referenceCorner(a, b *gcode.Command, l gcode.Limits) float64 {
	heading := func(c *gcode.Command) float64 { return math.Atan2(c.To[1]-c.From[1], c.To[0]-c.From[0]) }
	half := (math.Pi - math.Abs(math.Remainder(heading(b)-heading(a), 2*math.Pi))) / 2
	speed := min(a.Feed, b.Feed, 1/math.Abs(a.Filament/a.Length-b.Filament/b.Length))
	rounded := l.SquareCornerSpeed * l.SquareCornerSpeed * (math.Sqrt2 - 1) * math.Sin(half) / (1 - math.Sin(half))
	return min(speed*speed, rounded, l.Accel*min(a.Length, b.Length)*math.Tan(half)/2)
}

func TestKlipperLookAheadMatchesReference(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for round := range 60 {
		text, heading := "G91/", 0.0
		for range 300 {
			heading += random.NormFloat64() * math.Pow(10, 2*random.Float64()-2)
			size := math.Pow(10, 2.5*random.Float64()-1)
			text += fmt.Sprintf("G1 X%.5f Y%.5f E%.5f F%d/", size*math.Cos(heading), size*math.Sin(heading), size*float64(min(random.IntN(9), 1))/30, 3000*(1+random.IntN(5)))
		}
		job, limits := parseSnippet(t, text, gcode.Klipper), gcode.StockLimits(gcode.Klipper)
		limits.CruiseRatio = 0.1 + 0.8*random.Float64()
		expected := referenceSeconds(commands(t, job)[1:], limits)
		for i, timing := range plan(t, job, limits) {
			if math.Abs(timing.Seconds/expected[i]-1) > 1e-4 {
				t.Fatalf("round %d, move %d: %+v, expected %g s", round, i, timing, expected[i])
			}
		}
	}
}
