package eval

import (
	"math"

	"github.com/tellwatt/tellwatt/internal/stats"
)

// Confusion is a confusion matrix, with tampered as positive. A ratio with a zero denominator is 0.
type Confusion struct {
	TP        int     `json:"tp"`
	FP        int     `json:"fp"`
	TN        int     `json:"tn"`
	FN        int     `json:"fn"`
	Precision float64 `json:"precision"`
	Recall    float64 `json:"recall"`
	F1        float64 `json:"f1"`
}

func (c *Confusion) count(tampered, flagged bool) {
	switch {
	case tampered && flagged:
		c.TP++
	case tampered:
		c.FN++
	case flagged:
		c.FP++
	default:
		c.TN++
	}
}

// Add adds other's counts, and recomputes the ratios.
func (c *Confusion) Add(other Confusion) {
	c.TP, c.FP, c.TN, c.FN = c.TP+other.TP, c.FP+other.FP, c.TN+other.TN, c.FN+other.FN
	c.Precision, c.Recall, c.F1 = ratio(c.TP, c.TP+c.FP), ratio(c.TP, c.TP+c.FN), ratio(2*c.TP, 2*c.TP+c.FP+c.FN)
}

func ratio(numerator, denominator int) float64 {
	return float64(numerator) / float64(max(denominator, 1))
}

// Scores are counted in bins, so that a curve over millions of samples takes no more memory.
const (
	binsPerDoubling = 16
	doublings       = 12 // either side of the alarm threshold
	scoreBins       = 2 * doublings * binsPerDoubling
)

// Counts holds the confusion matrix and score histograms of recordings, cycles or samples.
type Counts struct {
	Confusion
	clean, tampered [scoreBins]int
}

func (t *Counts) count(tampered, flagged bool, score float64) {
	t.Confusion.count(tampered, flagged)
	bin := 0
	if score > 0 {
		bin = int(min(max((math.Log2(score)+doublings)*binsPerDoubling, 0), scoreBins-1))
	}
	if tampered {
		t.tampered[bin]++
	} else {
		t.clean[bin]++
	}
}

// Add adds other's counts.
func (t *Counts) Add(other *Counts) {
	t.Confusion.Add(other.Confusion)
	for bin := range scoreBins {
		t.clean[bin] += other.clean[bin]
		t.tampered[bin] += other.tampered[bin]
	}
}

// CurvePoint is the precision and recall that flagging every score from Threshold up would give.
type CurvePoint struct{ Threshold, Precision, Recall float64 }

// Curve returns the precision-recall curve, from the highest threshold down.
func (t *Counts) Curve() []CurvePoint {
	var curve []CurvePoint
	hits, falseAlarms := 0, 0
	for bin := scoreBins - 1; bin >= 0; bin-- {
		hits, falseAlarms = hits+t.tampered[bin], falseAlarms+t.clean[bin]
		if t.tampered[bin]+t.clean[bin] > 0 {
			threshold := math.Exp2(float64(bin)/binsPerDoubling - doublings)
			curve = append(curve, CurvePoint{threshold, ratio(hits, hits+falseAlarms), ratio(hits, t.TP+t.FN)})
		}
	}
	return curve
}

// EnergyError sums up the absolute errors of the energy predicted for each command, in joules.
type EnergyError struct {
	Commands int     `json:"commands"`
	MAE      float64 `json:"mae_j"`
	RMSE     float64 `json:"rmse_j"`
	Max      float64 `json:"max_j"`
	// STDE is the standard deviation of the absolute errors.
	STDE float64 `json:"stde_j"`

	sum, squares float64
}

func (e *EnergyError) count(absoluteError float64) {
	e.Commands, e.sum, e.squares, e.Max = e.Commands+1, e.sum+absoluteError, e.squares+absoluteError*absoluteError, max(e.Max, absoluteError)
}

func (e *EnergyError) add(other EnergyError) {
	e.Commands, e.sum, e.squares, e.Max = e.Commands+other.Commands, e.sum+other.sum, e.squares+other.squares, max(e.Max, other.Max)
	n := float64(max(e.Commands, 1))
	e.MAE, e.RMSE = e.sum/n, math.Sqrt(e.squares/n)
	e.STDE = math.Sqrt(max(e.squares/n-e.MAE*e.MAE, 0))
}

// median returns nil if there are no values.
func median(values []float64) *float64 {
	if len(values) == 0 {
		return nil
	}
	return new(stats.Median(values))
}
