package gcode

import "fmt"

// Info is a job's summary.
type Info struct {
	Flavor Flavor `json:"flavor"`
	Slicer string `json:"slicer,omitempty"`
	// Bytes and Lines measure the job's Text.
	Bytes    int64 `json:"bytes"`
	Lines    int   `json:"lines"`
	Commands int   `json:"commands"`
	Layers   int   `json:"layers"`
	// Filament is the net length fed by all tools, without firmware retractions of unknown length.
	Filament         float64 `json:"filament_mm"`
	FilamentDiameter float64 `json:"filament_diameter_mm"`
	// Path is the length of all XYZ motion from the origin, without homing and probing.
	Path float64 `json:"path_mm"`
	// Seconds is the time of motion and dwells without heating, under Options.Config or else SlicerLimits.
	Seconds float64 `json:"seconds"`
	// FeedSeconds is the time of all moves at their requested feed rates, without acceleration.
	FeedSeconds float64 `json:"-"`
	// FirstLine and LastLine are the first and last moves that print the part: after heating,
	// homing and purge, and before the end code. They are 0 if the job prints nothing.
	FirstLine int `json:"first_line"`
	LastLine  int `json:"last_line"`
	// Nozzle and Bed span the targets while printing. They are 0 if the job sets none.
	Nozzle Range `json:"nozzle"`
	Bed    Range `json:"bed"`
	// StatesProgress is set if the job has M73 commands.
	StatesProgress bool `json:"states_progress"`
	// Limits holds the limits that the job's commands have set by FirstLine.
	Limits Limits `json:"limits,omitzero"`
	// SlicerLimits holds what the slicer's comments assume of the printer, which may be wrong.
	// It is empty for Klipper.
	SlicerLimits Limits `json:"slicer_limits,omitzero"`
}

// Range spans a heater's targets.
type Range struct {
	Min float64 `json:"min"`
	Max float64 `json:"max"`
}

func (r *Range) add(target float64) {
	if target > 0 && (r.Min == 0 || target < r.Min) {
		r.Min = target
	}
	if target > r.Max {
		r.Max = target
	}
}

// summarize interprets and times the job, and returns an error if it is incomplete.
func (j *Job) summarize(metadata *slicerMetadata, skipTiming bool) error {
	info := &j.info
	info.Flavor, info.Slicer, info.FilamentDiameter = j.dialect.flavor, metadata.slicer, j.dialect.diameter
	info.SlicerLimits = metadata.limitsFor(info.Flavor)
	limits := j.dialect.config.Limits().Or(info.SlicerLimits)
	planner := NewPlanner(limits.Or(StockLimits(info.Flavor)), func(t Timing) { info.Seconds += t.Seconds })
	in, phase, reachedPercent := newInterpreter(j.text(), j.dialect), newPhaseFinder(info, metadata), 0
	in.index = &j.index
	arcs := 0.0
	for in.next() {
		c := &in.command
		if !skipTiming {
			planner.Add(c)
		}
		if c.Kind == Move {
			info.FeedSeconds += c.FeedSeconds()
		}
		phase.add(c)
		info.Commands++
		info.Path += c.Length
		if !c.Untimed {
			info.Filament += c.Filament
		}
		for ; reachedPercent < int(c.Percent); reachedPercent++ {
			j.percent[reachedPercent+1] = c.Line
		}
		if c.Arc.Sweep != 0 {
			if arcs += c.Length; arcs > maxArcKilometres*1e6 {
				return fmt.Errorf("%w: by line %d it has over %d km of arcs", ErrTooLarge, c.Line, maxArcKilometres)
			}
		}
		if in.unknownLineCount > in.knownLineCount+maxUnknownLineExcess {
			break
		}
	}
	planner.Flush()
	info.StatesProgress = reachedPercent > 0
	for ; reachedPercent < 100; reachedPercent++ {
		j.percent[reachedPercent+1] = info.Lines
	}
	j.layers, info.Layers = phase.layers, len(phase.layers)
	return j.checkComplete(in, metadata, phase.ended)
}

// maxArcKilometres bounds the work of timing arcs, each of which is cut into many chords.
const maxArcKilometres = 100

// maxUnknownLineExcess is the excess of unknown lines over G-code lines at which reading stops.
const maxUnknownLineExcess = 1000
