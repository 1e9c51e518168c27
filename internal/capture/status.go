package capture

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/recording"
)

// Health is how a device is doing.
type Health string

// The health states of a device. All but Connecting and Up are failures, and are retried.
const (
	Connecting   Health = "connecting"
	Up           Health = "up"
	Unauthorized Health = "refused"
	Malformed    Health = "nonsense"
	TimedOut     Health = "silent"
	Unavailable  Health = "unavailable"
	Down         Health = "down"
)

// DeviceStatus is the state of one device. It holds no secret.
type DeviceStatus struct {
	URL    string           `json:"url"`
	Source recording.Source `json:"source"`
	Health Health           `json:"health"`
	// Error explains a failure, and names the device.
	Error string `json:"error,omitempty"`
	// Cause is the failure itself, for errors.Is.
	Cause error `json:"-"`
	// Since is when the health last changed, and LastReceived when the last sample came. Both are 0 at first.
	Since        float64 `json:"since"`
	LastReceived float64 `json:"heard"`
	// Latest is the last reading, in or out of a run, or nil. It may hold NaN, and is as old as LastReceived.
	Latest device.Reading `json:"-"`
}

// Status is a machine at one instant.
type Status struct {
	Devices []DeviceStatus `json:"devices"`
	// Run is the run in progress, or nil.
	Run *Run `json:"run,omitempty"`
	// Late counts the samples dropped because they came too late, or faster than they were handled.
	Late int64 `json:"late"`
}

// Observation is a reading as it arrived.
type Observation struct {
	// Device indexes Status.Devices.
	Device  int
	Arrival float64
	Reading device.Reading
}

// Status returns the machine's state. It is cheap.
func (m *Machine) Status() Status {
	b := m.statusTracker
	b.mu.Lock()
	defer b.mu.Unlock()
	return Status{slices.Clone(b.devices), b.run, b.late.Load()}
}

// Observe calls observe with every reading until ctx ends, in or out of a run, and returns after the
// last call. The calls come one at a time from the devices' goroutines, so observe must be quick.
func (m *Machine) Observe(ctx context.Context, observe func(Observation)) {
	b := m.statusTracker
	b.mu.Lock()
	b.observers = append(b.observers, &observe)
	b.mu.Unlock()
	<-ctx.Done()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.observers = slices.DeleteFunc(b.observers, func(observer *func(Observation)) bool { return observer == &observe })
}

// statusTracker holds what Status shows.
type statusTracker struct {
	late atomic.Int64

	mu        sync.Mutex
	devices   []DeviceStatus
	run       *Run
	observers []*func(Observation)
}

func newStatusTracker(config Config) *statusTracker {
	b := &statusTracker{}
	for _, d := range config.Devices {
		b.devices = append(b.devices, DeviceStatus{URL: d.String(), Source: d.Source(), Health: Connecting})
	}
	return b
}

func (b *statusTracker) countLate() { b.late.Add(1) }

func (b *statusTracker) setRun(run *Run) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.run = run
}

func (b *statusTracker) setHealth(index int, now float64, failure error) (status DeviceStatus, changed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	d, health := &b.devices[index], classifyError(failure)
	if changed = d.Health != health; changed {
		d.Health, d.Since = health, now
	}
	if d.Error, d.Cause = "", failure; failure != nil {
		d.Error = failure.Error()
	}
	return *d, changed
}

func classifyError(failure error) Health {
	switch {
	case failure == nil:
		return Up
	case errors.Is(failure, device.ErrUnauthorized):
		return Unauthorized
	case errors.Is(failure, device.ErrMalformedResponse):
		return Malformed
	case errors.Is(failure, device.ErrReadTimeout):
		return TimedOut
	case errors.Is(failure, device.ErrUnavailable):
		return Unavailable
	}
	return Down
}

func (b *statusTracker) observe(observation Observation) {
	b.mu.Lock()
	defer b.mu.Unlock()
	d := &b.devices[observation.Device]
	d.LastReceived, d.Latest = observation.Arrival, observation.Reading
	for _, observe := range b.observers {
		(*observe)(observation)
	}
}
