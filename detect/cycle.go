package detect

import "slices"

// Cycle is one pass of a robot through its task.
type Cycle struct {
	Start   float64 `json:"start"`
	End     float64 `json:"end"`
	Verdict Verdict `json:"verdict"`
	// Score is the cycle's evidence of a change, on the scale of a Reading's.
	Score float64 `json:"score"`
	// Program names the task, if the model holds several.
	Program string `json:"program,omitempty"`
	// Part is the ID that the feed reported, if it has one. A change of ID also ends a cycle.
	Part string `json:"part,omitempty"`
	// Line is the program line at the cycle's first finding, if the feed reports lines.
	Line int `json:"line,omitempty"`
	// Causes lists what changed in a Tampered cycle.
	Causes []Cause `json:"causes,omitempty"`
}

// SuspectCycles returns the cycles that are not Clean: the parts to inspect.
func SuspectCycles(cycles []Cycle) []Cycle {
	return slices.DeleteFunc(slices.Clone(cycles), func(cycle Cycle) bool { return cycle.Verdict == Clean })
}

// Deviation is the latest measurement of one check, and the size at which it raises an alert. Limit
// is 0 while nothing has been measured.
type Deviation struct{ Measured, Limit float64 }

// Deviations holds a robot's latest measurement for each cause that has a size. Path is in the unit
// of the model's Description, Speed in percent, Pause in seconds and Channel in the channel's unit.
type Deviations struct{ Path, Speed, Pause, Channel Deviation }
