package machines

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/recording"
)

// State summarizes a machine's status.
type State string

// The states.
const (
	// Alarm means that an alert is open.
	Alarm State = "alarm"
	// Blind means that the machine may be running, but cannot be fully checked.
	Blind State = "blind"
	// Learning means that runs are recorded, but no model checks them.
	Learning State = "learning"
	// Watching means that the current run is being checked now.
	Watching State = "watching"
	Idle     State = "idle"
)

// States lists the states, the worst first.
var States = []State{Alarm, Blind, Learning, Watching, Idle}

// reportTimeout is how long a collector or worker may go without reporting.
const reportTimeout = 10 * time.Second

// DeviceHealth says whether one device delivers.
type DeviceHealth = bus.DeviceHealth

// Machine is a machine with its current status. It holds no secret.
type Machine struct {
	store.Machine
	State   State  `json:"state" enum:"alarm,blind,learning,watching,idle"`
	Detail  string `json:"detail" doc:"One sentence on the state"`
	Problem string `json:"problem,omitempty" doc:"Why it cannot be fully checked now. It is set in the state blind, and may be in the state alarm"`
	// Alarm has a Count of 0 if no alert is open.
	Alarm   store.Alarm `json:"alarm,omitzero"`
	Run     string      `json:"run,omitempty" doc:"The run under way"`
	NextJob string      `json:"next_job,omitempty" doc:"ID of the trusted job that was named for the next print"`
	// Progress, Line, Layer, Cycles and Score come from the run's monitor.
	Progress float64            `json:"progress" doc:"Fraction of the print, or of the robot's cycle, that is done"`
	Line     int                `json:"line,omitempty"`
	Layer    int                `json:"layer,omitempty"`
	Cycles   int                `json:"cycles,omitempty"`
	Score    float32            `json:"score" doc:"Evidence of a change; 1 is the alarm threshold"`
	Values   []bus.Value        `json:"values,omitempty" doc:"The latest raw readings"`
	Health   []bus.DeviceHealth `json:"health,omitempty" doc:"One entry for each device, in order"`
	Worker   string             `json:"worker,omitempty"`
	Lag      float64            `json:"lag" doc:"Seconds by which the check runs behind the samples"`
	Spooled  int                `json:"spooled,omitempty" doc:"Batches that wait on the collector's disk"`
	Lost     int                `json:"lost,omitempty" doc:"Batches that did not fit there"`
	Late     int                `json:"late,omitempty" doc:"Samples that came too late to be used"`
	// Simulated says that the machine is one of the demo's, and can be sabotaged.
	Simulated bool `json:"simulated,omitempty"`
}

// deriveStatus is the only place where a machine's state is decided.
func (e *entry) deriveStatus(alarm store.Alarm, now time.Time) Machine {
	monitor, health := e.monitor, e.health
	status := Machine{
		Machine: e.Machine, Alarm: alarm, Run: monitor.Run, NextJob: health.NextJob, Progress: monitor.Progress, Line: monitor.Line, Layer: monitor.Layer,
		Cycles: monitor.Cycles, Worker: monitor.Worker, Lag: monitor.Lag, Spooled: health.Spooled, Lost: health.Lost, Late: health.Late,
	}
	status.Devices = slices.Clone(e.redactedDevices)
	if now.Sub(e.healthTime) < reportTimeout {
		status.Values, status.Health = health.Values, health.Devices
	}
	if monitor.Model != "" && len(e.plot) > 0 {
		status.Score = e.plot[len(e.plot)-1].Score
	}
	if !e.Maintenance.Covers(now) {
		status.Maintenance = store.Maintenance{}
	}
	switch status.Problem, _ = e.findProblem(now); {
	case alarm.Count > 0 && monitor.Run != "" && alarm.Run != monitor.Run:
		status.State, status.Detail = Alarm, "In an earlier run: "+alarm.Message
	case alarm.Count > 0:
		status.State, status.Detail = Alarm, alarm.Message
	case status.Problem != "":
		status.State, status.Detail = Blind, status.Problem
	default:
		status.State, status.Detail = e.deriveActivity()
	}
	return status
}

// findProblem returns why the machine cannot be fully checked, or "". It is not urgent if it is
// normal between runs, or is announced by a message about the run.
func (e *entry) findProblem(now time.Time) (problem string, isUrgent bool) {
	if e.Collector != bus.PushCollector && now.Sub(e.healthTime) > reportTimeout {
		return fmt.Sprintf("The collector %s is not reporting.", e.Collector), true
	}
	var hostProblem string
	for _, d := range e.health.Devices {
		if d.Problem == "" {
			continue
		}
		if hostProblem = fmt.Sprintf("The %s does not deliver: %s.", d.Role, d.Problem); d.Essential {
			return hostProblem, true
		}
	}
	switch monitor := e.monitor; {
	case now.Sub(e.monitorTime) > reportTimeout:
		return "No worker is watching it.", true
	case e.isModelCorrupt && monitor.Run == "":
		return "Its model's file is missing or damaged. Upload the model again, or train.", true
	case monitor.Problem != "":
		return "The check has stopped: " + monitor.Problem + ".", true
	case monitor.Silent:
		return "A run is under way, but no samples are coming in.", true
	case e.Armed && monitor.Model != "" && monitor.Run == e.joblessRun:
		return "This print has no trusted job, so the part itself is not being checked.", false
	case monitor.Status == detect.Blind:
		return cmp.Or(hostProblem, "It is at work, but too little is seen to check it."), true
	}
	// A printer's host is switched off with the printer.
	return hostProblem, hostProblem != "" && e.monitor.Run != ""
}

// isConfirmedUp reports whether a worker and all essential devices have reported. Just after a start
// the absence of a problem does not show that.
func (e *entry) isConfirmedUp() bool {
	hasReports := e.monitor.Machine != "" && (e.Collector == bus.PushCollector || len(e.health.Devices) > 0)
	return hasReports && !slices.ContainsFunc(e.health.Devices, func(d bus.DeviceHealth) bool { return d.Essential && !d.Up })
}

// deriveActivity returns the state of a machine with no open alert and no problem.
func (e *entry) deriveActivity() (State, string) {
	switch isRunning := e.monitor.Run != ""; {
	case !e.Armed && e.Model == "" && isRunning:
		return Learning, "Recording. Once this run has ended well, mark it as good and train."
	case !e.Armed && e.Model == "":
		return Learning, "Not trained yet. Runs are recorded by themselves."
	case !e.Armed:
		return Learning, "Disarmed. Runs are recorded, but raise no alarm."
	case !isRunning && e.UsesPrior():
		return Idle, "Not trained yet. The next print will be checked from physical priors."
	case !isRunning:
		return Idle, "Armed, and waiting for the next run."
	case e.monitor.Model == "":
		return Learning, "This run began before the machine was armed, so it is only recorded."
	case e.monitor.Status != detect.Watching && e.Kind == recording.Robot:
		return Idle, "Armed. The robot is not at work."
	case e.monitor.Status != detect.Watching:
		return Idle, "A run is being recorded, but no printing is being checked just now."
	case e.monitor.Alerted:
		return Watching, "This run has had an alert, and is still being checked."
	case e.UsesPrior():
		return Watching, "Nothing wrong so far. Training would let it catch smaller changes."
	}
	return Watching, "Nothing wrong so far."
}
