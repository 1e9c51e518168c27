// Package shelly polls Shelly plugs, relays and energy meters of every generation.
//
// Shellys can also push, but send nothing under a steady load, which would look like a gap.
package shelly

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/httpdev"
	"github.com/tellwatt/tellwatt/recording"
)

func init() {
	device.Register(device.Scheme{
		Name: "shelly", Title: "Shelly plug, relay or meter", Example: "shelly://plug.example", Source: recording.Meter,
		Open: func(address *device.Address) (device.Driver, error) {
			d := &driver{
				gen1: httpdev.New(address, httpdev.Defaults{}), gen2: httpdev.New(address, httpdev.Defaults{}),
				channel: address.Int("channel", 0, 0, 99), hasChannel: address.Text("channel", "") != "",
				pollInterval: address.PollInterval(500 * time.Millisecond),
			}
			if user, password := address.User("admin"), address.Secret(); password != "" {
				d.gen1.UseBasic(user, password)
				d.gen2.UseDigest(user, password)
			}
			return d, nil
		},
	})
}

type driver struct {
	// Gen1 takes its password in the clear, so its client is used only once the device says it is one.
	gen1, gen2 *httpdev.Client
	channel    int
	// Without hasChannel, a Gen1 three-phase meter is read as the total of its phases.
	hasChannel   bool
	pollInterval time.Duration
}

func (d *driver) Run(ctx context.Context, emit func(device.Reading)) error {
	identity, err := httpdev.Get[struct {
		Gen  int
		Type string
	}](ctx, d.gen2, "/shelly")
	read := d.readGen1
	switch {
	case err != nil:
	case identity.Gen >= 2:
		read, err = d.findComponent(ctx)
	case identity.Type == "":
		err = device.NewMalformedError("this is not a Shelly")
	case identity.Type == "SHSW-1":
		// It lists a meter, whose power is a number from its settings.
		err = errors.New("a Shelly 1 has no power meter; a 1PM has")
	}
	if err != nil {
		return err
	}
	return device.Poll(ctx, d.pollInterval, func() error {
		power, err := read(ctx)
		if err == nil {
			emit(power)
		}
		return err
	})
}

func (d *driver) readGen1(ctx context.Context) (device.Power, error) {
	type meter struct {
		Power   *float64
		IsValid *bool `json:"is_valid"`
	}
	status, err := httpdev.Get[struct {
		Meters, EMeters []meter
		UnixTime        float64
	}](ctx, d.gen1, "/status")
	if err != nil {
		return device.Power{}, err
	}
	meters := append(status.EMeters, status.Meters...)
	if d.channel >= len(meters) {
		return device.Power{}, d.newNoMeterError()
	}
	const phaseCount = 3
	if len(status.EMeters) == phaseCount && !d.hasChannel {
		meters = status.EMeters
	} else {
		meters = meters[d.channel : d.channel+1]
	}
	power := device.Power{Clock: status.UnixTime}
	for _, m := range meters {
		if m.Power == nil || m.IsValid != nil && !*m.IsValid {
			return device.Power{}, errNoValue
		}
		power.Watts += *m.Power
	}
	return power, nil
}

var errNoValue = fmt.Errorf("%w: the meter has no valid reading", device.ErrUnavailable)

func (d *driver) newNoMeterError() error {
	return fmt.Errorf("this Shelly has no power meter on channel %d", d.channel)
}

// component is the status of a Gen2 component. Its numbers are null while they are unknown.
type component map[string]device.Number

// findComponent returns a function that reads a Gen2 device's meter alone, which is lighter on it than
// asking for everything.
func (d *driver) findComponent(ctx context.Context) (func(context.Context) (device.Power, error), error) {
	status, err := httpdev.Get[map[string]json.RawMessage](ctx, d.gen2, "/rpc/Shelly.GetStatus")
	if err != nil {
		return nil, err
	}
	var system component
	_ = json.Unmarshal(status["sys"], &system) // The clock is optional.
	clock := float64(system["unixtime"].Count())
	for _, meter := range []struct{ kind, field string }{{"Switch", "apower"}, {"PM1", "apower"}, {"EM1", "act_power"}, {"EM", "total_act_power"}} {
		var found component
		_ = json.Unmarshal(status[fmt.Sprintf("%s:%d", strings.ToLower(meter.kind), d.channel)], &found) // The component may be absent.
		if _, hasField := found[meter.field]; !hasField {
			continue
		}
		path := fmt.Sprintf("/rpc/%s.GetStatus?id=%d", meter.kind, d.channel)
		return func(ctx context.Context) (device.Power, error) {
			current, err := httpdev.Get[component](ctx, d.gen2, path)
			// Only the first reading is close in time to the clock.
			power := device.Power{Watts: current[meter.field].Float(), Clock: clock}
			if clock = 0; math.IsNaN(power.Watts) {
				err = cmp.Or(err, errNoValue)
			}
			return power, err
		}, nil
	}
	return nil, d.newNoMeterError()
}
