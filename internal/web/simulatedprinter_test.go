package web_test

import (
	"bytes"
	"context"
	"io"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/internal/collector"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

// simulatedPrinter is a meter and a host in this process, on a clock of their own, so that a whole
// print goes through a collector in seconds.
type simulatedPrinter struct {
	t          *testing.T
	deviceURLs []string
	clock      atomic.Uint64
	job        atomic.Pointer[fake.Job]
	isStarted  atomic.Bool
	// fault is the firmware's reason for a Stopped state.
	fault    string
	emitters [recording.Arm]atomic.Pointer[func(device.Reading)]
}

// simulatedPrinters is keyed by machine ID.
var simulatedPrinters sync.Map

func init() {
	for name, source := range map[string]recording.Source{"simulated-meter": recording.Meter, "simulated-host": recording.Host} {
		device.Register(device.Scheme{Name: name, Title: name, Source: source, Timeout: device.NoTimeout, Open: func(address *device.Address) (device.Driver, error) {
			printer, _ := simulatedPrinters.Load(address.Host())
			driver := simulatedMeter{printer.(*simulatedPrinter), source}
			if source == recording.Host {
				return simulatedHost{driver}, nil
			}
			return driver, nil
		}})
	}
	collector.ClockOf = func(machine string) func() float64 {
		if printer, ok := simulatedPrinters.Load(machine); ok {
			return func() float64 { return math.Float64frombits(printer.(*simulatedPrinter).clock.Load()) }
		}
		return nil
	}
}

func newSimulatedPrinter(t *testing.T, machineID string) *simulatedPrinter {
	p := &simulatedPrinter{t: t, deviceURLs: []string{"simulated-meter://" + machineID, "simulated-host://" + machineID}}
	p.clock.Store(math.Float64bits(float64(time.Now().Add(-24 * time.Hour).Unix())))
	simulatedPrinters.Store(machineID, p)
	return p
}

type simulatedMeter struct {
	*simulatedPrinter
	source recording.Source
}

func (d simulatedMeter) Run(ctx context.Context, emit func(device.Reading)) error {
	d.emitters[d.source].Store(&emit)
	<-ctx.Done()
	return nil
}

type simulatedHost struct{ simulatedMeter }

func (d simulatedHost) FetchJob(context.Context, string) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(d.job.Load().Text)), nil
}

func (d simulatedHost) Upload(_ context.Context, upload device.Upload) error {
	text, err := io.ReadAll(upload.Content)
	d.job.Store(fake.NewJob(upload.Name, text))
	d.isStarted.Store(upload.Start)
	return err
}

func (simulatedHost) Pause(context.Context) error { return device.ErrPausePending }

// play emits a run's samples as a print of the host's job, and then idles until the run has ended.
func (p *simulatedPrinter) play(run recording.Run) {
	emit := p.newEmitter(run)
	for sample := range fake.Announced(run.All()) { //nolint:errcheck // A run in memory yields no error.
		emit(sample)
	}
	idle := recording.Sample{Source: recording.Meter, Time: run.Samples[len(run.Samples)-1].Time, Watts: run.Samples[slices.IndexFunc(run.Samples, func(s recording.Sample) bool { return s.Source == recording.Meter })].Watts}
	for range 300 {
		idle.Time++
		emit(&idle)
		emit(&recording.Sample{Time: idle.Time, Source: recording.Host, Report: recording.Report{Nozzle: 30, Bed: 30}})
	}
}

// newEmitter returns a function that emits one sample of run.
func (p *simulatedPrinter) newEmitter(run recording.Run) func(*recording.Sample) {
	testenv.WaitUntil(p.t, "the devices to be opened", func() bool {
		return p.emitters[recording.Meter].Load() != nil && p.emitters[recording.Host].Load() != nil
	})
	emitPower, emitReport := *p.emitters[recording.Meter].Load(), *p.emitters[recording.Host].Load()
	job, timeOffset, sampleCount := p.job.Load(), math.Float64frombits(p.clock.Load())+1-run.Samples[0].Time, 0
	return func(sample *recording.Sample) {
		p.clock.Store(math.Float64bits(sample.Time + timeOffset))
		if sampleCount++; sampleCount%10 == 0 {
			time.Sleep(time.Millisecond)
		}
		if sample.Source == recording.Meter {
			emitPower(device.Power{Watts: sample.Watts})
			return
		}
		report, reading := sample.Report, device.NewPrinter()
		reading.State, reading.File, reading.Offset, reading.Claims, reading.Config = sample.State, job.Name, int64(job.Offset(report.Line)), report.Claims, run.Config
		reading.Nozzle, reading.NozzleTarget, reading.Bed, reading.BedTarget = report.Nozzle, report.NozzleTarget, report.Bed, report.BedTarget
		if sample.State == recording.Stopped {
			reading.Fault = p.fault
		}
		emitReport(reading)
	}
}
