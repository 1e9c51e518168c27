package jobs

import (
	"bytes"
	"fmt"
	"math"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/gcode"
)

// stealthProgress holds a Prusa job's second progress scale. A printer follows M73 P and R in normal
// mode, and M73 Q and S in stealth mode, but does not report its mode.
type stealthProgress struct {
	// normal and stealth hold the first M73 that reaches each percentage.
	normal, stealth []progressMark
	// stealthVotes is positive if the remaining times have mostly matched the stealth scale.
	stealthVotes int
	votedPercent int
}

type progressMark struct {
	line    int
	minutes float64
}

func readStealthProgress(job *gcode.Job) *stealthProgress {
	s := new(stealthProgress)
	for command, err := range job.Commands() {
		if err != nil {
			break
		}
		if !bytes.HasPrefix(command.Text, []byte("M73 ")) {
			continue
		}
		for format, marks := range map[string]*[]progressMark{"M73 P%d R%g": &s.normal, "M73 Q%d S%g": &s.stealth} {
			percent, mark := -1, progressMark{line: command.Line, minutes: math.NaN()}
			_, _ = fmt.Sscanf(string(command.Text), format, &percent, &mark.minutes) // An absent word keeps its default.
			for len(*marks) <= min(percent, 100) {
				*marks = append(*marks, mark)
			}
		}
	}
	return s
}

// selectLine returns the line for a reading's percentage, given that line in normal mode. Until the
// mode is known it is the earlier of the two, which has been passed in either mode.
func (s *stealthProgress) selectLine(normalLine int, reading device.Printer) int {
	percent := int(min(reading.Percent, 100))
	if percent >= min(len(s.normal), len(s.stealth)) {
		return normalLine
	}
	// The remaining time equals a mark's only just after that mark.
	if percent != s.votedPercent && reading.RemainingSeconds > 0 {
		minutes := float64(reading.RemainingSeconds) / 60
		s.votedPercent = percent
		if normalError, stealthError := math.Abs(minutes-s.normal[percent].minutes), math.Abs(minutes-s.stealth[percent].minutes); stealthError < normalError {
			s.stealthVotes++
		} else if normalError < stealthError {
			s.stealthVotes--
		}
	}
	switch stealthLine := s.stealth[percent].line; {
	case s.stealthVotes > 0:
		return stealthLine
	case s.stealthVotes == 0:
		return min(normalLine, stealthLine)
	}
	return normalLine
}
