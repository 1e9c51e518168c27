package doctor

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/devicetest"
	"github.com/tellwatt/tellwatt/device/fake"
	_ "github.com/tellwatt/tellwatt/device/rws"
	"github.com/tellwatt/tellwatt/internal/capture"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

// polled is a device that gives a reading, or none, for each time since the start.
type polled struct {
	every time.Duration
	read  func(second float64) device.Reading
}

func (p polled) Run(ctx context.Context, emit func(device.Reading)) error {
	if p.read == nil {
		return device.ErrUnauthorized
	}
	start := time.Now()
	time.Sleep(time.Millisecond)
	return device.Poll(ctx, p.every, func() error {
		if reading := p.read(time.Since(start).Seconds()); reading != nil {
			emit(reading)
		}
		return nil
	})
}

func meter(watts func(second float64) float64) *device.Device {
	return device.New("meter", recording.Meter, polled{250 * time.Millisecond, func(second float64) device.Reading {
		if math.IsNaN(watts(second)) {
			return nil
		}
		return device.Power{Watts: watts(second), Clock: float64(time.Now().Unix()) + 3600}
	}})
}

// plug refreshes every given number of seconds, and shows a heater from the time given.
func plug(refresh, heatedAt float64) func(float64) float64 {
	return func(second float64) float64 {
		count := math.Floor(second / refresh)
		if count*refresh >= heatedAt {
			return 250 + math.Mod(count, 3)
		}
		return 8 + math.Mod(count, 3)/10
	}
}

func host(heatedAt float64) *device.Device {
	return device.New("host", recording.Host, polled{time.Second, func(second float64) device.Reading {
		report := device.NewPrinter()
		if report.Nozzle, report.NozzleTarget, report.Bed, report.BedTarget = 21, 0, 21, 0; second > heatedAt {
			report.BedTarget = 60
		}
		return report
	}})
}

func diagnose(t *testing.T, devices ...*device.Device) (report Report) {
	synctest.Test(t, func(t *testing.T) {
		machine, err := capture.New(capture.Config{Devices: devices, ListenOnly: true})
		if err != nil {
			t.Fatal(err)
		}
		go func() { _ = machine.Run(t.Context(), func(capture.Event) error { return nil }) }()
		report = Diagnose(t.Context(), machine, time.Minute)
	})
	if _, err := json.Marshal(report); err != nil {
		t.Error(err)
	}
	return report
}

func TestMetricsOfAHealthyMeter(t *testing.T) {
	report := diagnose(t, meter(plug(2, 12)), host(10))
	got := report.Devices[0]
	if math.Abs(got.Rate-4) > 0.01 || math.Abs(got.Refresh-2) > 0.01 || math.Abs(*got.Delay-2) > 0.01 || math.Abs(*got.ClockOffset-3600) > 1 || got.Gaps > 0 || report.HasProblem() {
		t.Errorf("%+v", report)
	}
}

func TestFindings(t *testing.T) {
	never := math.Inf(1)
	steady := func(watts float64) *device.Device { return meter(func(float64) float64 { return watts }) }
	intermittent := meter(func(second float64) float64 { return plug(1, 0)(second) + 0*math.Sqrt(math.Abs(second-30)-4) })
	robot := func(every time.Duration, scale float64) *device.Device {
		return device.New("robot", recording.Arm, polled{every, func(second float64) device.Reading {
			return device.Robot{Layout: recording.Layout{Joints: 1}, Values: []float64{scale * math.Sin(second)}, Timed: true, Clock: second}
		}})
	}
	for expected, devices := range map[string][]*device.Device{
		"good pairing: It is on this printer":        {meter(plug(1, 11)), host(10)},
		"problem pairing: It does not seem to be on": {meter(plug(1, never)), host(10)},
		"problem pairing: It does not seem to be":    {meter(plug(1, never)), host(-1)},
		"note pairing: No heater was switched on":    {meter(plug(1, never)), host(never)},
		"warning pairing: It reads 251 W with the":   {meter(plug(1, 0)), host(never)},
		"warning pairing: No power meter":            {host(10)},
		"warning rate: It gives a new value only":    {meter(plug(10, 0))},
		"warning rate: It changed only 0 times":      {steady(120)},
		"problem power: Its readings are dropped":    {steady(-120)},
		"warning power: It reads 0 W":                {steady(0)},
		"warning gaps: Its readings have gaps (1":    {intermittent},
		"warning jobs: There are no trusted jobs":    {steady(8)},
		"problem connection: It gave no reading":     {steady(math.NaN()), host(10)},
		"problem connection: It fails: the password": {device.New("meter", recording.Meter, polled{})},
		"warning connection: It reports a fault": {steady(8), device.New("host", recording.Host, polled{time.Second, func(float64) device.Reading {
			return device.Printer{State: recording.Stopped, Fault: "shutdown"}
		}})},
		"good rate: It gives 125 readings":    {robot(8*time.Millisecond, 1)},
		"warning rate: It gives 2.0 readings": {robot(500*time.Millisecond, 1)},
		"warning pose: Its joints seem":       {robot(100*time.Millisecond, 90)},
		"note pose: Its pose never changed":   {robot(100*time.Millisecond, 0)},
	} {
		report := diagnose(t, devices...)
		if !slices.ContainsFunc(report.Findings, func(f Finding) bool {
			return strings.HasPrefix(string(f.Level)+" "+string(f.Topic)+": "+f.Message, expected)
		}) || report.HasProblem() != strings.HasPrefix(expected, "problem") {
			t.Errorf("expected %q in %+v", expected, report.Findings)
		}
	}
}

func TestABBRobotGetsANoteOnWriteAccess(t *testing.T) {
	robot := fake.NewMachine()
	robot.Layout = recording.Layout{Joints: 6}
	machine := testenv.Must(capture.New(capture.Config{Devices: []*device.Device{devicetest.Open(t, devicetest.Serve(t, "rws", robot))}, ListenOnly: true}))
	findings := Diagnose(t.Context(), machine, time.Millisecond).Findings
	if !slices.ContainsFunc(findings, func(f Finding) bool { return f.Topic == Permissions && strings.Contains(f.Message, "write access") }) {
		t.Errorf("findings %+v", findings)
	}
}
