package timing

import (
	"crypto/sha256"
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/gcode"
)

// The search plans its jobs hundreds of times, so it sees about commandBudget commands, in
// segmentCount segments spread over each of at most maxJobCount jobs.
const commandBudget, segmentCount, maxJobCount = 12000, 4, 8

// Report is a line that the host gave as acknowledged.
type Report struct {
	Time float64
	Line int
}

// Print is a job and the progress that was reported of it.
type Print struct {
	Job     *gcode.Job
	Reports []Report
}

// excerpt is the part of one job that the search plans, with the progress of each print of it.
type excerpt struct {
	info     gcode.Info
	commands []gcode.Command
	// segments holds the first and last line of each segment.
	segments [][2]int
	prints   [][]Report
	buffer   []knot
	// cache holds recent residuals. Many candidates differ only in limits that the job overrides.
	cache map[candidate][]float64
}

func newExcerpts(prints []Print) (excerpts []*excerpt, err error) {
	var hashes [][sha256.Size]byte
	for _, p := range prints {
		if hash := p.Job.SHA256(); !slices.Contains(hashes, hash) && len(hashes) < maxJobCount {
			hashes = append(hashes, hash)
		}
	}
	excerpts = make([]*excerpt, len(hashes))
	for _, p := range prints {
		index := slices.Index(hashes, p.Job.SHA256())
		if index < 0 {
			continue
		}
		if excerpts[index] == nil {
			if excerpts[index], err = newExcerpt(p.Job, commandBudget/len(hashes)/segmentCount); err != nil {
				return nil, err
			}
		}
		excerpts[index].addPrint(p.Reports)
	}
	return excerpts, nil
}

func newExcerpt(job *gcode.Job, segmentLength int) (*excerpt, error) {
	e := &excerpt{info: job.Info(), cache: map[candidate][]float64{}}
	period, index := e.info.Commands/segmentCount+1, -1
	for command, err := range job.Commands() {
		if err != nil {
			return nil, err
		}
		if index++; index%period >= segmentLength {
			continue
		}
		if index%period == 0 && (index == 0 || period > segmentLength) {
			e.commands = append(e.commands, gcode.Command{Line: command.Line, Drains: true, Untimed: true})
			e.segments = append(e.segments, [2]int{command.Line, 0})
		}
		e.segments[len(e.segments)-1][1] = command.Line
		if command.Kind == gcode.Move || command.Kind == gcode.SetPosition || command.Drains || command.Untimed {
			e.commands = append(e.commands, *command)
			e.commands[len(e.commands)-1].Text = nil
		}
	}
	return e, nil
}

// addPrint keeps the reports that show a new line within the segments. It leaves out the first
// lines of each, because the job does not say where homing ends, nor what is queued at a cut.
func (e *excerpt) addPrint(reports []Report) {
	const refillLines = 60
	var kept []Report
	lastLine := 0
	for _, report := range reports {
		if report.Line > lastLine && report.Line <= e.info.LastLine && slices.ContainsFunc(e.segments, func(lines [2]int) bool {
			return report.Line <= lines[1] && report.Line >= max(lines[0], e.info.FirstLine)+refillLines
		}) {
			kept = append(kept, report)
		}
		lastLine = report.Line
	}
	e.prints = append(e.prints, kept)
}

// getResiduals returns how much the least lag of a block changes to the next block, and over
// several blocks, where an error of rate stands out from jitter.
func (e *excerpt) getResiduals(limits gcode.Limits, queue Queue) (residuals []float64) {
	const cacheSize, longBlocks = 64, 6
	key := candidate{limits: e.info.Limits.Or(limits), queue: queue}
	if cached, ok := e.cache[key]; ok {
		return cached
	}
	b := newBuilder(e.info, limits, queue, e.buffer)
	for index := range e.commands {
		b.add(&e.commands[index])
	}
	t := b.finish()
	e.buffer = t.knots
	for _, reports := range e.prints {
		var lags []float64
		waits, index, blockEnd := t.waits, 0, math.Inf(-1)
		for _, report := range reports {
			for len(waits) > 0 && waits[0].line <= report.Line {
				lags, waits, blockEnd = lags[:0], waits[1:], math.Inf(-1)
			}
			for index+1 < len(t.knots) && int(t.knots[index+1].line) <= report.Line {
				index++
			}
			lag := report.Time - t.earliestAck(index)
			if last := len(lags) - 1; report.Time < blockEnd {
				lags[last] = min(lags[last], lag)
				continue
			} else if last > 0 {
				residuals = append(residuals, lags[last]-lags[last-1], lags[last]-lags[max(last-longBlocks, 0)])
			}
			lags, blockEnd = append(lags, lag), report.Time+blockSeconds
		}
	}
	if len(e.cache) == cacheSize {
		clear(e.cache)
	}
	e.cache[key] = residuals
	return residuals
}
