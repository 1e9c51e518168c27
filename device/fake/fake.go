// Package fake is what the fakes of devices share. Each driver has a fake of its device, written
// from the maker's documents, which shows one Machine over the device's protocol on loopback.
package fake

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tellwatt/tellwatt/device"
)

// Device is the fake of one kind of device.
type Device struct {
	// Name is the driver's scheme, with a suffix where one driver has several fakes, as in "shelly-gen1".
	Name string
	// Serve shows the machine until ctx ends, and returns at once with the URL that reaches it,
	// password included. Where the driver polls, the caller may add the option every.
	Serve func(ctx context.Context, machine *Machine) (url string, err error)
	// Password is set if the device checks Machine.Password.
	Password bool
	// Tolerance is how far the protocol may round a value. Zero means 1e-6.
	Tolerance float64
}

var devices = map[string]Device{}

// Register adds a fake. A driver calls it from init.
func Register(fake Device) { devices[fake.Name] = fake }

// Devices lists the fakes by name.
func Devices() []Device {
	return slices.SortedFunc(maps.Values(devices), func(a, b Device) int { return strings.Compare(a.Name, b.Name) })
}

// Named returns the fake of that name.
func Named(name string) (Device, bool) {
	fake, ok := devices[name]
	return fake, ok
}

// Fault is a way for a device to misbehave until it is made Healthy again.
type Fault string

// The faults.
const (
	Healthy Fault = ""
	// Hang keeps connections open and sends nothing.
	Hang Fault = "hang"
	// Drop closes connections, old and new.
	Drop Fault = "drop"
	// Malformed sends MalformedResponse in place of every response.
	Malformed Fault = "nonsense"
	// Refuse changes the password and ends the sessions that used the old one.
	Refuse Fault = "refuse"
)

// MalformedResponse is what a device sends during the fault Malformed.
const MalformedResponse = "<html>\x00\xff\xfe{\"not\": what was asked for\n"

// Scheme returns the kind of device that this is a fake of.
func (d Device) Scheme() (scheme device.Scheme) {
	// In order of name, the longest match comes last.
	for _, candidate := range device.Schemes() {
		if strings.HasPrefix(d.Name+"-", candidate.Name+"-") {
			scheme = candidate
		}
	}
	return scheme
}
