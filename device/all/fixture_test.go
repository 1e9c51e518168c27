package all_test

import (
	"cmp"
	"context"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

// fixture is a machine at work, shown by one fake to its driver.
type fixture struct {
	spec         fake.Device
	machine      *fake.Machine
	url          string
	device       *device.Device
	level, feeds atomic.Int32
}

func newFixture(t *testing.T, spec fake.Device) *fixture {
	r := &fixture{spec: spec, machine: fake.NewMachine()}
	r.machine.Job, r.machine.Layout = newContractJob(), recording.Layout{Joints: 6, Position: true}
	settings := map[string]string{"moonraker": "[printer]\nmax_accel: 3000\n", "marlin": "M92 X80 Y80 Z400 E93\n"}[spec.Name]
	r.machine.Config, _ = gcode.ParseConfig(strings.NewReader(settings)) // It is nil for the other fakes.
	r.level.Store(1)
	r.feed(recording.Running)
	var err error
	if r.url, err = spec.Serve(t.Context(), r.machine); err != nil {
		t.Fatal(err)
	}
	if _, err := device.Open(withOption(r.url, "every=10ms")); err == nil {
		r.url = withOption(r.url, "every=10ms")
	}
	if r.device, err = device.Open(r.url); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(r.device.String(), fake.Password) {
		t.Errorf("%s shows its password", r.device)
	}
	return r
}

func (r *fixture) feed(state recording.State) {
	for _, sample := range buildSamples(int(r.level.Load()), 1.8e9+float64(r.feeds.Add(1))*0.008) {
		sample.State = state
		r.machine.Feed(&sample)
	}
}

func (r *fixture) waitForFeeds(t *testing.T, count int32) {
	until := r.feeds.Load() + count
	testenv.WaitUntil(t, "time has passed", func() bool { return r.feeds.Load() >= until })
}

// view is the latest of each thing that a driver has emitted.
type view struct {
	readings int
	watts    float64
	printer  device.Printer
	file     string
	robot    device.Robot
}

func (v *view) add(reading device.Reading) {
	switch reading := reading.(type) {
	case device.Alive:
		return
	case device.Power:
		v.watts = reading.Watts
	case device.Robot:
		if reading.Values != nil {
			v.robot = reading
		}
	case device.Printer:
		old := v.printer
		if math.IsNaN(reading.Nozzle) {
			reading.Nozzle, reading.NozzleTarget, reading.Bed, reading.BedTarget = old.Nozzle, old.NozzleTarget, old.Bed, old.BedTarget
		}
		reading.Claims = cmp.Or(reading.Claims, old.Claims)
		reading.Command, reading.State = cmp.Or(reading.Command, old.Command), cmp.Or(reading.State, old.State)
		v.printer, v.file = reading, cmp.Or(reading.File, v.file)
	}
	v.readings++
}

// run is one call of Device.Run.
type run struct {
	device *device.Device
	cancel context.CancelFunc
	done   chan struct{}
	err    error
	mu     sync.Mutex
	latest view
}

// start runs a device, and keeps the machine working meanwhile.
func (r *fixture) start(t *testing.T, d *device.Device) *run {
	ctx, cancel := context.WithCancel(t.Context())
	started := &run{device: d, cancel: cancel, done: make(chan struct{})}
	go func() {
		_ = device.Poll(ctx, 8*time.Millisecond, func() error {
			r.feed(recording.Unannounced)
			return nil
		})
	}()
	go func() {
		defer close(started.done)
		defer cancel()
		started.err = d.Run(ctx, func(reading device.Reading) {
			started.mu.Lock()
			defer started.mu.Unlock()
			started.latest.add(reading)
		})
	}()
	t.Cleanup(func() { _ = started.waitForEnd(t) })
	return started
}

func (r *run) view() view {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.latest
}

func (r *run) waitForEnd(t *testing.T) error {
	t.Helper()
	select {
	case <-r.done:
	case <-time.After(waitTimeout):
		t.Fatalf("Run has not returned; it last gave %+v", r.view())
	}
	return r.err
}

// waitForLevel moves the machine to a level and waits until the driver shows it. Like the recorder, it
// runs the driver again if it fails.
func (r *fixture) waitForLevel(t *testing.T, current *run, level int) view {
	t.Helper()
	r.level.Store(int32(level))
	var lastErr error
	for deadline := time.Now().Add(waitTimeout); !r.matchesLevel(current.view(), level); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the driver gives %+v, not level %d (last error: %v)", current.view(), level, lastErr)
		}
		select {
		case <-current.done:
			lastErr, current = current.err, r.start(t, current.device)
		default:
		}
	}
	return current.view()
}
