package detect

import (
	"fmt"
	"math"

	"github.com/tellwatt/tellwatt/recording"
)

// maxTime is the largest time to which a second can be added reliably.
const maxTime = 1e15

// sanitize returns the sample without its malformed values. It returns a tick if no value is left,
// and nil if the time is invalid. It never modifies its argument.
func (m *Monitor) sanitize(sample *recording.Sample) *recording.Sample {
	isMeasurement := sample.Source == recording.Meter || sample.Source == recording.Arm
	if isMeasurement {
		m.state.Measurements++
	}
	if !(math.Abs(sample.Time) < maxTime) || sample.Source != recording.Tick && m.state.Started && sample.Time < m.state.Now {
		if isMeasurement {
			m.state.Rejected++
		}
		m.reportDefect("time", m.state.Now, fmt.Sprintf("The time %.3f is invalid after %.3f", sample.Time, m.state.Now))
		return nil
	}
	switch layout := &m.header.Layout; {
	case sample.Source == recording.Tick:
		return sample
	case (sample.Source == recording.Arm) != (m.header.Kind == recording.Robot):
		m.reportDefect("source", sample.Time, fmt.Sprintf("A sample is not from a %s", m.header.Kind))
	case sample.Source == recording.Host:
		return m.sanitizeReport(sample)
	case sample.Values != nil && len(sample.Values) != layout.Width():
		m.reportDefect("width", sample.Time, fmt.Sprintf("A sample has %d values, expected %d", len(sample.Values), layout.Width()))
	case !isMeasurable(sample.Watts) || sample.Values != nil && !areValidValues(sample.Values, layout.PoseWidth()):
		m.reportDefect("measurement", sample.Time, "A measurement is not a finite number")
	default:
		return sample
	}
	m.sanitized = recording.Sample{Time: sample.Time}
	return &m.sanitized
}

func isMeasurable(value float64) bool { return math.Abs(value) <= recording.MaxValue }

// areValidValues allows NaN, which means absent, only after the first poseWidth values.
func areValidValues(values []float64, poseWidth int) bool {
	for i, value := range values {
		if !isMeasurable(value) && (i < poseWidth || !math.IsNaN(value)) {
			return false
		}
	}
	return true
}

func (m *Monitor) sanitizeReport(sample *recording.Sample) *recording.Sample {
	m.sanitized = *sample
	report := &m.sanitized.Report
	if report.Line < 0 || m.trusted && report.Line > m.lineCount {
		m.reportDefect("line", sample.Time, fmt.Sprintf("The host reported line %d of a job with %d lines", report.Line, m.lineCount))
		if report.Line = 0; sample.State == recording.Altered {
			report.Line = m.lineCount
		}
	}
	dropped := false
	limit := func(name string, value *float64, lowest, highest float64) {
		if *value < lowest || *value > highest {
			m.reportDefect(name, sample.Time, fmt.Sprintf("The host reported a %s of %g, outside the range %g to %g", name, *value, lowest, highest))
			*value, dropped = math.NaN(), true
		}
	}
	for _, temperature := range [...]*float64{&report.Nozzle, &report.NozzleTarget, &report.Bed, &report.BedTarget} {
		limit("temperature", temperature, -recording.MaxValue, recording.MaxValue)
	}
	if report.Claims != nil {
		c := *report.Claims
		limit("nozzle duty", &c.NozzleDuty, 0, 1)
		limit("bed duty", &c.BedDuty, 0, 1)
		limit("fan speed", &c.Fan, 0, 1)
		limit("speed factor", &c.SpeedFactor, 0, recording.MaxValue)
		limit("flow factor", &c.FlowFactor, 0, recording.MaxValue)
		limit("Z offset", &c.ZOffset, -recording.MaxValue, recording.MaxValue)
		limit("filament length", &c.Filament, -recording.MaxValue, recording.MaxValue)
		if c.Empty() {
			report.Claims = nil
		} else if dropped {
			report.Claims = new(c)
		}
	}
	if report.Empty() && sample.State == recording.Unannounced {
		m.sanitized = recording.Sample{Time: sample.Time}
	}
	return &m.sanitized
}

// reportDefect adds a notice for the first defect of each kind in a run.
func (m *Monitor) reportDefect(kind string, time float64, description string) {
	if m.state.ReportedDefects[kind] {
		return
	}
	if m.state.ReportedDefects == nil {
		m.state.ReportedDefects = map[string]bool{}
	}
	m.state.ReportedDefects[kind] = true
	m.step.Notices = append(m.step.Notices, Notice{Time: time, Kind: "malformed", Message: description + ". It was dropped, as are any more like it."})
}

// coverage returns the detector's coverage, reduced by the measurements with an invalid time. Those
// leave no gap that the detector could count.
func (m *Monitor) coverage() (coverage Coverage) {
	var err error
	defer func() {
		if err != nil {
			coverage = Coverage{Unsupported: true, NotChecked: []string{DescribeFailure(err)}}
		}
	}()
	defer recoverPanic(&err)
	coverage = m.detector.Coverage()
	if s := &m.state; s.Rejected > 0 {
		coverage.Share *= 1 - float64(s.Rejected)/float64(s.Measurements)
	}
	return coverage
}

// DescribeFailure returns the entry of Assessment.NotChecked for a monitor that returned err.
func DescribeFailure(err error) string { return "The check stopped: " + err.Error() + "." }
