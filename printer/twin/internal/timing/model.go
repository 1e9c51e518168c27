package timing

import (
	"cmp"
	"errors"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/stats"
)

// Queue bounds how far acknowledgements run ahead of the nozzle: by a number of blocks, plus Seconds.
type Queue struct {
	MinBlocks int     `json:"min_blocks"`
	MaxBlocks int     `json:"max_blocks"`
	Seconds   float64 `json:"seconds"`
}

var (
	// Klipper keeps 2 s of motion buffered, beyond the moves in its look-ahead.
	klipperQueue = Queue{MinBlocks: 1, MaxBlocks: 3, Seconds: 2}
	// unknownQueue covers Klipper and Marlin's usual 16 or 32 blocks.
	unknownQueue = Queue{MinBlocks: 0, MaxBlocks: 34, Seconds: 2}
)

// Model is how one printer moves, and how closely it keeps to the plan.
type Model struct {
	Limits gcode.Limits `json:"limits"`
	// Alternatives holds the slowest and the fastest limits that fit what is known. Any time between theirs is accepted.
	Alternatives [2]gcode.Limits `json:"alternatives"`
	Queue        Queue           `json:"queue"`
	// RateError is the fraction by which the plan may be off, apart from the limits.
	RateError float64 `json:"rate_error"`
	// Threshold is the lag, in seconds, that raises an alert.
	Threshold float64 `json:"threshold_s"`
	// PauseSeconds is the longest halt that is put down to the host.
	PauseSeconds float64 `json:"pause_s"`
	// isLearned says that each of Alternatives changes one limit, to a degree that each print soon shows.
	isLearned bool
}

const (
	// minRateError and minThreshold are the tolerances of a plan that many prints have confirmed.
	minRateError, minThreshold = 0.003, 1.4
	// maxCornerFactor is how much a start macro may raise the configured corner speed.
	maxCornerFactor = 1.6
	// A host stalls for up to stallSeconds, and polling adds up to a second.
	stallSeconds, minPauseSeconds = 2, 3
)

// NewPrior returns the model of an untrained printer, from its configuration if that is not nil, and
// otherwise from what the slicer assumed.
func NewPrior(info gcode.Info, config *gcode.Config) Model {
	limits := info.SlicerLimits.Or(gcode.StockLimits(info.Flavor))
	limits.CruiseRatio, limits.MinSegmentSeconds = min(limits.CruiseRatio, 1), min(limits.MinSegmentSeconds, 1)
	m := Model{Limits: limits, Alternatives: getWidestBounds(limits), Queue: unknownQueue}
	m.SetTolerance(PriorToleranceLevel)
	return m.WithConfig(config)
}

// NewFromAccel returns the model of a printer of which only the acceleration is known, to within a factor.
func NewFromAccel(info gcode.Info, accel, factor float64) Model {
	m := NewPrior(info, nil)
	m.Limits.Accel, m.Limits.TravelAccel, m.Limits.RetractAccel = accel, accel, accel
	m.Alternatives = [2]gcode.Limits{parameters[0].scale(m.Limits, 1/factor), parameters[0].scale(m.Limits, factor)}
	return m
}

// NewFromLimits returns the model of a printer whose limits lie among the given ones. depth is its
// queue in blocks, unless it buffers by time; a firmware that splits moves holds fewer of them.
func NewFromLimits(limits gcode.Limits, others []gcode.Limits, depth int, buffersByTime, splitsMoves bool) Model {
	m := Model{Limits: limits, Alternatives: [2]gcode.Limits{limits, limits}, Queue: newBlockQueue(depth)}
	if buffersByTime {
		m.Queue = klipperQueue
	} else if splitsMoves {
		m.Queue.MinBlocks = 0
	}
	for _, other := range others {
		for _, parameter := range parameters {
			low, high := parameter.fields(&m.Alternatives[0]), parameter.fields(&m.Alternatives[1])
			for index, field := range parameter.fields(&other) {
				if other.Cornering == limits.Cornering {
					*low[index], *high[index] = min(*low[index], *field), max(*high[index], *field)
				}
			}
		}
	}
	return m
}

// newBlockQueue allows a block either way, because Marlin 1 does not queue G92, and Marlin joins very short moves.
func newBlockQueue(depth int) Queue { return Queue{MinBlocks: max(0, depth-1), MaxBlocks: depth + 1} }

// StatesLimits reports whether a configuration, which may be nil, gives the motion limits.
func StatesLimits(config *gcode.Config) bool { return config.Limits().Accel > 0 }

// WithConfig returns the model with the limits that config states, which leave no uncertainty.
func (m Model) WithConfig(config *gcode.Config) Model {
	if !StatesLimits(config) {
		return m
	}
	stated := config.Limits()
	if config.Flavor == gcode.Klipper {
		m.Limits, m.Queue, m.isLearned = stated.Or(gcode.StockLimits(gcode.Klipper)), klipperQueue, true
		m.Alternatives = [2]gcode.Limits{m.Limits, m.Limits}
		// A start macro often raises the corner speed.
		m.Alternatives[0].SquareCornerSpeed *= maxCornerFactor
		// Before March 2024 the default was a fixed max_accel_to_decel, which does not follow M204.
		if _, hasRatio := config.Number("printer.minimum_cruise_ratio"); !hasRatio {
			m.Alternatives[1].AccelToDecel = cmp.Or(stated.AccelToDecel, stated.Accel/2)
		}
		return m
	}
	m.Limits, m.Alternatives = stated.Or(m.Limits), [2]gcode.Limits{stated.Or(m.Alternatives[0]), stated.Or(m.Alternatives[1])}
	return m
}

// Tolerance returns how much later and earlier than planned the interval between two plan times may end.
func (m *Model) Tolerance(t *Timeline, from, to float64) (late, early float64) {
	totals := t.totalsBetween(from, to)
	common := m.getRateTolerance(to-from, &totals)
	first, second := totals[totalAlternative], totals[totalAlternative+1]
	return common + totals[totalUnknown] + max(0, first) + max(0, second), common + max(0, -first) + max(0, -second)
}

func (m *Model) getRateTolerance(seconds float64, totals *[totalCount]float64) float64 {
	// Acceleration's part of the time is less certain than the rest, and more so under fitted limits,
	// which can make up for each other in the training jobs and not in the next.
	overheadWeight := 2.5
	if m.isLearned {
		overheadWeight = 1
	}
	return m.RateError * (seconds + overheadWeight*max(0, totals[totalOverhead]))
}

// Validate refuses a stored model that training could not have made.
func (m *Model) Validate() error {
	queue := m.Queue
	valid := stats.InRange(0, queueCapacity/2, float64(queue.MinBlocks), float64(queue.MaxBlocks-queue.MinBlocks), queue.Seconds) &&
		stats.InRange(minRateError, 1, m.RateError) && stats.InRange(minThreshold, 1e6, m.Threshold, m.PauseSeconds)
	for _, limits := range []gcode.Limits{m.Limits, m.Alternatives[0], m.Alternatives[1]} {
		valid = valid && stats.InRange(0.01, 100, limits.ArcChord) && stats.InRange(0, 1, limits.CruiseRatio, limits.MinSegmentSeconds)
		for _, parameter := range parameters {
			for _, field := range parameter.fields(&limits) {
				valid = valid && stats.InRange(1e-6, 1e9, *field)
			}
		}
	}
	if !valid {
		return errors.New("a motion limit, the queue or a timing tolerance is out of range")
	}
	return nil
}
