package fake

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"
	"sync"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/recording"
)

// Machine is the printer or robot that fakes show. It is safe for concurrent use.
type Machine struct {
	// Job is what a printer prints, and Layout what a robot's samples hold. Set them before serving.
	Job    *Job
	Layout recording.Layout
	// Config holds a printer's settings, or is nil.
	Config *gcode.Config

	mu       sync.Mutex
	now      Snapshot
	fault    Fault
	bootTime float64
	pauses   int
	uploads  []Upload
	// session ends when the device's connections do.
	session    context.Context
	endSession context.CancelFunc
	watchers   map[chan Snapshot]recording.Source
}

// Snapshot is a machine at one instant.
type Snapshot struct {
	// Time is that of the latest sample, and Uptime the seconds from the last boot to then.
	Time, Uptime float64
	// State is the last one announced. A printer with none is idle.
	State recording.State
	Watts float64
	// Report holds the latest line and the latest value of each temperature and claim. Its Claims is never nil.
	Report recording.Report
	// CommandedFilament is the length fed before the flow factor, in mm, or NaN.
	CommandedFilament float64
	Values            []float64
}

// NewMachine returns a cold, idle machine.
func NewMachine() *Machine {
	const roomCelsius = 21
	m := &Machine{Job: NewJob("part.gcode", nil), bootTime: math.NaN(), watchers: map[chan Snapshot]recording.Source{}}
	m.now.Report = recording.Report{Nozzle: roomCelsius, Bed: roomCelsius, Claims: recording.NewClaims()}
	m.now.CommandedFilament = math.NaN()
	m.session, m.endSession = context.WithCancel(context.Background())
	return m
}

// Feed makes a sample the machine's current state. A printer is idle until a sample announces Running.
func (m *Machine) Feed(sample *recording.Sample) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if math.IsNaN(m.bootTime) {
		// A controller takes about this long to boot.
		const bootSeconds = 60
		m.bootTime = sample.Time - bootSeconds
	}
	m.now.Time, m.now.Uptime = sample.Time, sample.Time-m.bootTime
	m.now.update(sample)
	for watcher, source := range m.watchers {
		if source == sample.Source && m.fault != Hang && m.fault != Drop {
			select {
			case watcher <- m.now:
			default:
			}
		}
	}
}

func (s *Snapshot) update(sample *recording.Sample) {
	if sample.State != recording.Unannounced {
		s.State = sample.State
	}
	switch reported := sample.Report; {
	case sample.Source == recording.Meter:
		s.Watts = sample.Watts
	case sample.Source == recording.Host:
		if claims, old := reported.Claims, s.Report.Claims; claims != nil && claims.Filament == 0 {
			s.CommandedFilament = 0
		} else if claims != nil && !math.IsNaN(claims.Filament) {
			flowFactor := cmp.Or(mergeValue(mergeValue(1, old.FlowFactor), claims.FlowFactor), 1)
			s.CommandedFilament = mergeValue(0, s.CommandedFilament) + (claims.Filament-mergeValue(0, old.Filament))/flowFactor
		}
		s.Report = recording.Report{
			Line:   cmp.Or(reported.Line, s.Report.Line),
			Nozzle: mergeValue(s.Report.Nozzle, reported.Nozzle), NozzleTarget: mergeValue(s.Report.NozzleTarget, reported.NozzleTarget),
			Bed: mergeValue(s.Report.Bed, reported.Bed), BedTarget: mergeValue(s.Report.BedTarget, reported.BedTarget),
			Claims: mergeClaims(s.Report.Claims, reported.Claims),
		}
	case sample.Values != nil:
		s.Values = slices.Clone(sample.Values)
	}
}

func mergeClaims(old, reported *recording.Claims) *recording.Claims {
	if reported == nil {
		return old
	}
	return &recording.Claims{
		NozzleDuty: mergeValue(old.NozzleDuty, reported.NozzleDuty), BedDuty: mergeValue(old.BedDuty, reported.BedDuty), Fan: mergeValue(old.Fan, reported.Fan),
		SpeedFactor: mergeValue(old.SpeedFactor, reported.SpeedFactor), FlowFactor: mergeValue(old.FlowFactor, reported.FlowFactor),
		ZOffset: mergeValue(old.ZOffset, reported.ZOffset), Filament: mergeValue(old.Filament, reported.Filament), Excluded: reported.Excluded,
	}
}

func mergeValue(old, reported float64) float64 {
	if math.IsNaN(reported) {
		return old
	}
	return reported
}

// Now returns the machine's current state, for a device that is polled.
func (m *Machine) Now() Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.now
}

// Watch yields the machine after each sample from one source, for a device that pushes. It yields
// nothing during a Hang or a Drop, and ends with ctx. Samples count from the call, not from the loop.
func (m *Machine) Watch(ctx context.Context, source recording.Source) iter.Seq[Snapshot] {
	// Like a busy controller, the fake skips samples when its reader is this far behind.
	const backlog = 1 << 13
	watcher := make(chan Snapshot, backlog)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watchers[watcher] = source
	context.AfterFunc(ctx, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.watchers, watcher)
		close(watcher)
	})
	return func(yield func(Snapshot) bool) {
		for snapshot := range watcher {
			if !yield(snapshot) {
				return
			}
		}
	}
}

// Pause is called by a fake that is told to pause. Pauses counts the calls.
func (m *Machine) Pause() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pauses++
	m.now.State = recording.Paused
}

// Pauses returns how often the machine was told to pause.
func (m *Machine) Pauses() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.pauses
}
