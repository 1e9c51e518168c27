package capture

import (
	"bytes"
	"fmt"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/recording"
)

const (
	// A host that has sent faithfulMoves of the job's moves unchanged does not rewrite their numbers.
	minMatchedMoves = 20
	// primingMoves that extrude may come before a paused job goes on.
	primingMoves = 8
)

// commandStream reads a print's progress and state from the commands that its printer acknowledges,
// since a serial host announces nothing.
type commandStream struct {
	out *output
	job *gcode.Job
	// follower is made when the first command comes, if there is a job. The job begins at the time from.
	follower *jobs.Follower
	from     float64

	seen, reported  bool
	matched, primed int
}

// commandResult is what a command shows.
type commandResult struct {
	line  int
	state recording.State
	// altered is set once, for the first move that is not the trusted job's.
	altered bool
}

func newCommandStream(out *output, job *gcode.Job, buffered []item) commandStream {
	s := commandStream{out: out, job: job}
	var commands []string
	var times []float64
	for _, next := range buffered {
		if next.printer != nil && next.printer.Command != "" {
			commands, times = append(commands, next.printer.Command), append(times, next.sample.Time)
		}
	}
	if len(commands) > 0 && s.ensureFollower(times[0]) {
		s.from = times[s.follower.Start(commands)]
	}
	return s
}

func (s *commandStream) ensureFollower(now float64) bool {
	if s.follower == nil && s.job != nil {
		var err error
		if s.follower, err = jobs.NewFollower(s.job); err != nil {
			s.out.notice(now, "job", fmt.Sprintf("Progress cannot be followed: %v.", err))
			s.follower, s.job = nil, nil
		}
	}
	return s.follower != nil
}

// handleCommand reads a command, or a Starved reading, given the print's state so far.
func (s *commandStream) handleCommand(now float64, reading *device.Printer, state recording.State) (result commandResult) {
	s.seen = true
	fit, extrudes := jobs.Unlocated, jobs.Extrudes(reading.Command)
	if state == recording.Stopped || state == recording.Finished {
		// These commands may be the next job's.
		return result
	}
	if now >= s.from && s.ensureFollower(now) {
		result.line, fit = s.follower.Line(reading.Command)
	}
	switch {
	case s.follower != nil && s.follower.Done():
		result.state = recording.Finished
	case (reading.Starved || fit == jobs.Travel && s.matched >= minMatchedMoves) && state == recording.Running:
		result.state, s.primed = recording.Paused, 0
	case fit == jobs.Foreign && state == recording.Paused && s.primed < primingMoves:
		result.line = 0
		s.primed++
	case fit == jobs.Foreign:
		result.state, result.altered = recording.Running, s.reportForeignMove(now, reading.Command, result.line)
	case extrudes || fit == jobs.Matched && state == recording.Paused:
		result.state = recording.Running
	}
	if fit == jobs.Matched && extrudes && !s.reported {
		s.matched++
	}
	return result
}

// resetsLineNumbers reports whether a command resets the line numbers, as hosts do before a job but not to
// resume one. It is the only sign of a cancel that leaves the heaters on.
func resetsLineNumbers(command string) bool {
	return bytes.HasPrefix(gcode.Strip([]byte(command)), []byte("M110"))
}

// reportForeignMove reports the first foreign move, and returns whether it shows that the job was altered.
func (s *commandStream) reportForeignMove(now float64, command string, line int) (altered bool) {
	if s.reported {
		return false
	}
	s.reported, altered = true, s.matched >= minMatchedMoves
	message := fmt.Sprintf("The printer was sent %.80q in place of line %d of the trusted job.", gcode.Strip([]byte(command)), line)
	if !altered {
		message += " The host may be rewriting numbers, so its commands are not compared further."
	}
	s.out.notice(now, "job", message)
	return altered
}
