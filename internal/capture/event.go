// Package capture turns a machine's devices into runs. It keeps the drivers connected, puts their
// readings on one clock and in one order, and recognises where each run begins and ends. It is what
// `tellwatt record` and the server's collector share.
package capture

import (
	"github.com/tellwatt/tellwatt/recording"
)

// Event is one item in a machine's stream. Exactly one field is set. Samples come only between a
// Begin and its End, in order of time and then source, and read back unchanged from a recording.
type Event struct {
	// Device comes when a device begins to answer, or fails in a new way.
	Device *DeviceStatus
	Begin  *Run
	// Sample is valid only during the call. In silence a Tick comes about once a second, and the
	// last sample of every run is one.
	Sample *recording.Sample
	// Notice is something to tell the user about the run, which is not in its samples.
	Notice *recording.Notice
	End    *End
}

// Run describes a run as it begins.
type Run struct {
	Header recording.Header `json:"-"`
	// Start is the time of the first sample, which may be some minutes ago.
	Start float64 `json:"start"`
	// File is what the printer's host calls the job, if it says.
	File string `json:"file,omitempty"`
	// JobID and JobName are those of the trusted job in its store, if there is one.
	JobID   string `json:"job_id,omitempty"`
	JobName string `json:"job_name,omitempty"`
	// Unannounced is set if only the meter showed this work, though the printer has a host. If the host
	// then announces a print, that run may start before this one's end, so as to have its heat-up.
	Unannounced bool `json:"unannounced,omitempty"`
	// Continues is set if a robot's last run was cut at the interval, and this one continues it.
	Continues bool `json:"continues,omitempty"`
}

// Reason is why a run ended.
type Reason string

// The reasons for which a run ends.
const (
	// Finished and Cancelled are what the printer said, or what its progress showed.
	Finished  Reason = "finished"
	Cancelled Reason = "cancelled"
	// Failed is a print that the firmware aborted: a shutdown, a restart or an error.
	Failed Reason = "failed"
	// Idle is a robot that stood still, or a meter that showed no work, for long.
	Idle Reason = "idle"
	// Interval is a robot's run that reached its greatest length. The next run continues it.
	Interval Reason = "interval"
	// Lost is a machine that was silent past its timeout.
	Lost Reason = "lost"
	// Replaced is a run that gave way to another job or an announced print, or to another layout of a robot's feed.
	Replaced Reason = "replaced"
	// InputEnded is the end of standard input.
	InputEnded Reason = "input ended"
)

// End closes a run.
type End struct {
	Time   float64 `json:"time"`
	Reason Reason  `json:"reason"`
}

// Resume is a run that was in progress when the last process stopped. It goes on without a new Begin,
// or gets its End if the machine has moved on.
type Resume struct {
	// Run is the one that began. A robot's needs its Header.Layout. A printer's job is Header.Job, or
	// if that is nil the one with its JobID.
	Run Run
	// Last is the time of the last sample or tick that was kept. All that follow are later.
	Last float64
	// Line, if known, is the last line that was kept. It tells a print from a later one of the same job.
	Line int
}
