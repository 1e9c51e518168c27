package device

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tellwatt/tellwatt/recording"
)

// NoTimeout is the Timeout of a driver that must not be stopped for silence, such as one that a print
// passes through.
const NoTimeout = time.Duration(math.MaxInt64)

// Scheme is one kind of device.
type Scheme struct {
	// Name is the URL's scheme, as in "shelly".
	Name string
	// Title names the device for people, as in "Shelly plug or relay".
	Title string
	// Example is a typical URL.
	Example string
	// Source is recording.Meter, recording.Host or recording.Arm.
	Source recording.Source
	// Timeout is how long the device may send nothing before it has failed. Zero means 5 s. Unless it
	// is NoTimeout, the option timeout overrides it.
	Timeout time.Duration
	// Finite is set if ErrClosed is the end of the device's data, and not a fault to retry.
	Finite bool
	// Open reads every option that the driver knows, and does no I/O. An option that it leaves
	// unread, or that has a bad value, is reported for it.
	Open func(address *Address) (Driver, error)
}

var schemes = map[string]Scheme{}

// Register adds a kind of device. A driver calls it from init.
func Register(scheme Scheme) {
	if _, isRegistered := schemes[scheme.Name]; isRegistered {
		panic("device: two drivers register " + scheme.Name)
	}
	schemes[scheme.Name] = scheme
}

// Schemes lists the kinds of device by name.
func Schemes() []Scheme {
	return slices.SortedFunc(maps.Values(schemes), func(a, b Scheme) int { return strings.Compare(a.Name, b.Name) })
}

func lookUpScheme(name string) (Scheme, error) {
	scheme, ok := schemes[name]
	if !ok {
		return scheme, fmt.Errorf("no driver is called %q (use %s)", name, strings.Join(slices.Sorted(maps.Keys(schemes)), ", "))
	}
	return scheme, nil
}
