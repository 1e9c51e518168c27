// Package detect is the pipeline that all methods share: a Monitor takes samples in time order and
// returns alerts, and at the end a verdict.
package detect

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/tellwatt/tellwatt/recording"
)

// During silence a detector gets one tick per second. After a minute the interval grows, so that a
// jump of years in a file's clock costs few ticks.
const (
	tickSeconds        = 1
	tickGrowthFraction = 1.0 / 60
)

const monitorStateVersion = 1

// Monitor checks one run. It does no I/O, reads no clock and holds bounded state.
//
// The ticks that its detector sees fall at fixed times after the last real sample, whenever the
// caller's own ticks arrive. That is why a live run and a check of its recording agree.
//
// A method returns a detector's panic as an error. The monitor must not be used after an error.
type Monitor struct {
	run string
	// header has no jobs, so that a monitor does not pin their text in memory.
	header  recording.Header
	trusted bool
	// lineCount is the number of lines in the trusted job.
	lineCount int
	detector  Detector
	step      Step
	// tick and sanitized are reused, to avoid an allocation per sample.
	tick, sanitized recording.Sample
	state           monitorState
}

type monitorState struct {
	Started        bool
	Last, NextTick float64
	Now            float64
	Alerts         int
	// Raised counts the alerts of each cause at time RaisedAt, to keep their IDs distinct.
	Raised   map[Cause]int
	RaisedAt float64
	// Measurements counts the meter's or robot's samples, and Rejected those dropped as malformed.
	Measurements, Rejected int
	// ReportedDefects holds the kinds of malformed input that have had their notice.
	ReportedDefects map[string]bool
}

type monitorCheckpoint struct {
	State    monitorState
	Reading  Reading
	Detector []byte
}

// NewMonitor starts to check a run. The run's name is used only in alert IDs.
func NewMonitor(model Model, run string, header recording.Header) (_ *Monitor, err error) {
	defer recoverPanic(&err)
	monitor := &Monitor{run: run, header: header, trusted: header.Job != nil}
	if monitor.detector, err = model.Start(header); err != nil {
		return nil, err
	}
	if monitor.trusted {
		monitor.lineCount = header.Job.Info().Lines
	}
	monitor.header.Job, monitor.header.HostJob = nil, nil
	return monitor, nil
}

// recoverPanic must be deferred. It confines a detector's panic to its own run.
func recoverPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the detector panicked: %v", cause)
	}
}

// Observe takes the next sample. The step that it returns is valid until the next call. A malformed
// sample or value is dropped with a notice.
func (m *Monitor) Observe(sample *recording.Sample) (_ *Step, err error) {
	defer recoverPanic(&err)
	m.step.clear()
	if sample = m.sanitize(sample); sample == nil {
		return &m.step, nil
	}
	for m.state.Started && m.state.NextTick < sample.Time {
		m.tick.Time = m.state.NextTick
		if err := m.feedDetector(&m.tick); err != nil {
			return nil, err
		}
		m.state.NextTick += max(tickSeconds, (m.tick.Time-m.state.Last)*tickGrowthFraction)
	}
	if sample.Source == recording.Tick {
		return &m.step, nil
	}
	m.state.Started, m.state.Last, m.state.NextTick = true, sample.Time, sample.Time+tickSeconds
	return &m.step, m.feedDetector(sample)
}

func (m *Monitor) feedDetector(sample *recording.Sample) error {
	m.state.Now = sample.Time
	previousCount := len(m.step.Alerts)
	err := m.detector.Observe(sample, &m.step)
	m.assignAlertIDs(m.step.Alerts[previousCount:])
	return err
}

func (m *Monitor) assignAlertIDs(alerts []Alert) {
	for i := range alerts {
		if m.state.Raised == nil || m.state.RaisedAt != m.state.Now {
			m.state.Raised, m.state.RaisedAt = map[Cause]int{}, m.state.Now
		}
		alert := &alerts[i]
		alert.Time, alert.Since = m.state.Now, min(alert.Since, m.state.Now)
		alert.ID = m.deriveID(alert, m.state.Raised[alert.Cause])
		m.state.Raised[alert.Cause]++
		m.state.Alerts++
	}
	for i := range m.step.Revisions {
		m.step.Revisions[i].ID = m.deriveID(&m.step.Revisions[i], 0)
	}
}

// deriveID returns the ID of the alert that is number index among those of its cause and time.
func (m *Monitor) deriveID(alert *Alert, index int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %s %.6f %d", m.run, alert.Cause, alert.Time, index))
	return hex.EncodeToString(sum[:10])
}

// Finish ends the run and returns what only its end shows.
func (m *Monitor) Finish() (_ *Step, err error) {
	defer recoverPanic(&err)
	m.step.clear()
	m.step.Final = true
	err = m.detector.Finish(&m.step)
	m.assignAlertIDs(m.step.Alerts)
	return &m.step, err
}

// Save returns the monitor's state.
func (m *Monitor) Save() (_ []byte, err error) {
	defer recoverPanic(&err)
	detector, err := m.detector.MarshalBinary()
	if err != nil {
		return nil, fmt.Errorf("save monitor: %w", err)
	}
	return EncodeState(monitorStateVersion, &monitorCheckpoint{m.state, m.step.Reading, detector})
}

// Restore loads a saved state into a new monitor of the same model, run and header. After an error,
// such as ErrCheckpointVersion, check the run from its start with another monitor.
func (m *Monitor) Restore(data []byte) (err error) {
	defer recoverPanic(&err)
	saved, err := DecodeState[monitorCheckpoint](monitorStateVersion, data)
	if err == nil {
		err = m.detector.UnmarshalBinary(saved.Detector)
	}
	if err != nil {
		return fmt.Errorf("restore monitor: %w", err)
	}
	m.state, m.step.Reading = saved.State, saved.Reading
	return nil
}
