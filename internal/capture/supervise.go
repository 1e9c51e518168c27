package capture

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/recording"
)

// supervise keeps one device running until ctx ends.
func (m *Machine) supervise(ctx context.Context, index int, d *device.Device) {
	// A device that fails right after each connection must not reset the backoff.
	const minStableDuration = 2 * time.Second
	policy := &backoff.ExponentialBackOff{
		InitialInterval: 250 * time.Millisecond, MaxInterval: 10 * time.Second, Multiplier: 2, RandomizationFactor: 0.2,
	}
	var clock deviceClock
	// Retry returns only when ctx or the device's input ends.
	_, _ = backoff.Retry(ctx, func() (none struct{}, err error) {
		clock.reconnect()
		var connectedAt time.Time
		err = d.Run(ctx, func(reading device.Reading) {
			if connectedAt.IsZero() {
				connectedAt = time.Now()
				m.reportHealth(index, nil)
			}
			m.receive(ctx, index, &clock, reading)
		})
		switch {
		case ctx.Err() != nil:
			return none, err
		case d.Scheme().Finite && errors.Is(err, device.ErrClosed):
			m.inbox.putEvent(item{inputEnded: true})
			return none, nil
		// A timeout has already delayed this attempt, and a robot that streams to us needs its port back.
		case errors.Is(err, device.ErrReadTimeout), !connectedAt.IsZero() && time.Since(connectedAt) >= minStableDuration:
			policy.Reset()
		}
		m.reportHealth(index, err)
		return none, err
	}, backoff.WithBackOff(policy), backoff.WithMaxElapsedTime(0))
}

func (m *Machine) reportHealth(index int, failure error) {
	if status, changed := m.statusTracker.setHealth(index, m.Now(), failure); changed {
		m.inbox.putEvent(item{status: &status})
	}
}

func (m *Machine) receive(ctx context.Context, index int, clock *deviceClock, reading device.Reading) {
	next, isSample := toItem(reading)
	if !isSample {
		return
	}
	for m.inbox.isFull() {
		// A robot's rows can wait in their pipe or socket. A print may be passing through a host's driver.
		if next.sample.Source != recording.Arm || ctx.Err() != nil {
			m.statusTracker.countLate()
			return
		}
		time.Sleep(time.Millisecond)
	}
	robot, _ := reading.(device.Robot)
	arrival := m.inbox.put(func(items []item, arrival float64) []item {
		if m.config.ListenOnly {
			return items
		}
		next.arrival, next.sample.Time = arrival, arrival
		if robot.Timed {
			next.sample.Time = clock.time(robot.Clock, arrival)
		}
		return append(items, next)
	})
	m.statusTracker.observe(Observation{index, arrival, reading})
}

func toItem(reading device.Reading) (next item, isSample bool) {
	switch reading := reading.(type) {
	case device.Power:
		next.sample = recording.Sample{Source: recording.Meter, Watts: reading.Watts}
	case device.Printer:
		next.printer = &reading
		next.sample = recording.Sample{Source: recording.Host, State: reading.State, Report: recording.Report{
			Nozzle: reading.Nozzle, NozzleTarget: reading.NozzleTarget, Bed: reading.Bed, BedTarget: reading.BedTarget,
			Claims: reading.Claims,
		}}
	case device.Robot:
		next.layout = &reading.Layout
		next.sample = recording.Sample{Source: recording.Arm, State: reading.State, Values: reading.Values}
	}
	return next, next.sample.Source != recording.Tick
}
