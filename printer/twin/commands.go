package twin

import (
	"math"
	"slices"
	"sort"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/printer/twin/internal/resample"
	"github.com/tellwatt/tellwatt/printer/twin/internal/timing"
	"github.com/tellwatt/tellwatt/recording"
)

// commandMeter gives each move's energy, to compare with the paper's method. The prediction is the
// expected power over the planner's duration. The measurement is the meter's between the times at
// which the reports say that the move began and ended. No finding depends on it, so it is not saved.
type commandMeter struct {
	// wallTimes maps the plan's clock to the wall's, and the others the wall's to joules so far.
	wallTimes, measured, expected curve
	lastWatts                     float64
	// planTime is the time up to which moves have been given.
	planTime float64
}

// curve is the recent part of a piecewise linear function.
type curve [][2]float64

func (c *curve) add(x, y float64) {
	const maxPoints = 512
	if len(*c) == maxPoints {
		*c = slices.Delete(*c, 0, maxPoints/2)
	}
	if len(*c) == 0 || x > c.last()[0] {
		*c = append(*c, [2]float64{x, y})
	}
}

func (c curve) last() (point [2]float64) {
	if len(c) > 0 {
		point = c[len(c)-1]
	}
	return point
}

// at returns NaN outside the curve.
func (c curve) at(x float64) float64 {
	index := sort.Search(len(c), func(i int) bool { return c[i][0] >= x })
	if index == 0 || index == len(c) {
		return math.NaN()
	}
	from, to := c[index-1], c[index]
	return from[1] + (x-from[0])*(to[1]-from[1])/(to[0]-from[0])
}

func (c *commandMeter) addSample(sample *recording.Sample) {
	if last := c.measured.last(); sample.Source == recording.Meter {
		c.measured.add(sample.Time, last[1]+c.lastWatts*(sample.Time-last[0]))
		c.lastWatts = sample.Watts
	}
}

func (c *commandMeter) addMark(time, planTime float64) { c.wallTimes.add(planTime, time) }

// measure appends the moves that ended before a frame did.
func (c *commandMeter) measure(timeline *timing.Timeline, time float64, reading *detect.Reading, step *detect.Step) {
	if !reading.Compared {
		c.expected = c.expected[:0]
	}
	c.expected.add(time, c.expected.last()[1]+reading.Expected*resample.FrameSeconds)
	count := sort.Search(len(c.wallTimes), func(i int) bool { return c.wallTimes[i][1] > min(time, c.measured.last()[0]) })
	if count == 0 {
		return
	}
	timeline.VisitMoves(max(c.planTime, c.wallTimes[0][0]), c.wallTimes[count-1][0], func(line int, start, end float64) {
		from, to := c.wallTimes.at(start), c.wallTimes.at(end)
		predicted, measured := (c.expected.at(to)-c.expected.at(from))*(end-start)/(to-from), c.measured.at(to)-c.measured.at(from)
		if c.planTime = end; predicted > 0 && measured > 0 && !math.IsInf(predicted+measured, 0) {
			step.Commands = append(step.Commands, detect.CommandEnergy{Line: line, Predicted: predicted, Measured: measured})
		}
	})
}
