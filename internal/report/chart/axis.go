package chart

import (
	"math"
	"strconv"
	"time"
)

// Axis says how to label the X axis. The zero value shows plain numbers.
type Axis struct {
	// Zone, if set, says that values are Unix seconds, to be shown as times there.
	Zone *time.Location
	// Prefix and Suffix go around a plain number, as in "row 12" or "12 s".
	Prefix, Suffix string
}

type span struct{ low, high float64 }

func rangesOf(all []Series) (x, y span) {
	x, y = span{math.Inf(1), math.Inf(-1)}, span{math.Inf(1), math.Inf(-1)}
	for _, series := range all {
		for _, point := range series.Points {
			x.include(point.X)
			y.include(point.Y)
		}
	}
	return x, y
}

func (s *span) include(value float64) {
	if !math.IsNaN(value) {
		s.low, s.high = min(s.low, value), max(s.high, value)
	}
}

// widened adds a share at each end, and gives a span that has no width some.
func (s span) widened(fraction float64) span {
	if s.low > s.high {
		return span{0, 1}
	}
	margin := s.width() * fraction
	if s.width() <= 1e-12*math.Abs(s.low) {
		margin = max(1, 1e-9*math.Abs(s.low))
	}
	return span{s.low - margin, s.high + margin}
}

func (s span) width() float64 { return s.high - s.low }

func (s span) fraction(value float64) float64 { return (value - s.low) / s.width() }

type tick struct {
	value float64
	label string
}

// horizontalTicks is as many labels as fit on a phone.
const horizontalTicks = 6

func (a Axis) ticks(s span) []tick {
	if a.Zone != nil {
		return timeTicks(s, a.Zone)
	}
	ticks := numberTicks(s, horizontalTicks)
	for i := range ticks {
		ticks[i].label = a.Prefix + ticks[i].label + a.Suffix
	}
	return ticks
}

// numberTicks returns at most about so many ticks, a round step apart.
func numberTicks(s span, maxCount float64) []tick {
	exponent := math.Floor(math.Log10(s.width() / maxCount))
	step := math.Pow(10, exponent)
	for _, factor := range []float64{1, 2, 5, 10} {
		if s.width()/(step*factor) <= maxCount+1 {
			step *= factor
			break
		}
	}
	decimals := max(0, -int(math.Floor(math.Log10(step)+1e-9)))
	return multiples(s, step, func(value float64) string { return strconv.FormatFloat(value, 'f', decimals, 64) })
}

func timeTicks(s span, zone *time.Location) []tick {
	const day = 86400
	step := math.Ceil(s.width()/horizontalTicks/day) * day
	for _, round := range []float64{1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200} {
		if s.width()/round <= horizontalTicks {
			step = round
			break
		}
	}
	layout := "15:04"
	if step < 60 {
		layout = time.TimeOnly
	} else if step >= day {
		layout = "2 Jan"
	}
	return multiples(s, step, func(value float64) string { return time.Unix(int64(value), 0).In(zone).Format(layout) })
}

func multiples(s span, step float64, label func(float64) string) []tick {
	var ticks []tick
	for n := int64(math.Ceil(s.low / step)); float64(n)*step <= s.high && len(ticks) < 50; n++ {
		ticks = append(ticks, tick{float64(n) * step, label(float64(n) * step)})
	}
	return ticks
}
