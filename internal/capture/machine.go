package capture

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/recording"
)

// Machine captures one machine. Its methods are safe for concurrent use.
type Machine struct {
	config        Config
	header        recording.Header
	inbox         *inbox
	statusTracker *statusTracker
}

// New checks a configuration. It connects to nothing.
func New(config Config) (*Machine, error) {
	header, err := config.header()
	if err != nil && !config.ListenOnly {
		return nil, err
	}
	if config.NextJobID == nil {
		config.NextJobID = func() string { return "" }
	}
	return &Machine{config: config, header: header, inbox: newInbox(config.clock()), statusTracker: newStatusTracker(config)}, nil
}

// Kind reports whether the machine is a printer or a robot.
func (m *Machine) Kind() recording.Kind { return m.header.Kind }

// Devices returns the machine's devices, in the order of Status.Devices.
func (m *Machine) Devices() []*device.Device { return m.config.Devices }

// Jobs returns the machine's trusted jobs.
func (m *Machine) Jobs() *jobs.Store { return m.config.Jobs }

// Now returns the time on the machine's clock.
func (m *Machine) Now() float64 { return m.inbox.clock() }

// CanPause reports whether one of the machine's devices can pause it.
func (m *Machine) CanPause() bool {
	return slices.ContainsFunc(m.config.Devices, (*device.Device).CanPause)
}

// Pause asks the machine to pause. It returns errors.ErrUnsupported if no device can.
func (m *Machine) Pause(ctx context.Context) error {
	for _, d := range m.config.Devices {
		if d.CanPause() {
			return d.Pause(ctx)
		}
	}
	return errors.ErrUnsupported
}

// Run hands the machine's events to handle, one at a time, and can be called once. A slow handle
// delays no device. Run returns handle's error, or nil when ctx or standard input ends. The end of
// ctx is not the end of the run in progress: its samples so far are delivered, but no End.
func (m *Machine) Run(ctx context.Context, handle func(Event) error) error {
	ctx, cancel := context.WithCancel(ctx)
	var drivers sync.WaitGroup
	defer drivers.Wait()
	defer cancel()
	for index, d := range m.config.Devices {
		drivers.Go(func() { m.supervise(ctx, index, d) })
	}
	p := m.newPipeline(ctx, handle)
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for p.out.err == nil && !p.inputEnded && ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-ticker.C:
		case <-m.inbox.filled:
			ticker.Reset(tickInterval) // Ticks are needed only in silence.
		}
		p.step()
	}
	p.stop()
	return p.out.err
}

const (
	tickInterval  = 250 * time.Millisecond
	maxSpareItems = 64
)

// splitter cuts a machine's ordered samples into runs.
type splitter interface {
	// handleItem gets each sample in order, ticks included.
	handleItem(item *item)
	// flush delivers what is buffered of a run that has begun, as the capture stops.
	flush()
}

// pipeline is the part of a Machine that only Run's goroutine touches.
type pipeline struct {
	inbox      *inbox
	merge      *merge
	split      splitter
	out        *output
	spare      []item
	inputEnded bool
}

func (m *Machine) newPipeline(ctx context.Context, handle func(Event) error) *pipeline {
	p := &pipeline{inbox: m.inbox, out: &output{handle: handle, statusTracker: m.statusTracker}}
	if resume := m.config.Resume; resume != nil {
		p.out.resume(resume)
	}
	if m.header.Kind == recording.Robot {
		p.split = newRobotSplitter(m, p.out)
	} else {
		p.split = newPrintSplitter(ctx, m, p.out)
	}
	p.merge = newMerge(m.config.Resume, p.split.handleItem, m.statusTracker.countLate)
	if m.config.Resume == nil && m.header.Kind == recording.Printer && !m.header.MeterOnly {
		p.restoreHeatUp(m.config.HeatUp, m.Now())
	}
	return p
}

// restoreHeatUp restores a heat-up, unless it ended too long ago to be that of the print to come.
func (p *pipeline) restoreHeatUp(heatUp []recording.Sample, now float64) {
	const staleSeconds = 600
	if len(heatUp) == 0 {
		return
	}
	if age := now - heatUp[len(heatUp)-1].Time; age < 0 || age > staleSeconds {
		return
	}
	for _, sample := range heatUp {
		// The host will say again that it prints, and then also what.
		sample.State = recording.Unannounced
		next := item{sample: sample, arrival: sample.Time}
		if sample.Source == recording.Host {
			next.printer = new(device.NewPrinter())
		}
		p.merge.add(&next)
	}
}

func (p *pipeline) step() {
	var now float64
	p.spare, now = p.inbox.drain(p.spare)
	for i := range p.spare {
		switch item := &p.spare[i]; {
		case item.status != nil:
			p.out.send(Event{Device: item.status})
		case item.inputEnded:
			p.inputEnded = true
		default:
			p.merge.add(item)
		}
	}
	p.merge.advance(now)
	// The capacity that a burst needed is released, since a server may have a thousand machines.
	if cap(p.spare) > maxSpareItems {
		p.spare = nil
	}
}

func (p *pipeline) stop() {
	p.step()
	p.split.flush()
	if p.inputEnded {
		p.out.end(p.out.last, InputEnded)
	}
}

// output sends events until the handler fails, and knows the run in progress.
type output struct {
	handle        func(Event) error
	statusTracker *statusTracker
	err           error
	run           *Run
	last          float64
}

func (o *output) send(event Event) {
	if o.err == nil {
		o.err = o.handle(event)
	}
}

func (o *output) resume(resume *Resume) {
	o.run, o.last = &resume.Run, resume.Last
	o.statusTracker.setRun(o.run)
}

func (o *output) begin(run Run) {
	o.run, o.last = &run, run.Start
	o.statusTracker.setRun(o.run)
	o.send(Event{Begin: o.run})
}

func (o *output) sample(sample *recording.Sample) {
	o.last = sample.Time
	o.send(Event{Sample: sample})
}

func (o *output) notice(at float64, kind, message string) {
	o.send(Event{Notice: &recording.Notice{Time: at, Kind: kind, Message: message}})
}

// end closes the run in progress, if there is one.
func (o *output) end(at float64, reason Reason) {
	if o.run == nil {
		return
	}
	o.sample(&recording.Sample{Time: at, Source: recording.Tick})
	o.run = nil
	o.statusTracker.setRun(nil)
	o.send(Event{End: &End{at, reason}})
}
