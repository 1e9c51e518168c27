package detect

import "github.com/tellwatt/tellwatt/recording"

// Verdict is the judgement of a run or a cycle.
type Verdict string

// The verdicts. Being blind is never Clean, and never Tampered either.
const (
	Clean        Verdict = "clean"
	Tampered     Verdict = "tampered"
	Inconclusive Verdict = "inconclusive"
)

// Cause names what changed.
type Cause string

// The causes of a printer's alerts.
const (
	Bed       Cause = "bed"
	Nozzle    Cause = "nozzle"
	Fan       Cause = "fan"
	Timing    Cause = "timing"
	Extrusion Cause = "extrusion"
	// Job means that the host's copy differs from the trusted job.
	Job Cause = "job"
	// Config means that a setting which changes the part differs from the one pinned at training.
	Config Cause = "config"
	// Power means energy that nothing more specific explains.
	Power Cause = "power"
)

// The causes of a robot's alerts.
const (
	Path     Cause = "path"
	Speed    Cause = "speed"
	Sequence Cause = "sequence"
	Logic    Cause = "logic"
	Channel  Cause = "channel"
	Replay   Cause = "replay"
)

// Point is a position: x, y and z in mm, or a projection of the joints if the arm is unknown.
type Point [3]float64

// Alert is a finding of tampering. All its numbers are finite.
type Alert struct {
	// ID derives from the run, cause and time. The Monitor sets it.
	ID string `json:"id"`
	// Time is when the alert was raised. The Monitor sets it.
	Time float64 `json:"time"`
	// Since is the estimated start of the change.
	Since float64 `json:"since"`
	Cause Cause   `json:"cause"`
	Size  float64 `json:"size"`
	Unit  string  `json:"unit"`
	// Line and Layer, from 1, locate the start of the change in a printer's job.
	Line  int `json:"line,omitempty"`
	Layer int `json:"layer,omitempty"`
	// Cycle, from 1, is the robot cycle in which the change started.
	Cycle int `json:"cycle,omitempty"`
	// Place is where on a robot's path the change is largest, if known.
	Place *Point `json:"place,omitempty"`
	// Claimed says that the finding rests on the machine's word alone.
	Claimed bool   `json:"claimed,omitempty"`
	Message string `json:"message"`
}

// Notice is something worth knowing that is not tampering, and wakes nobody.
type Notice = recording.Notice

// Coverage says how much of a run was checked.
type Coverage struct {
	// Share is the fraction of the printing phase, or of a robot's running time, that was checked.
	Share float64
	// NotChecked says in plain sentences what was not checked, and why.
	NotChecked []string
	// Unsupported rules out Clean whatever Share is: the job is outside what training supports,
	// or the print was cancelled. NotChecked gives the reason.
	Unsupported bool
	// Sensitivities holds the smallest change of each kind that would have been caught in this run.
	Sensitivities []Sensitivity
}
