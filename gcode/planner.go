package gcode

import "math"

// maxQueue bounds the look-ahead. It is 256 less two, so that the ring buffer holds it.
const maxQueue = 254

// maxChords bounds the work that one arc can cause.
const maxChords = 1000

// Timing is the duration of one Move or Dwell.
type Timing struct {
	Line    int
	Seconds float64
	// Blocks is the number of queue entries that it occupies: several for an arc, none for a dwell.
	Blocks int
	// Entry, Peak and Exit are its speeds.
	Entry, Peak, Exit float64
}

// block is one straight move in the queue. A suffix of 2 marks a squared speed.
type block struct {
	line          int
	length, accel float64
	cruise2       float64
	// corner2 is the limit at the junction before the block.
	corner2 float64
	// gain2 is the largest change within the block, and smoothedGain2 the same under Klipper's cruise ratio.
	gain2, smoothedGain2 float64
	// step is the distance from one of Marlin's step pulses to the next, or 0.
	step float64
}

// Planner times moves as firmware does: each has a trapezoidal speed profile, limited by its junctions
// and by the stopping distance within the queue. Its state is bounded.
type Planner struct {
	baseLimits Limits
	limits     effectiveLimits
	jobLimits  *Limits
	report     func(Timing)

	queue       [maxQueue + 2]block
	first, size uint8
	// speed2 is the entry speed of the first block.
	speed2   float64
	smoothed smoothedProfile
	// timing accumulates the blocks of one command.
	timing Timing

	// headings holds the headings of the last two blocks.
	headings [2]heading
	// queued counts the blocks since the machine was last stationary.
	queued int
	// stepRemainder is the motion not yet converted to steps.
	stepRemainder Axes
}

// NewPlanner returns a planner that reports each Move and Dwell, in order, once its duration is final.
// A move that the firmware merges into the next is omitted. Limits set by commands override limits,
// whose unset fields default to the StockLimits for its Cornering.
func NewPlanner(limits Limits, report func(Timing)) *Planner {
	flavor := Marlin
	if limits.Cornering == SquareCorner {
		flavor = Klipper
	}
	limits = limits.Or(StockLimits(flavor))
	limits.Queue = min(limits.Queue, maxQueue)
	p := &Planner{baseLimits: limits, report: report}
	p.limits.set(limits)
	return p
}

// effectiveLimits adds the reciprocals of the limits on each axis, since dividing is slow.
type effectiveLimits struct {
	Limits
	perSpeed, perAccel, perJerk, mmPerStep Axes
}

func (l *effectiveLimits) set(limits Limits) {
	l.Limits = limits
	for axis := range l.Jerk {
		l.perSpeed[axis], l.perAccel[axis] = 1/l.AxisSpeed[axis], 1/l.AxisAccel[axis]
		l.perJerk[axis], l.mmPerStep[axis] = 1/l.Jerk[axis], 1/l.StepsPerMM[axis]
	}
}

// maxLoad returns the largest ratio of a component to its axis's limit, given the limits' reciprocals.
func maxLoad(components, per *Axes) float64 {
	return math.Float64frombits(max(magnitudeBits(components[0]*per[0]), magnitudeBits(components[1]*per[1]), magnitudeBits(components[2]*per[2]), magnitudeBits(components[3]*per[3])) >> 1)
}

// magnitudeBits drops the sign bit. The results order as the magnitudes do, and compare without branches.
func magnitudeBits(x float64) uint64 { return math.Float64bits(x) << 1 }

// clampToLoad limits a speed or acceleration so that value*loadPerUnit is at most 1.
func clampToLoad(value, loadPerUnit float64) float64 {
	if value*loadPerUnit > 1 {
		return 1 / loadPerUnit
	}
	return value
}

// Add queues the job's next command. It does not retain c.
func (p *Planner) Add(c *Command) {
	if c.Limits != p.jobLimits && c.Limits != nil {
		p.jobLimits = c.Limits
		p.limits.set(c.Limits.Or(p.baseLimits))
	}
	if c.Drains {
		p.Flush()
	}
	switch {
	case c.Kind == Dwell:
		p.report(Timing{Line: c.Line, Seconds: c.Seconds})
	case c.Kind != Move:
	case c.ZMove.Distance != 0:
		p.addWithZMove(c)
	case c.Arc.Sweep == 0:
		p.push(c.Line, &Axes{c.To[0] - c.From[0], c.To[1] - c.From[1], c.To[2] - c.From[2], c.Filament}, c.Length, c.Feed)
	default:
		p.addArc(c)
	}
}

// Flush brings the machine to a stop and reports every move still queued.
func (p *Planner) Flush() {
	for p.size > 0 {
		p.pop()
	}
	p.finishCommand()
	p.queued, p.headings = 0, [2]heading{}
}

func (p *Planner) addWithZMove(c *Command) {
	z := c.ZMove
	if z.First {
		p.push(c.Line, &Axes{2: z.Distance}, math.Abs(z.Distance), z.Feed)
	}
	dx, dy := c.To[0]-c.From[0], c.To[1]-c.From[1]
	p.push(c.Line, &Axes{dx, dy, 0, c.Filament}, norm(dx, dy, 0), c.Feed)
	if !z.First {
		p.push(c.Line, &Axes{2: z.Distance}, math.Abs(z.Distance), z.Feed)
	}
}

func (p *Planner) addArc(c *Command) {
	u, v, normal := c.Arc.Plane.axes()
	du, dv := c.From[u]-c.Arc.Centre[u], c.From[v]-c.Arc.Centre[v]
	arcLength := norm(du*c.Arc.Sweep, dv*c.Arc.Sweep, c.To[normal]-c.From[normal])
	chords := math.Floor(arcLength / p.limits.ArcChord)
	if p.limits.Cornering != SquareCorner {
		// Marlin makes at least 72 chords a circle, unless they would be under 0.1 mm.
		chords = max(chords, min(math.Ceil(math.Abs(c.Arc.Sweep)*72/(2*math.Pi)), math.Floor(arcLength/0.1)))
	}
	count := int(min(max(chords, 1), maxChords))
	sin, cos := math.Sincos(c.Arc.Sweep / float64(count))
	var delta Axes
	delta[u], delta[v] = du*(cos-1)-dv*sin, du*sin+dv*(cos-1)
	delta[normal], delta[axisE] = (c.To[normal]-c.From[normal])/float64(count), c.Filament/float64(count)
	length := norm(delta[0], delta[1], delta[2])
	for range count {
		p.push(c.Line, &delta, length, c.Feed)
		delta[u], delta[v] = delta[u]*cos-delta[v]*sin, delta[u]*sin+delta[v]*cos
	}
}

// swapHeadings returns the last block's heading, and the storage for the next one's.
func (p *Planner) swapHeadings() (from, to *heading) {
	return &p.headings[p.queued&1], &p.headings[(p.queued+1)&1]
}

// blockAt returns the block at index in the queue. The ring buffer wraps by uint8 overflow.
func (p *Planner) blockAt(index uint8) *block { return &p.queue[p.first+index] }

func (p *Planner) push(line int, delta *Axes, length, feed float64) {
	b := p.blockAt(p.size)
	b.line = line
	if p.limits.Cornering == SquareCorner {
		if !p.planKlipperBlock(b, delta, length, feed) {
			return
		}
	} else if !p.planMarlinBlock(b, delta, feed) {
		return
	}
	p.size++
	p.queued++
	if int(p.size) > p.limits.Queue {
		p.pop()
	}
}

// pop finalizes the first block's speeds, as the firmware does when it starts to execute it.
func (p *Planner) pop() {
	b := p.blockAt(0)
	if p.timing.Blocks == 0 {
		p.speed2 = min(b.corner2, b.gain2+p.allowedExit2(b.corner2))
	}
	entry2 := p.speed2
	exit2 := p.allowedExit2(entry2 + b.gain2)
	peak2 := min(b.cruise2, (entry2+exit2+b.gain2)/2)
	if b.smoothedGain2 > 0 {
		peak2 = min(peak2, p.smoothedPeak2(entry2))
		p.smoothed.previousPeak2 = peak2
	}
	p.speed2 = exit2
	peak := math.Sqrt(peak2)
	p.timeBlock(b, min(math.Sqrt(entry2), peak), peak, min(math.Sqrt(exit2), peak))
	p.first++
	p.size--
}

// allowedExit2 limits exit2, the first block's exit speed, so that every queued junction limit is met
// and the machine can stop after the last block.
func (p *Planner) allowedExit2(exit2 float64) float64 {
	braking2 := 0.0
	for index := uint8(1); index < p.size && braking2 < exit2; index++ {
		b := p.blockAt(index)
		if allowed := b.corner2 + braking2; allowed < exit2 {
			exit2 = allowed
		}
		braking2 += b.gain2
	}
	return min(exit2, braking2)
}

func (p *Planner) timeBlock(b *block, entry, peak, exit float64) {
	if b.line != p.timing.Line {
		p.finishCommand()
		p.timing = Timing{Line: b.line, Entry: entry}
	}
	t := &p.timing
	if b.step > 0 {
		t.Seconds += b.steppedSeconds(entry, peak, exit)
	} else {
		t.Seconds += b.rampedLength(entry, peak, exit) / peak
	}
	t.Blocks++
	t.Peak, t.Exit = max(t.Peak, peak), exit
}

// rampedLength is the block's duration multiplied by its peak speed.
func (b *block) rampedLength(entry, peak, exit float64) float64 {
	up, down := peak-entry, peak-exit
	return b.length + (up*up+down*down)/(2*b.accel)
}

func (p *Planner) finishCommand() {
	if p.timing.Blocks > 0 {
		p.report(p.timing)
	}
	p.timing = Timing{}
}
