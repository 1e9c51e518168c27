package timing

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tellwatt/tellwatt/gcode"
)

const (
	// Beyond maxKnots commands, short moves share a knot of up to maxKnotSeconds.
	maxKnots, maxKnotSeconds = 1 << 15, 1.0
	// queueCapacity bounds a firmware's queue, in blocks.
	queueCapacity = 256
	// A serial line carries about a hundred commands a second, so shorter moves may starve the queue.
	serialSeconds = 0.008
	// A firmware retraction whose settings are unknown takes up to this long.
	retractionSeconds = 0.4
	// Klipper flushes its look-ahead after each flushSeconds of motion at full speed.
	flushSeconds = 0.25
	// minPeriodicCalls is the fewest calls that make a macro periodic.
	minPeriodicCalls = 12
)

// switchCommands switch auxiliary fans, lights and chamber heaters.
var switchCommands = []string{"M106", "M107", "M42", "M141", "M150", "M355", "SET_FAN_SPEED", "SET_PIN", "SET_LED", "SET_HEATER_TEMPERATURE", "SET_TEMPERATURE_FAN_TARGET"}

// builder makes a Timeline. It adds knots as commands arrive; the planners, which look ahead, fill
// in their times later.
type builder struct {
	*Timeline
	queue    Queue
	planners []*gcode.Planner
	// hasAlternative says whether a planner runs each of the alternative limits.
	hasAlternative [2]bool
	// spacing is the least duration of a knot. knotSeconds and segmentSeconds are those of the last ones so far.
	spacing, knotSeconds, segmentSeconds float64
	totals                               [totalCount]float64
	// backlog is how far a serial host would have fallen behind, in seconds.
	backlog    float64
	object     string
	objectIDs  map[string]int
	macroWaits map[string][]int

	// timedKnot is the knot that the main planner has reached, clock its plan time, and drainTime
	// the last time at which the queue was empty.
	timedKnot        int
	clock, drainTime float64
	// blockEnds and blockSeconds are ring buffers of each block's end and its duration.
	blockEnds, blockSeconds [queueCapacity]float64
	// An arc counts as one block, and lastArc is the latest.
	blockCount, lastArc int
	// resetLines holds the G92 commands that the main planner has not passed.
	resetLines []int
}

// NewTimeline lays a job out as this printer would run it.
func (m *Model) NewTimeline(job *gcode.Job) (*Timeline, error) {
	info := job.Info()
	b := newBuilder(info, m.Limits, m.Queue, make([]knot, 0, min(info.Commands, maxKnots)+2))
	for index, limits := range m.Alternatives {
		if info.Limits.Or(limits) != info.Limits.Or(m.Limits) {
			b.addAlternative(limits, index)
		}
	}
	if info.Commands > maxKnots {
		b.spacing = min(2*info.FeedSeconds/maxKnots, maxKnotSeconds)
	}
	for command, err := range job.Commands() {
		if err != nil {
			return nil, err
		}
		b.addSettings(command)
		b.add(command)
	}
	// A worker holds a thousand timelines, so the spare capacity is released.
	timeline := b.finish()
	timeline.segments = slices.Clone(timeline.segments)
	if cap(timeline.knots) > len(timeline.knots)*9/8 {
		timeline.knots = slices.Clone(timeline.knots)
	}
	return timeline, nil
}

func newBuilder(info gcode.Info, limits gcode.Limits, queue Queue, buffer []knot) *builder {
	b := &builder{queue: queue, knotSeconds: math.Inf(1), segmentSeconds: math.Inf(1), objectIDs: map[string]int{}, macroWaits: map[string][]int{}}
	b.Timeline = &Timeline{Info: info, knots: append(buffer[:0], knot{}), segments: []segment{{}}, Commands: map[string]bool{}}
	for _, schedule := range []*Schedule{&b.Nozzle, &b.Bed, &b.Fan, &b.SpeedFactor, &b.FlowFactor, &b.ZOffset, &b.Switches} {
		*schedule = Schedule{{Value: float32(math.NaN())}}
	}
	b.planners = []*gcode.Planner{gcode.NewPlanner(limits, b.setTime)}
	return b
}

// addAlternative runs another planner, whose time is stored per segment until finish makes it a difference.
func (b *builder) addAlternative(limits gcode.Limits, index int) {
	cursor := 0
	b.hasAlternative[index] = true
	b.planners = append(b.planners, gcode.NewPlanner(limits, func(timing gcode.Timing) {
		for cursor < len(b.segments)-1 && int(b.segments[cursor].line) < timing.Line {
			cursor++
		}
		b.segments[cursor].totals[totalAlternative+index] += float32(timing.Seconds)
	}))
}

func (b *builder) addSettings(c *gcode.Command) {
	if c.Kind == gcode.Move {
		return
	}
	// A target of 0 before any other is not a statement: a start macro may set its own.
	if c.NozzleTarget > 0 || len(b.Nozzle) > 1 {
		b.Nozzle.set(c.Line, c.NozzleTarget)
	}
	if c.BedTarget > 0 || len(b.Bed) > 1 {
		b.Bed.set(c.Line, c.BedTarget)
	}
	b.SpeedFactor.set(c.Line, c.SpeedFactor)
	b.FlowFactor.set(c.Line, c.FlowFactor)
	b.ZOffset.set(c.Line, c.ZOffset)
	name := c.Name()
	b.Commands[name] = true
	const maxStartCodeBytes = 256
	if c.Untimed && c.Line < b.Info.FirstLine && len(b.StartCode)+len(name) < maxStartCodeBytes {
		b.StartCode = strings.TrimSpace(b.StartCode + " " + name)
	}
	if c.Kind == gcode.Macro || c.Kind != gcode.Fan && slices.Contains(switchCommands, name) {
		b.Switches.set(c.Line, float64(len(b.Switches)))
	}
	switch c.Kind {
	case gcode.Pause, gcode.FilamentChange:
		if c.Line > b.Info.FirstLine && c.Line < b.Info.LastLine {
			b.manualLine = cmp.Or(b.manualLine, c.Line)
		}
	case gcode.Fan:
		b.Fan.set(c.Line, c.FanSpeed)
	case gcode.ToolChange:
		b.ChangesTool = b.ChangesTool || c.Untimed
	case gcode.Heat:
		b.SecondNozzle = b.SecondNozzle || c.Heater == gcode.Nozzle && c.Target > 0 && c.Target != c.NozzleTarget && c.Line >= b.Info.FirstLine
	case gcode.Macro:
		b.StartMacro = b.StartMacro || c.Untimed && c.Line < b.Info.FirstLine
		if c.Untimed && c.Line > b.Info.FirstLine {
			b.macroWaits[name] = append(b.macroWaits[name], len(b.waits))
		}
	}
	if c.Object != b.object {
		b.setObject(c.Object)
	}
}

func (b *builder) setObject(object string) {
	if b.object != "" {
		b.spans[len(b.spans)-1].to = len(b.knots) - 1
	}
	if b.object, b.knotSeconds = object, math.Inf(1); object == "" {
		return
	}
	if _, known := b.objectIDs[object]; !known {
		b.objectIDs[object], b.objects = len(b.objects), append(b.objects, object)
	}
	b.spans = append(b.spans, span{object: b.objectIDs[object], from: len(b.knots) - 1})
}

func (b *builder) add(c *gcode.Command) {
	switch {
	case c.Kind == gcode.Move:
		b.addMove(c)
	case c.Kind == gcode.SetPosition && b.queue.Seconds == 0 && len(b.resetLines) < queueCapacity:
		b.resetLines = append(b.resetLines, c.Line)
	case c.Drains || c.Untimed:
		b.totals[totalOverhead] += c.Seconds
		b.extend(c.Line, math.Inf(1))
		if c.Untimed {
			b.waits = append(b.waits, wait{line: c.Line})
		}
	}
	for _, planner := range b.planners {
		planner.Add(c)
	}
	// Klipper queues a dwell like a move. Every other drain holds back the lines after it.
	if c.Drains && (c.Seconds == 0 || b.queue.Seconds == 0) {
		b.drainTime = b.clock
		last := &b.knots[len(b.knots)-1]
		last.end, last.minLead, last.maxLead = b.clock, 0, float32(c.Seconds)
	}
}

// addMove accumulates a move. Until finish, totalOverhead holds the time without acceleration.
func (b *builder) addMove(c *gcode.Command) {
	seconds := c.FeedSeconds()
	if c.Length > 0 {
		b.totals[totalPath] += c.Length
	} else {
		b.totals[totalRetraction] += seconds
	}
	b.totals[totalFilament] += c.Filament
	b.totals[totalOverhead] += seconds
	unknown := 0.0
	if c.Untimed {
		unknown = retractionSeconds
	} else if b.queue.MaxBlocks > klipperQueue.MaxBlocks {
		b.backlog = max(0, b.backlog+serialSeconds-seconds)
		unknown = max(0, b.backlog-serialSeconds*float64(b.queue.MinBlocks)/2)
		b.backlog -= unknown
	}
	b.totals[totalUnknown] += unknown
	b.extend(c.Line, seconds)
}

// extend adds a command to the last knot and segment, or to new ones if those are full.
func (b *builder) extend(line int, seconds float64) {
	if b.knotSeconds+seconds >= b.spacing {
		if b.segmentSeconds+max(seconds, b.spacing) >= maxKnotSeconds {
			b.segments, b.segmentSeconds = append(b.segments, segment{}), 0
		}
		b.knots, b.knotSeconds = append(b.knots, knot{end: -1}), 0
	}
	b.knotSeconds, b.segmentSeconds = b.knotSeconds+seconds, b.segmentSeconds+seconds
	last := &b.segments[len(b.segments)-1]
	b.knots[len(b.knots)-1].line, last.line = int32(line), int32(line)
	for total := range totalAlternative {
		last.totals[total] = float32(b.totals[total])
	}
}

// setTime takes a move's duration from the main planner. The move is acknowledged once its last
// block finds room in the queue.
func (b *builder) setTime(timing gcode.Timing) {
	for b.timedKnot < len(b.knots)-1 && int(b.knots[b.timedKnot].line) < timing.Line {
		b.timedKnot++
	}
	// Marlin 2 queues a G92 as a block of no duration.
	for ; len(b.resetLines) > 0 && b.resetLines[0] < timing.Line; b.resetLines = b.resetLines[1:] {
		b.enqueue(0)
	}
	if b.enqueue(timing.Seconds); timing.Blocks > 1 {
		b.lastArc = b.blockCount
	}
	earliest, latest := b.blockCount-b.queue.MaxBlocks, b.blockCount-b.queue.MinBlocks
	if b.queue.Seconds > 0 {
		// The blocks of one flush are read at once. Acceleration can double their duration.
		batch := b.blockCount
		for seconds := 0.0; batch > max(0, b.blockCount-queueCapacity/2) && seconds < 2*flushSeconds; batch-- {
			seconds += b.blockSeconds[batch%queueCapacity]
		}
		earliest = min(earliest, batch+1-klipperQueue.MaxBlocks)
	}
	// Firmware differs in how it cuts an arc, so an arc may fill the whole queue.
	latest = max(latest, b.lastArc)
	k := &b.knots[b.timedKnot]
	k.end = b.clock
	k.maxLead = float32(b.clock - max(b.blockEnds[max(earliest, 0)%queueCapacity]-b.queue.Seconds, b.drainTime))
	k.lead = float32(b.clock - max(b.blockEnds[max(b.blockCount-(b.queue.MinBlocks+b.queue.MaxBlocks)/2, 0)%queueCapacity]-b.queue.Seconds, b.drainTime))
	k.minLead = float32(b.clock - max(b.blockEnds[max(latest, 0)%queueCapacity]-b.queue.Seconds, b.drainTime))
}

func (b *builder) enqueue(seconds float64) {
	b.clock, b.blockCount = b.clock+seconds, b.blockCount+1
	b.blockEnds[b.blockCount%queueCapacity], b.blockSeconds[b.blockCount%queueCapacity] = b.clock, seconds
}

func (b *builder) finish() *Timeline {
	b.extend(b.Info.Lines+1, math.Inf(1))
	for _, planner := range b.planners {
		planner.Flush()
	}
	b.setObject("")
	for index := 1; index < len(b.knots); index++ {
		if k, previous := &b.knots[index], &b.knots[index-1]; k.end < 0 {
			k.end, k.maxLead, k.minLead, k.lead = previous.end, previous.maxLead, previous.minLead, previous.lead
		}
	}
	b.finishSegments()
	for _, calls := range b.macroWaits {
		for _, index := range calls {
			b.waits[index].periodic = len(calls) >= max(b.Info.Layers/2, minPeriodicCalls)
		}
	}
	for index := range b.spans {
		span := &b.spans[index]
		span.start, span.end = b.knots[span.from].end, b.knots[span.to].end
	}
	b.Start, b.End = b.EndOf(b.Info.FirstLine-1), b.EndOf(b.Info.LastLine)
	if waits := b.waitsBetween(0, b.Info.FirstLine); len(waits) > 0 {
		b.Anchor = b.EndOf(waits[len(waits)-1].line)
	}
	return b.Timeline
}

func (b *builder) finishSegments() {
	var differences [2]float64
	for index, knot := 1, 0; index < len(b.segments); index++ {
		s, previous := &b.segments[index], &b.segments[index-1]
		for b.knots[knot].line < s.line {
			knot++
		}
		s.end = b.knots[knot].end
		s.totals[totalOverhead] = float32(s.end) - s.totals[totalOverhead]
		for alternative, isPlanned := range b.hasAlternative {
			if total := &s.totals[totalAlternative+alternative]; isPlanned {
				differences[alternative] += float64(*total) - (s.end - previous.end)
				*total = float32(differences[alternative])
			}
		}
	}
}
