// Package doctor listens to a machine's devices, and says what they really deliver and what to change.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/internal/capture"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/recording"
)

// MaxDuration is the longest diagnosis.
const MaxDuration = 10 * time.Minute

// Report is the outcome of a diagnosis. All its numbers are finite.
type Report struct {
	Seconds float64  `json:"seconds"`
	Devices []Device `json:"devices"`
	// Findings has the most severe first.
	Findings []Finding `json:"findings"`
}

// Device is what one device delivered. A figure that could not be measured is absent.
type Device struct {
	// Name is the URL without secrets.
	Name     string         `json:"name"`
	Role     string         `json:"role"`
	Health   capture.Health `json:"health"`
	Readings int            `json:"readings"`
	// Rate is in readings a second. The other figures are in seconds.
	Rate float64 `json:"rate,omitempty"`
	// Refresh is the median time between new values of a meter.
	Refresh float64 `json:"refresh_s,omitempty"`
	// Delay is how long a meter took to show a heater that was switched on. For a robot it is how
	// much later than the fastest one its slowest readings came.
	Delay      *float64 `json:"delay_s,omitempty"`
	Gaps       int      `json:"gaps"`
	LongestGap float64  `json:"longest_gap_s,omitempty"`
	// ClockOffset is the device's time of day less this computer's.
	ClockOffset *float64 `json:"clock_offset_s,omitempty"`
}

// Level is the severity of a finding.
type Level string

// The levels, most severe first.
const (
	// Problem means that the machine cannot be watched like this.
	Problem Level = "problem"
	// Warning means that it can, but less well.
	Warning Level = "warning"
	Note    Level = "note"
	Good    Level = "good"
)

var levels = []Level{Problem, Warning, Note, Good}

// Topic is what a finding is about.
type Topic string

// The topics of findings.
const (
	Connection Topic = "connection"
	Rate       Topic = "rate"
	Gaps       Topic = "gaps"
	Clock      Topic = "clock"
	Power      Topic = "power"
	// Pairing is whether the meter is on this printer.
	Pairing     Topic = "pairing"
	Progress    Topic = "progress"
	Jobs        Topic = "jobs"
	Pose        Topic = "pose"
	Permissions Topic = "permissions"
)

// Finding is one thing that the diagnosis showed.
type Finding struct {
	Level Level `json:"level"`
	Topic Topic `json:"topic"`
	// Device is a Device's Name, or empty if the finding is about the whole machine.
	Device  string `json:"device,omitempty"`
	Message string `json:"message"`
	// Advice says what to change, if anything.
	Advice string `json:"advice,omitempty"`
}

// HasProblem reports whether the machine cannot be watched as it is set up.
func (r Report) HasProblem() bool { return len(r.Findings) > 0 && r.Findings[0].Level == Problem }

// Diagnose listens to a running machine for a while, or until ctx ends. It sends nothing to the machine.
// It can tell whether the meter is on the printer if a heater is switched on meanwhile.
func Diagnose(ctx context.Context, machine *capture.Machine, duration time.Duration) Report {
	ctx, cancel := context.WithTimeout(ctx, min(duration, MaxDuration))
	defer cancel()
	e := diagnosis{start: machine.Now(), store: machine.Jobs(), observations: make([][]capture.Observation, len(machine.Status().Devices))}
	machine.Observe(ctx, func(observation capture.Observation) {
		e.observations[observation.Device] = append(e.observations[observation.Device], observation)
	})
	e.end, e.status = machine.Now(), machine.Status().Devices
	for _, d := range machine.Devices() {
		for _, limitation := range d.Limitations() {
			e.findings = append(e.findings, Finding{Note, Permissions, d.String(), limitation.Message, limitation.Advice})
		}
	}
	return e.buildReport()
}

type diagnosis struct {
	start, end   float64
	status       []capture.DeviceStatus
	observations [][]capture.Observation
	store        *jobs.Store
	findings     []Finding
}

// deviceChecker is one device being diagnosed.
type deviceChecker struct {
	*diagnosis
	*Device
	observations []capture.Observation
}

func (p deviceChecker) addFinding(level Level, topic Topic, advice, format string, args ...any) {
	p.findings = append(p.findings, Finding{level, topic, p.Name, fmt.Sprintf(format, args...), advice})
}

func (e *diagnosis) buildReport() Report {
	report := Report{Seconds: e.end - e.start, Devices: make([]Device, len(e.status))}
	checkers := map[recording.Source][]deviceChecker{}
	for i, status := range e.status {
		report.Devices[i] = Device{Name: status.URL, Role: capture.SourceName(status.Source), Health: status.Health, Readings: len(e.observations[i])}
		p := deviceChecker{e, &report.Devices[i], e.observations[i]}
		if checkers[status.Source] = append(checkers[status.Source], p); p.checkConnection(status) {
			map[recording.Source]func(){recording.Meter: p.checkMeter, recording.Host: p.checkHost, recording.Arm: p.checkRobot}[status.Source]()
		}
	}
	e.checkPrinter(checkers[recording.Meter], checkers[recording.Host])
	slices.SortStableFunc(e.findings, func(a, b Finding) int { return slices.Index(levels, a.Level) - slices.Index(levels, b.Level) })
	report.Findings = append([]Finding{}, e.findings...)
	return report
}

var connectionAdvice = map[capture.Health]string{
	capture.Unauthorized: "Put the right password or key before the @ in the URL.",
	capture.Malformed:    "Check that the URL names the right kind of device, and its port.",
	capture.TimedOut:     "Check that the device is on, and its address and settings.",
	capture.Unavailable:  "Switch on or reconnect what is behind this device.",
	capture.Down:         "Check that the device is on, and that this computer can reach it.",
}

// checkConnection reports whether there are enough readings to go on.
func (p deviceChecker) checkConnection(status capture.DeviceStatus) bool {
	const minReadingCount = 3
	switch {
	case errors.Is(status.Cause, device.ErrImpossiblePower):
		p.addFinding(Problem, Power, reversedMeterAdvice+" If it is too high, check its unit.", "Its readings are dropped: %s.", strings.TrimPrefix(status.Error, status.URL+": "))
	case status.Error != "":
		p.addFinding(Problem, Connection, connectionAdvice[status.Health], "It fails: %s.", strings.TrimPrefix(status.Error, status.URL+": "))
	case len(p.observations) == 0 && status.Health != capture.Up:
		p.addFinding(Problem, Connection, "Start whatever should send to it or through it, and try again.", "It gave no reading in %.0f s.", p.end-p.start)
	case len(p.observations) < minReadingCount:
		p.addFinding(Warning, Rate, "Try again while the machine works. If it is still this slow, make the device report every second.",
			"It is connected, but gave only %d readings in %.0f s.", len(p.observations), p.end-p.start)
	}
	return len(p.observations) >= minReadingCount
}
