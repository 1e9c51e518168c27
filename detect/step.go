package detect

import "slices"

// Status is what a detector can see at one timestamp.
type Status uint8

// The statuses of a detector.
const (
	// Idle means that the machine is not at work, so there is nothing to check.
	Idle Status = iota
	Watching
	// Blind means that the machine may be at work, but too little is seen to check it.
	Blind
)

// Reading is a detector's view of the latest sample. All its numbers are finite.
type Reading struct {
	Status Status
	// Score is the evidence that the work is altered now. It is 1 at the alarm threshold, and falls
	// again when the change ends.
	Score float64
	// Compared says that Expected and Measured are set, in the unit of the model's Description.
	Compared           bool
	Expected, Measured float64
	// Placed says that Position, a robot's measured position, is set.
	Placed   bool
	Position Point
	// Deviations is set by robot methods that measure each cause separately.
	Deviations Deviations
	// Line and Layer, from 1, say where a printer is believed to be. They are 0 if unknown.
	Line, Layer int
	// Progress is the fraction of the print, or of the robot's cycle, that is done.
	Progress float64
}

// CommandEnergy is the energy of one G-code command, in joules.
type CommandEnergy struct {
	Line                int
	Predicted, Measured float64
}

// Step is what one sample brought.
type Step struct {
	Reading Reading
	Alerts  []Alert
	// Revisions holds earlier alerts whose Size and Message have been refined. A detector identifies
	// one by its Cause and the Time at which it was raised; the Monitor sets the ID.
	Revisions []Alert
	Notices   []Notice
	Cycles    []Cycle
	Commands  []CommandEnergy
	// Final marks the step that ends the run, which belongs to no sample.
	Final bool
}

// clear drops the findings and keeps the reading.
func (s *Step) clear() {
	s.Alerts, s.Notices, s.Cycles, s.Commands = s.Alerts[:0], s.Notices[:0], s.Cycles[:0], s.Commands[:0]
	s.Revisions = s.Revisions[:0]
}

// Revise applies the step's revisions to the alerts with the same IDs.
func (s *Step) Revise(alerts []Alert) {
	for _, revision := range s.Revisions {
		if index := slices.IndexFunc(alerts, func(alert Alert) bool { return alert.ID == revision.ID }); index >= 0 {
			alerts[index].Size, alerts[index].Message = revision.Size, revision.Message
		}
	}
}
