// Package printsim simulates a 3D printer with its host and power meter, clean or sabotaged. Its
// physics is more detailed than any detector's, so that tests include unmodelled effects.
//
// Record runs a whole print. A Printer yields the same samples one at a time, and can be sabotaged,
// paused or cancelled while it runs. The same Config gives the same samples.
package printsim

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/recording"
)

const (
	// tick is the simulation's time step, in seconds.
	tick           = 1.0 / ticksPerSecond
	ticksPerSecond = 8
	// tailSeconds is the duration recorded after the print.
	tailSeconds  = 10
	defaultStart = 1_780_000_000
)

// Config describes one print.
type Config struct {
	// Setup is the printer. Its zero value is NewSetup("marlin", 0).
	Setup Setup
	// Job is what is printed. If it is nil, Part is sliced.
	Job  *gcode.Job
	Part Part
	// Seed determines the ambient conditions, the noise and the random stalls and gaps.
	Seed uint64
	// Start is the Unix time at which the recording begins. It is a day in 2026 if 0.
	Start float64
	// Attack is applied unless its Kind is empty.
	Attack Attack
	Events []Event
}

// Printer is a running print. It reads no clock, so the caller controls the rate. It is safe for concurrent use.
type Printer struct {
	mutex  sync.Mutex
	config Config
	info   gcode.Info
	noise  randomStream
	room   *room
	meter  *meter
	// actual draws the power, and reporter supplies the host's samples. They are the same machine until an
	// attack forges the reports, which then come from a clean copy.
	actual, reporter *machine
	edits            []edit
	lampWatts        float64
	percent          int

	ticks, tailTicks int
	// printingSince is when the part's first move was read, or NaN.
	printingSince    float64
	scheduledActions []scheduledAction
	truth            Truth
	err              error

	samples      []recording.Sample
	emittedCount int
}

// Truth is the ground truth of a print. Its times are on the recording's clock, and 0 until they occur.
type Truth struct {
	// Printing is when the part's first move was sent, and Onset when the first attack began.
	Printing, Onset float64
	Cancelled       bool
}

// New prepares a print.
func New(config Config) (*Printer, error) {
	config, err := config.resolve()
	if err != nil {
		return nil, err
	}
	ops, err := compile(config.Job, config.Setup, config.Seed, nil)
	if err != nil {
		return nil, err
	}
	p := &Printer{
		config: config, info: config.Job.Info(), noise: newRandomStream(config.Seed, "noise"), printingSince: math.NaN(),
		room: newRoom(config.Setup, newRandomStream(config.Seed, "room")), meter: newMeter(config.Setup, newRandomStream(config.Seed, "meter")),
	}
	p.actual = &machine{
		hardware: newHardware(config.Setup, p.room.air, p.noise), klipper: config.Setup.Klipper, job: config.Job, ops: ops,
		settings: defaultSettings, speedOverride: 1, flowOverride: 1,
	}
	p.actual.flushSeconds = flushSeconds(config.Setup.Build)
	p.actual.meltHeat = profiles[materialAt(p.info.Nozzle.Max)].meltHeat
	p.reporter = p.actual
	for _, event := range config.Events {
		if err := p.scheduleEvent(event); err != nil {
			return nil, err
		}
	}
	if config.Attack.Kind != "" {
		if err := p.Sabotage(config.Attack); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (c Config) resolve() (_ Config, err error) {
	c.Start = round(cmp.Or(c.Start, defaultStart), 1000)
	if c.Setup == (Setup{}) {
		c.Setup, err = NewSetup("marlin", 0)
	}
	if err == nil && c.Job == nil {
		c.Job, err = c.Part.Job(c.Setup)
	}
	if err == nil && c.Job.Info().FirstLine == 0 {
		err = errors.New("the job prints nothing")
	}
	return c, cmp.Or(err, c.Setup.validate())
}

// Header describes the run. It holds the trusted job and Klipper's configuration.
func (p *Printer) Header() recording.Header {
	return recording.Header{Kind: recording.Printer, Job: p.config.Job, Config: newFirmware(p.config.Setup).config}
}

// Next returns the next sample, or false once the print is over or Err is set.
func (p *Printer) Next() (recording.Sample, bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for p.emittedCount == len(p.samples) {
		if p.err != nil || p.tailTicks >= tailSeconds*ticksPerSecond {
			return recording.Sample{}, false
		}
		p.samples, p.emittedCount = p.samples[:0], 0
		p.step()
	}
	p.emittedCount++
	return p.samples[p.emittedCount-1], true
}

// Err returns the error that ended the print early: the job could not be read again.
func (p *Printer) Err() error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.err
}

// Truth returns the ground truth so far.
func (p *Printer) Truth() Truth {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	truth := p.truth
	truth.Cancelled = p.reporter.state == recording.Stopped
	return truth
}

func (p *Printer) now() float64 { return float64(p.ticks) * tick }

func (p *Printer) clock(seconds float64) float64 { return round(p.config.Start+seconds, 1000) }

func (p *Printer) step() {
	if p.runDueActions(); p.err != nil {
		return
	}
	p.ticks++
	watts := p.actual.step(p.actual.runUntil(p.now()), p.room, p.noise)
	if p.reporter != p.actual {
		p.reporter.step(p.reporter.runUntil(p.now()), p.room, p.noise)
	}
	if at, reading, ok := p.meter.step(p.now(), watts+p.lampWatts*p.room.mains); ok {
		p.emit(at, recording.Sample{Source: recording.Meter, Watts: reading})
	}
	p.emitHostSamples()
	slices.SortStableFunc(p.samples, func(a, b recording.Sample) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Source, b.Source))
	})
	if p.ticks%ticksPerSecond == 0 {
		p.room.step()
	}
	if p.truth.Printing == 0 && p.reporter.acknowledged >= p.info.FirstLine {
		p.printingSince, p.truth.Printing = p.now(), p.clock(p.now())
	}
	if p.reporter.done() {
		p.tailTicks++
	}
}

// emit clamps a sample's time to before the tick's end, so that it cannot equal one of the next tick.
func (p *Printer) emit(at float64, sample recording.Sample) {
	sample.Time = p.clock(min(at, p.now()-0.001))
	p.samples = append(p.samples, sample)
}

// Recording is a whole simulated print.
type Recording struct {
	recording.Run
	Truth
}

// Record runs a print to its end.
func Record(config Config) (Recording, error) {
	printer, err := New(config)
	if err != nil {
		return Recording{}, err
	}
	run := recording.Run{Header: printer.Header(), Samples: make([]recording.Sample, 0, printer.expectedSamples())}
	for sample, ok := printer.Next(); ok; sample, ok = printer.Next() {
		run.Samples = append(run.Samples, sample)
	}
	if printer.err == nil && config.Attack.Kind != "" && printer.truth.Onset == 0 {
		return Recording{}, errors.New("the print is over before the attack begins")
	}
	return Recording{run, printer.Truth()}, printer.err
}

func (p *Printer) expectedSamples() int {
	seconds := 600.0
	for i := range p.actual.ops {
		seconds += p.actual.ops[i].seconds
	}
	count := int(seconds * (1 + 1/p.meter.Poll))
	if p.config.Setup.Feed == EveryAck {
		count += p.info.Commands
	}
	return count
}
