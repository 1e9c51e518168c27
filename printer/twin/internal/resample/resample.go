// Package resample turns a printer's irregular samples into frames of equal duration.
package resample

import (
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/internal/stats"
	"github.com/tellwatt/tellwatt/recording"
)

// FrameSeconds is the duration of a frame: about the refresh period of a smart plug.
const FrameSeconds = 2.0

const (
	// reportTimeout is how long a reported value stands, in seconds.
	reportTimeout = 12
	// frozenTimeout is the least time for which a working printer's power cannot stay exactly equal.
	frozenTimeout = 90
	// maxMeterPeriod separates a slow meter from one with gaps, in seconds.
	maxMeterPeriod = 300
	// A printer that is switched on draws from minWatts to maxWatts.
	minWatts, maxWatts = 1, 1e5
	// maxCelsius bounds a plausible reported temperature.
	maxCelsius = 600
)

// MeterStatus says what the meter contributed to a frame.
type MeterStatus uint8

// The statuses of the meter. The power is known under Changed and Unchanged.
const (
	Silent MeterStatus = iota
	Zero
	Frozen
	Unchanged
	Changed
)

// Heater holds what the host reported of one heater in a frame. An absent value is NaN.
type Heater struct{ Temperature, Target, Duty float64 }

// Frame is FrameSeconds of a print, ending at Time.
type Frame struct {
	Time, Watts float64
	Meter       MeterStatus
	// IsRead says that a reading arrived in the frame, even if it repeated the last.
	IsRead bool
	// IsStale says that a new value was overdue in the frame: the power is steady, or a gap has begun.
	IsStale bool
	// MeterPeriod is the time between the meter's new values, in seconds.
	MeterPeriod float64
	Bed, Nozzle Heater
}

// signal integrates a value that holds until the next one.
type signal struct {
	Known           bool
	Value, Received float64
	// Integral covers Seconds of the open frame, up to Integrated.
	Integral, Seconds, Integrated float64
}

func (s *signal) advance(time float64) {
	if s.Known {
		s.Integral, s.Seconds = s.Integral+s.Value*(time-s.Integrated), s.Seconds+time-s.Integrated
	}
	s.Integrated = time
}

func (s *signal) set(time, value, low, high float64) {
	if stats.InRange(low, high, value) {
		s.advance(time)
		s.Known, s.Value, s.Received = true, value, time
	}
}

// closeFrame returns the mean over the frame, or NaN if the value is older than timeout.
func (s *signal) closeFrame(time, timeout float64) float64 {
	s.advance(time)
	mean := s.Integral / s.Seconds
	s.Integral, s.Seconds = 0, 0
	if s.Known = s.Known && time-s.Received <= timeout; !s.Known {
		return math.NaN()
	}
	return mean
}

// Resampler holds the open frame. The zero value is ready to use.
type Resampler struct {
	Started bool
	// End is the end of the open frame.
	End   float64
	Power signal
	// Reports holds the temperature, target and duty of the bed, then of the nozzle.
	Reports [2][3]signal
	// ChangeTime is when the meter last gave a new value, and Intervals the latest times between new values.
	ChangeTime float64
	Intervals  []float64
	// FrameInterval is the longest such time that ended in the open frame.
	FrameInterval float64
	// Period is the lower median of Intervals, and LongestInterval their decaying maximum.
	Period, LongestInterval float64
}

// Next closes the open frame into frame if it ends by time, and reports whether it did. Call it
// until it reports false before adding a sample of that time.
func (r *Resampler) Next(time float64, frame *Frame) bool {
	if !r.Started || time-r.End > maxMeterPeriod {
		// Frames of a long silence are skipped, so that a clock jump of years costs nothing.
		*r = Resampler{Started: true, End: FrameSeconds * (math.Floor(time/FrameSeconds) + 1)}
	}
	if time < r.End {
		return false
	}
	*frame = Frame{Time: r.End, MeterPeriod: r.Period}
	for index, heater := range []*Heater{&frame.Bed, &frame.Nozzle} {
		signals := &r.Reports[index]
		heater.Temperature, heater.Duty = signals[0].closeFrame(r.End, reportTimeout), signals[2].closeFrame(r.End, reportTimeout)
		if heater.Target = signals[1].closeFrame(r.End, reportTimeout); signals[1].Known {
			heater.Target = signals[1].Value
		}
	}
	r.closeMeterFrame(frame)
	r.End += FrameSeconds
	return true
}

func (r *Resampler) closeMeterFrame(frame *Frame) {
	// A meter that sends only changes is silent for as long as it has been seen to stay equal.
	timeout := max(reportTimeout, 2*r.Period, 1.5*r.LongestInterval)
	if frame.Watts = r.Power.closeFrame(r.End, timeout); r.Period > 2*FrameSeconds {
		frame.Watts = r.Power.Value
	}
	switch age := r.End - r.ChangeTime; {
	case !r.Power.Known:
		frame.Meter, frame.Watts = Silent, 0
	case min(frame.Watts, r.Power.Value) < minWatts:
		frame.Meter = Zero
	case age <= FrameSeconds:
		frame.Meter = Changed
	case age > max(frozenTimeout, 2*timeout):
		frame.Meter = Frozen
	default:
		frame.Meter = Unchanged
	}
	frame.IsRead = r.Power.Known && r.End-r.Power.Received <= FrameSeconds
	frame.IsStale, r.FrameInterval = max(r.End-r.ChangeTime, r.FrameInterval) > 1.5*r.Period+FrameSeconds/8, 0
}

// Add takes a sample. It ignores a value that is not physically possible.
func (r *Resampler) Add(sample *recording.Sample) {
	switch report := &sample.Report; sample.Source {
	case recording.Meter:
		if !stats.InRange(0, maxWatts, sample.Watts) {
			return
		}
		if sample.Watts != r.Power.Value {
			r.addInterval(sample.Time)
		}
		r.Power.set(sample.Time, sample.Watts, 0, maxWatts)
	case recording.Host:
		for index, values := range [2][2]float64{{report.Bed, report.BedTarget}, {report.Nozzle, report.NozzleTarget}} {
			r.Reports[index][0].set(sample.Time, values[0], 1, maxCelsius)
			r.Reports[index][1].set(sample.Time, values[1], 0, maxCelsius)
		}
		if claims := report.Claims; claims != nil {
			r.Reports[0][2].set(sample.Time, claims.BedDuty, 0, 1)
			r.Reports[1][2].set(sample.Time, claims.NozzleDuty, 0, 1)
		}
	}
}

func (r *Resampler) addInterval(time float64) {
	const intervalCount, decay = 7, 0.98
	if interval := time - r.ChangeTime; interval <= maxMeterPeriod && r.ChangeTime != 0 {
		if len(r.Intervals) == intervalCount {
			r.Intervals = slices.Delete(r.Intervals, 0, 1)
		}
		r.Intervals = append(r.Intervals, interval)
		var buffer [intervalCount]float64
		sorted := append(buffer[:0], r.Intervals...)
		slices.Sort(sorted)
		// The second longest interval, because the longest may be a gap.
		r.Period, r.LongestInterval = sorted[(len(sorted)-1)/3], max(decay*r.LongestInterval, sorted[max(len(sorted)-2, 0)])
	}
	r.ChangeTime, r.FrameInterval = time, max(r.FrameInterval, time-r.ChangeTime)
}
