package collector

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/capture"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/recording"
)

// ClockOf returns a machine's clock, or nil for the system's. The load generator replaces it.
var ClockOf = func(string) func() float64 { return nil }

// feed is one machine's capture, connected to its publisher.
type feed struct {
	assignment    bus.CaptureAssignment
	machine       *capture.Machine
	publisher     *batchPublisher
	spool         *spool
	heatUpLog     *heatUpLog
	nextJob       *nextJob
	log           *slog.Logger
	getTolerances func(machine string) recording.Tolerances

	mu   sync.Mutex
	open openRun
}

// openRun is what a restart needs to resume a run. Its ID is empty between runs.
type openRun struct {
	ID string `json:"id"`
	// Created is that of the assignment under which it began.
	Created int64            `json:"created"`
	Header  domain.RunHeader `json:"begin"`
	Run     capture.Run      `json:"run"`
	Last    float64          `json:"last"`
	Line    int              `json:"line,omitempty"`
}

func (c *Collector) newFeed(ctx context.Context, assignment bus.CaptureAssignment, log *slog.Logger) (*feed, error) {
	devices, err := capture.OpenDevices(assignment.Devices)
	if err != nil {
		return nil, err
	}
	f := &feed{assignment: assignment, spool: c.spool, heatUpLog: c.spool.openHeatUpLog(assignment.Machine), nextJob: c.spool.openNextJob(assignment.Machine), log: log, getTolerances: c.getTolerances}
	if f.publisher, f.open, err = openPublisher(c.bus, c.spool, assignment.Address, c.batchInterval, log); err != nil {
		return nil, err
	}
	config := capture.Config{
		Devices: devices, Jobs: c.jobs, NextJobID: f.nextJob.get, AwaitJobs: c.mirror.waitForSync, Interval: assignment.RunLimit, BusyWatts: assignment.BusyWatts, Clock: ClockOf(assignment.Machine),
	}
	config.HeatUp, config.Starting = f.heatUpLog.take(), func(_ recording.Header, sample *recording.Sample) {
		if sample != nil {
			f.heatUpLog.add(sample)
		} else if ctx.Err() == nil { // A capture that stops withdraws them too.
			f.heatUpLog.clear()
		}
	}
	if f.open.ID != "" {
		if config.Resume, err = f.prepareResume(ctx, config.Clock); err != nil {
			log.Warn("cannot resume the last run", "error", err)
			err = f.endRun()
		} else {
			err = f.transitionRun(bus.Batch{Run: f.open.ID, Begin: &f.open.Header, Resumed: true}, f.open)
		}
		if err != nil {
			return nil, err
		}
	}
	f.machine, err = capture.New(config)
	return f, err
}

func (f *feed) prepareResume(ctx context.Context, clock func() float64) (*capture.Resume, error) {
	open := f.open
	if open.Created != f.assignment.Created || (open.Header.Kind == recording.Printer && open.Header.MeterOnly != (len(f.assignment.Devices) == 1)) {
		return nil, errors.New("the machine has other devices now")
	}
	header, err := open.Header.Header(f.spool.runJobs(f.assignment.Machine, open.ID).open)
	if err != nil {
		return nil, err
	}
	open.Run.Header = header
	// After a crash, the stream is ahead of the saved progress.
	if b := f.publisher.bus; b.IsEmbedded() {
		last, _ := b.LastBatch(ctx, f.assignment.Address)
		for sample := range last.Samples.All {
			open.Last, open.Line = max(open.Last, sample.Time), cmp.Or(sample.Report.Line, open.Line)
		}
	}
	now := float64(time.Now().UnixMicro()) / 1e6
	if clock != nil {
		now = clock()
	}
	// Capture continues just after Last if the clock has gone back. The gap shows the monitor that time is missing.
	if now < open.Last {
		open.Last += progressInterval.Seconds()
	}
	return &capture.Resume{Run: open.Run, Last: open.Last, Line: open.Line}, nil
}

func (f *feed) run(ctx context.Context) error {
	sending, stop := context.WithCancel(context.WithoutCancel(ctx))
	var sender sync.WaitGroup
	sender.Go(func() { f.publisher.run(sending) })
	err := f.machine.Run(ctx, f.handleEvent)
	f.heatUpLog.close()
	if err == nil && ctx.Err() == nil {
		// Standard input has ended, and the spool may still have to drain.
		<-ctx.Done()
	}
	stop()
	sender.Wait()
	if open := f.currentRun(); open.ID != "" {
		err = errors.Join(err, f.spool.saveProgress(map[string]openRun{f.assignment.Machine: open}))
	}
	return err
}

func (f *feed) handleEvent(event capture.Event) error {
	switch {
	case event.Sample != nil:
		f.mu.Lock()
		f.open.Last, f.open.Line = event.Sample.Time, cmp.Or(event.Sample.Report.Line, f.open.Line)
		run := f.open.ID
		f.mu.Unlock()
		f.publisher.addSample(run, event.Sample)
	case event.Begin != nil:
		return f.beginRun(*event.Begin)
	case event.End != nil:
		return f.endRun()
	case event.Notice != nil:
		open := f.currentRun()
		return f.publisher.publishControlBatch(bus.Batch{Run: open.ID, Notice: event.Notice}, open)
	case event.Device != nil:
		f.log.Info("device "+string(event.Device.Health), "device", event.Device.URL, "problem", event.Device.Error)
	}
	return nil
}

func (f *feed) beginRun(run capture.Run) error {
	h := run.Header
	open := openRun{ID: bus.NewRunID(), Created: f.assignment.Created, Run: run, Last: run.Start, Header: domain.RunHeader{
		Kind: h.Kind, Job: domain.NewJobRef(run.JobName, h.Job), HostJob: domain.NewJobRef(run.File, h.HostJob),
		Config: h.Config, Tolerances: f.getTolerances(f.assignment.Machine), MeterOnly: h.MeterOnly, Layout: h.Layout, Independent: h.Independent, Continues: run.Continues,
	}}
	open.Run.Header = recording.Header{}
	files := f.spool.runJobs(f.assignment.Machine, open.ID)
	err := errors.Join(open.Header.Validate(), files.saveJob(open.Header.Job, h.Job), files.saveJob(open.Header.HostJob, h.HostJob))
	if err == nil {
		err = f.transitionRun(bus.Batch{Run: open.ID, Begin: &open.Header}, open)
	}
	if err != nil {
		return errors.Join(err, files.remove())
	}
	f.heatUpLog.clear()
	// A job that was named after this print had been matched to another is kept for the next.
	if id := f.nextJob.get(); id != "" && (run.JobID == id || run.JobID == "") {
		return f.nextJob.set("")
	}
	return nil
}

func (f *feed) endRun() error {
	return f.transitionRun(bus.Batch{Run: f.currentRun().ID, End: true}, openRun{})
}

// transitionRun sends a run's beginning or end, and makes next the run under way.
func (f *feed) transitionRun(batch bus.Batch, next openRun) error {
	if err := f.publisher.publishControlBatch(batch, next); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.open = next
	return nil
}

func (f *feed) currentRun() openRun {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.open
}

func (f *feed) health() bus.Health {
	status := f.machine.Status()
	health := bus.Health{Machine: f.assignment.Machine, NextJob: f.nextJob.get(), Spooled: int(f.publisher.spooled.Load()), Lost: int(f.publisher.lost.Load()), Late: int(status.Late)}
	for _, d := range status.Devices {
		health.Devices = append(health.Devices, bus.DeviceHealth{
			Role: capture.SourceName(d.Source), Essential: d.Source != recording.Host, Up: d.Health == capture.Up,
			Problem: strings.TrimPrefix(d.Error, d.URL+": "),
		})
		if d.Health == capture.Up {
			health.Values = append(health.Values, extractValues(d.Latest)...)
		}
	}
	return health
}

func extractValues(reading device.Reading) []bus.Value {
	var sample recording.Sample
	var layout recording.Layout
	switch r := reading.(type) {
	case device.Power:
		sample = recording.Sample{Source: recording.Meter, Watts: r.Watts}
	case device.Printer:
		sample = recording.Sample{Source: recording.Host, Report: recording.Report{Nozzle: r.Nozzle, NozzleTarget: r.NozzleTarget, Bed: r.Bed, BedTarget: r.BedTarget}}
	case device.Robot:
		sample, layout = recording.Sample{Source: recording.Arm, Values: r.Values}, r.Layout
	}
	return bus.ExtractValues(&sample, layout)
}
