// Package timing checks a printer's progress against the time that its job should take.
//
// A Timeline lays the job out on the plan's clock, on which only moves and dwells take time. Each
// reported line bounds the lag of the wall clock behind the plan's, and a Tracker tests whether
// those bounds move further than the plan's own error allows.
package timing

import (
	"math"
	"sort"

	"github.com/tellwatt/tellwatt/gcode"
)

// knot is the end of a move, or in a large job of several short moves.
type knot struct {
	end  float64
	line int32
	// The line is acknowledged from maxLead to minLead seconds before end.
	// lead is the likeliest of those.
	maxLead, minLead, lead float32
}

// segment is the end of one knot, or of several that last under maxKnotSeconds together. Totals are
// read over seconds, and for each knot they would be most of a timeline's memory.
type segment struct {
	end    float64
	line   int32
	totals [totalCount]float32
}

// The quantities that segments accumulate from the start of the job.
const (
	totalFilament = iota
	totalPath
	// totalOverhead is the time that acceleration adds, which is the part that a planner can get wrong.
	totalOverhead
	totalRetraction
	// totalUnknown is the most that retractions of unknown length and a starved queue may add.
	totalUnknown
	// totalAlternative starts the time that each of the model's alternative limits would add.
	totalAlternative
	_
	totalCount
)

// wait is a command whose duration the job does not state.
type wait struct {
	line int
	// periodic marks a macro that the job calls in most layers, such as a time-lapse.
	periodic bool
}

// span is an interval of the plan's clock in which one labelled object is printed.
type span struct {
	object     int
	from, to   int
	start, end float64
}

// Timeline is a job on the plan's clock. It is immutable, and safe for concurrent use.
type Timeline struct {
	Info gcode.Info
	// Start and End bound the printing phase, and Anchor is the time of the last wait before it.
	Start, End, Anchor float64
	// The job's settings. Each is NaN until the job states it.
	Nozzle, Bed, Fan, SpeedFactor, FlowFactor, ZOffset Schedule
	// Switches counts the commands so far that may switch a load other than the part fan.
	Switches Schedule
	// SecondNozzle says that the job heats a nozzle other than the one in use.
	SecondNozzle bool
	// ChangesTool says that the job selects another tool, whose temperature a host may not report.
	ChangesTool bool
	// StartMacro says that a macro runs before printing, which may heat in ways that the job does not show.
	StartMacro bool
	// StartCode names the first commands of unknown duration before printing, in order.
	StartCode string
	// Commands holds the name of each command other than a move, since a macro may replace any of them.
	Commands map[string]bool
	// manualLine is the first line of the printing phase that waits for a person, or 0.
	manualLine int

	knots    []knot
	segments []segment
	waits    []wait
	spans    []span
	objects  []string
}

// Change is the value of a setting from a line on.
type Change struct {
	Line  int32
	Value float32
}

// Schedule lists the changes of one setting in order, starting at line 0.
type Schedule []Change

func (s Schedule) indexAt(line int) int {
	return max(0, sort.Search(len(s), func(i int) bool { return int(s[i].Line) > line })-1)
}

// At returns the value in force after a line.
func (s Schedule) At(line int) float64 { return float64(s[s.indexAt(line)].Value) }

// Range returns the extremes in force from one line to another, or NaN if a value is not stated.
func (s Schedule) Range(from, to int) (low, high float64) {
	// A setting that changes more often than this has shown its range.
	const maxChanges = 256
	first := s.indexAt(from)
	low, high = math.Inf(1), math.Inf(-1)
	for index := first; index == first || index < min(len(s), first+maxChanges) && int(s[index].Line) <= to; index++ {
		low, high = min(low, float64(s[index].Value)), max(high, float64(s[index].Value))
	}
	return low, high
}

func (s *Schedule) set(line int, value float64) {
	if (*s)[len(*s)-1].Value != float32(value) {
		*s = append(*s, Change{int32(line), float32(value)})
	}
}

// knotOf returns the index of the last knot up to a line.
func (t *Timeline) knotOf(line int) int {
	return max(0, sort.Search(len(t.knots), func(i int) bool { return int(t.knots[i].line) > line })-1)
}

// knotAt returns the index of the knot that runs at a plan time.
func (t *Timeline) knotAt(planTime float64) int {
	return sort.Search(len(t.knots)-1, func(i int) bool { return t.knots[i].end >= planTime })
}

// LineAt returns the line that runs at a plan time.
func (t *Timeline) LineAt(planTime float64) int { return int(t.knots[t.knotAt(planTime)].line) }

// ReadLineAt returns the last line that the firmware may have read by a plan time.
func (t *Timeline) ReadLineAt(planTime float64) int {
	index := sort.Search(len(t.knots), func(i int) bool { return t.earliestAck(i) > planTime })
	if index == len(t.knots) {
		return t.Info.Lines
	}
	return int(t.knots[index].line) - 1
}

// EndOf returns when the last move up to a line ends.
func (t *Timeline) EndOf(line int) float64 { return t.knots[t.knotOf(line)].end }

func (t *Timeline) earliestAck(index int) float64 {
	return t.knots[index].end - float64(t.knots[index].maxLead)
}

func (t *Timeline) latestAck(index int) float64 {
	k := &t.knots[min(index, len(t.knots)-1)]
	return k.end - float64(k.minLead)
}

// totalsBetween returns the increase of each total from one plan time to another.
func (t *Timeline) totalsBetween(from, to float64) (totals [totalCount]float64) {
	for side, planTime := range [2]float64{from, to} {
		index := max(sort.Search(len(t.segments)-1, func(i int) bool { return t.segments[i].end >= planTime }), 1)
		before, after := &t.segments[index-1], &t.segments[index]
		fraction, sign := min(max((planTime-before.end)/max(after.end-before.end, 1e-9), 0), 1), float64(2*side-1)
		for total := range totals {
			totals[total] += sign * (float64(before.totals[total]) + fraction*float64(after.totals[total]-before.totals[total]))
		}
	}
	return totals
}

// RatesBetween returns the mean filament feed and nozzle speed between two plan times, in mm/s.
func (t *Timeline) RatesBetween(from, to float64) (flow, speed float64) {
	totals := t.totalsBetween(from, to)
	return totals[totalFilament] / (to - from), totals[totalPath] / (to - from)
}

// FilamentAt returns the filament fed by printing moves up to a line, in mm.
func (t *Timeline) FilamentAt(line int) float64 {
	return t.totalsBetween(0, t.EndOf(line))[totalFilament]
}

// waitsBetween returns the waits from one line to another, both included.
func (t *Timeline) waitsBetween(from, to int) []wait {
	first := sort.Search(len(t.waits), func(i int) bool { return t.waits[i].line >= from })
	count := sort.Search(len(t.waits)-first, func(i int) bool { return t.waits[first+i].line > to })
	return t.waits[first : first+count]
}

// HasWait reports whether a command of unknown duration lies from one line to another.
func (t *Timeline) HasWait(from, to int) bool { return len(t.waitsBetween(from, to)) > 0 }

// HasManualWait reports whether the printing phase waits for a person at or before a line.
func (t *Timeline) HasManualWait(line int) bool { return t.manualLine > 0 && t.manualLine <= line }

// VisitMoves calls visit for each move that ends after from and no later than to.
func (t *Timeline) VisitMoves(from, to float64, visit func(line int, start, end float64)) {
	for index := max(t.knotAt(from), 1); index < len(t.knots) && t.knots[index].end <= to; index++ {
		if start, end := t.knots[index-1].end, t.knots[index].end; end > from && end > start {
			visit(int(t.knots[index].line), start, end)
		}
	}
}
