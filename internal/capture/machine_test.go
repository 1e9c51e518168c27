package capture

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/recording"
)

func TestSourcesMustMakeOneMachine(t *testing.T) {
	for expected, sources := range map[string][]recording.Source{
		"needs a device":      nil,
		"only one meter":      {recording.Meter, recording.Meter},
		"needs a power meter": {recording.Host},
		"robot has one feed":  {recording.Meter, recording.Arm},
	} {
		if _, err := New(Config{Devices: stubs(sources...)}); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%v: %v", sources, err)
		}
	}
}

type driverFunc func(ctx context.Context, emit func(device.Reading)) error

func (f driverFunc) Run(ctx context.Context, emit func(device.Reading)) error { return f(ctx, emit) }

// start runs a machine until the function that it returns is called.
func start(t *testing.T, config Config, handle func(Event) error) (m *Machine, stop func()) {
	m, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := m.Run(ctx, handle); err != nil {
			t.Error(err)
		}
	})
	return m, func() {
		cancel()
		running.Wait()
	}
}

func TestAFailingDeviceIsRetriedWithBackOffAndDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, attempts := time.Now(), 0
		meter := device.New("meter", recording.Meter, driverFunc(func(ctx context.Context, emit func(device.Reading)) error {
			if attempts++; time.Since(began) < time.Minute {
				return device.ErrUnauthorized
			}
			return device.Poll(ctx, time.Second, func() error { emit(warm); return nil })
		}))
		host := device.New("host", recording.Host, driverFunc(func(ctx context.Context, emit func(device.Reading)) error {
			return device.Poll(ctx, time.Second, func() error { emit(at(cube, 10, recording.Running)); return nil })
		}))
		all := &collector{t: t}
		var healths []Health
		_, stop := start(t, Config{Devices: []*device.Device{meter, host}}, func(event Event) error {
			if event.Device != nil && event.Device.Source == recording.Meter {
				healths = append(healths, event.Device.Health)
			}
			return all.handle(event)
		})
		time.Sleep(100*time.Second - time.Millisecond)
		stop()
		run := all.runs[0]
		if attempts < 8 || attempts > 15 || !slices.Equal(healths, []Health{Unauthorized, Up}) {
			t.Errorf("%d attempts, reported as %v", attempts, healths)
		}
		if reports, watts := len(run.from(recording.Host)), len(run.from(recording.Meter)); reports != 100 || watts < 28 || watts > 40 || run.end != nil {
			t.Errorf("%d reports and %d meter samples, end %v", reports, watts, run.end)
		}
	})
}
