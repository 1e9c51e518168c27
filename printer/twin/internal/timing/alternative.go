package timing

import (
	"math"

	"github.com/tellwatt/tellwatt/internal/stats"
)

// alternativeFilter estimates to what fraction, from 0 to 1, each of the model's alternative limits
// applies in this print. A configuration does not show the firmware's version or what macros set.
type alternativeFilter struct {
	Filter stats.KalmanFilter
	// Row and Change sum the alternatives' times and the lag's change over Seconds of the plan.
	Row             [2]float64
	Change, Seconds float64
	// StartWidth is the width of the lag's bounds where those sums began.
	StartWidth float64
	// Recent and RecentSeconds are such sums with a decaying memory.
	Recent        [2]float64
	RecentSeconds float64
}

// narrow limits an interval's tolerance to what the estimate allows.
func (a *alternativeFilter) narrow(in *interval, row []float64, rateTolerance, unknown float64) {
	const deviationCount = 2
	if a.Filter.Mean == nil {
		a.Filter = stats.NewKalmanFilter([]float64{0.3, 0.5}, []float64{0.5, 0.5})
	}
	low, high := min(0, row[0])+min(0, row[1]), max(0, row[0])+max(0, row[1])
	// Errors from block to block cancel, so the margin is that of the recent mean.
	const meanSeconds = 60
	seconds := in.to.PlanTime - in.from.PlanTime
	decay := math.Exp(-seconds / meanSeconds)
	a.Recent, a.RecentSeconds = [2]float64{decay*a.Recent[0] + row[0], decay*a.Recent[1] + row[1]}, decay*a.RecentSeconds+seconds
	mean, margin := a.Filter.Predict(row), deviationCount*math.Sqrt(a.Filter.PredictionVariance(a.Recent[:]))*seconds/max(a.RecentSeconds, 1e-9)
	in.late, in.early = rateTolerance+unknown+min(max(mean+margin, low), high), rateTolerance-min(max(mean-margin, low), high)
}

// learn takes an interval in which nothing was amiss. Intervals are pooled, so that jitter cancels.
func (a *alternativeFilter) learn(model *Model, in *interval, row []float64) {
	const poolSeconds, jitterSeconds = 30, 0.4
	a.Row, a.Change = [2]float64{a.Row[0] + row[0], a.Row[1] + row[1]}, a.Change+in.change
	if a.Seconds += in.to.PlanTime - in.from.PlanTime; a.Seconds >= poolSeconds {
		// The lag at either end is known only to within its bounds, which long moves spread by seconds.
		width := in.to.MaxLag - in.to.MinLag
		deviation := math.Hypot(math.Hypot(jitterSeconds, model.RateError*a.Seconds), math.Hypot(a.StartWidth, width)/2)
		a.Filter.Update(a.Row[:], a.Change, deviation*deviation)
		for index, fraction := range a.Filter.Mean {
			a.Filter.Mean[index] = min(max(fraction, 0), 1)
		}
		a.Row, a.Change, a.Seconds, a.StartWidth = [2]float64{}, 0, 0, width
	}
}
