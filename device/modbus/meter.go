// Package modbus reads Peacefair PZEM and Eastron SDM meters, over a serial line or TCP.
package modbus

import (
	"context"
	"math"
	"regexp"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/recording"
)

func init() {
	register("pzem", "PZEM-004T v3 (AC)", func(address *device.Address) *meter {
		return &meter{link: readLink(address, 1, "rtu", "tcp"), count: 10, watts: pzemWatts(3)}
	})
	register("pzem017", "PZEM-017 (DC)", func(address *device.Address) *meter {
		return &meter{link: readLink(address, 2, "rtu", "tcp"), count: 8, watts: pzemWatts(2)}
	})
	register("sdm", "Eastron SDM", func(address *device.Address) *meter {
		first := sdmPower[address.Choice("phase", "1", "2", "3", "total")]
		return &meter{link: readLink(address, 1, "tcp", "rtu"), first: first, count: 2, watts: sdmWatts, minSilence: sdmMinSilence}
	})
}

func register(name, title string, describe func(*device.Address) *meter) {
	device.Register(device.Scheme{
		Name: name, Title: title, Example: name + ":///dev/ttyUSB0", Source: recording.Meter,
		Open: func(address *device.Address) (device.Driver, error) {
			m := describe(address)
			m.unit = uint8(address.Int("unit", 1, 1, 255))
			// These meters refresh about once a second. Faster polls show when.
			m.pollInterval = address.PollInterval(250 * time.Millisecond)
			return m, nil
		},
	})
}

// pzemWatts reads tenths of a watt from two registers, low word first.
func pzemWatts(low int) func([]uint16) float64 {
	return func(registers []uint16) float64 {
		return float64(uint32(registers[low+1])<<16|uint32(registers[low])) / 10
	}
}

// An SDM misses a request that follows any response on its line sooner than this.
const sdmMinSilence = 100 * time.Millisecond

// sdmPower holds the input register of active power for each phase.
var sdmPower = map[string]uint16{"1": 0x0C, "2": 0x0E, "3": 0x10, "total": 0x34}

// sdmWatts reads a float32, high word first, to the milliwatt.
func sdmWatts(registers []uint16) float64 {
	return math.Round(float64(math.Float32frombits(uint32(registers[0])<<16|uint32(registers[1])))*1000) / 1000
}

var windowsPort = regexp.MustCompile(`(?i)^COM\d+$`)

// readLink reads how the meter is wired. The first framing is the default over a network.
func readLink(address *device.Address, stopBits int, framings ...string) link {
	if address.Host() != "" && !windowsPort.MatchString(address.Host()) {
		transport := map[string]string{"tcp": "tcp://", "rtu": "rtuovertcp://"}[address.Choice("framing", framings...)]
		return link{url: transport + address.HostPort(502)}
	}
	return link{
		url:      "rtu://" + address.SerialPort(),
		baud:     address.Int("baud", 9600, 1200, 115200),
		parity:   address.Choice("parity", "none", "even", "odd"),
		stopBits: address.Int("stop-bits", stopBits, 1, 2),
	}
}

// meter is one unit on a link, with the input registers that hold its power.
type meter struct {
	link         link
	unit         uint8
	first, count uint16
	watts        func(registers []uint16) float64
	pollInterval time.Duration
	// minSilence is how long the link must have been idle before a request to this meter.
	minSilence time.Duration
}

func (m *meter) Run(ctx context.Context, emit func(device.Reading)) error {
	bus, err := acquireBus(m.link)
	if err != nil {
		return err
	}
	defer bus.release()
	return device.Poll(ctx, m.pollInterval, func() error {
		registers, err := bus.read(m)
		if err == nil {
			emit(device.Power{Watts: m.watts(registers)})
		}
		return err
	})
}
