package importer

import (
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/recording"
)

// chooseJob returns the job that a print is checked against, or nil. One job and one print belong
// together. Otherwise a wrong job would look like tampering, so only a unique best match counts.
func (m *importer) chooseJob(segment *printSegment, candidates []*gcode.Job, printCount int) *jobs.Trusted {
	matches := candidates
	if printCount > 1 || len(candidates) > 1 {
		matches = nil
		bestScore := 1
		for _, job := range candidates {
			if score := segment.scoreJob(job); score > bestScore {
				bestScore, matches = score, []*gcode.Job{job}
			} else if score == bestScore {
				matches = append(matches, job)
			}
		}
	}
	if len(matches) == 1 {
		return &jobs.Trusted{Job: matches[0]}
	}
	if len(candidates) > 0 {
		m.addNote("The print at %s matches %d of the jobs, so it has none and its part will not be checked.", segment.name(), len(matches))
	}
	return nil
}

// scoreJob returns the strength of the evidence that the segment printed job, or 0 if there is none.
func (s *printSegment) scoreJob(job *gcode.Job) int {
	var commands []string
	var offsets []int64
	isFinished := false
	for _, logged := range s.host {
		reading := logged.Reading.(device.Printer)
		if isFinished = isFinished || reading.State == recording.Finished; reading.Command != "" {
			commands = append(commands, reading.Command)
		} else if reading.Offset > 0 {
			offsets = append(offsets, reading.Offset)
		}
	}
	var isMatch bool
	switch {
	case slices.ContainsFunc(commands, jobs.Extrudes):
		isMatch = matchesCommands(job, commands)
	case len(offsets) > 0:
		return scoreOffsets(job, slices.Compact(offsets), isFinished)
	case s.host == nil:
		const relativeTolerance, maxHeatUpSeconds = 0.1, 600
		estimate := job.Info().Seconds
		isMatch = math.Abs(s.end-s.start-estimate-maxHeatUpSeconds/2) < relativeTolerance*estimate+maxHeatUpSeconds/2
	}
	if isMatch {
		return 1
	}
	return 0
}

// scoreOffsets compares Klipper's file positions with job. They are always at the start of a line,
// which identifies even an unfinished print, and a finished print ends at the file's size.
func scoreOffsets(job *gcode.Job, offsets []int64, isFinished bool) (score int) {
	// By chance, about one position in 30 starts a line of another job.
	const minOffsetCount, minAlignedFraction, minFinishedFraction = 30, 0.95, 0.98
	info, last := job.Info(), slices.Max(offsets)
	isNearEnd := float64(job.LineAtOffset(last)) >= minFinishedFraction*float64(info.LastLine)
	if last > info.Bytes || isFinished && !isNearEnd {
		return 0
	}
	alignedCount := 0
	for _, offset := range offsets {
		if job.LineAtOffset(offset) > job.LineAtOffset(offset-1) {
			alignedCount++
		}
	}
	if len(offsets) >= minOffsetCount && float64(alignedCount) >= minAlignedFraction*float64(len(offsets)) {
		score += 2
	}
	switch {
	case isFinished && last == info.Bytes:
		score += 4
	case isFinished:
		score++
	}
	return score
}

// matchesCommands reports whether most of the extruding moves that were sent are the job's.
func matchesCommands(job *gcode.Job, commands []string) bool {
	follower, err := jobs.NewFollower(job)
	if err != nil {
		return false
	}
	balance := 0
	for _, command := range commands[follower.Start(commands):] {
		switch _, match := follower.Line(command); {
		case !jobs.Extrudes(command):
		case match == jobs.Matched:
			balance++
		default:
			balance--
		}
	}
	return balance > 0
}
