package device

import (
	"math"
	"strings"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/recording"
)

// Printer is what a printer's host claims. Start from NewPrinter, and fill in what the host reports.
type Printer struct {
	// State is Running from the start of the heat-up. Unannounced keeps the previous state.
	State recording.State
	// Fault is the firmware's reason for a Stopped state that no user requested, such as a shutdown.
	Fault string
	// Idle is set if the host has no job. It ends a print whose end was not announced.
	Idle bool
	// Starved is set if a serial host has sent no work for some seconds, though the printer is ready.
	Starved bool
	// Temperatures are in °C, and NaN if this reading does not report them.
	Nozzle, NozzleTarget, Bed, BedTarget float64
	// Claims holds the other reported values, or is nil. The receiver keeps it.
	Claims *recording.Claims
	// Config holds the settings in force, or is nil if the host does not report them.
	Config *gcode.Config
	// Dropped names the values that Device.Run removed because they were out of range.
	Dropped []string
	// File is the job's name or path on the host, as FetchJob takes it. Size is its length in bytes.
	File string
	Size int64

	// The finest kind of progress that is reported is used.

	// Command is one line that the printer has just acknowledged, as it was sent, with or without
	// line number and checksum. Emit each acknowledged command once and in order.
	Command string
	// Offset is the number of bytes of the file that have been read, or 0.
	Offset int64
	// Percent ranges from 0 to 100, and is NaN if not reported. It follows the job's M73 commands if
	// it has them, and its bytes otherwise.
	Percent float64
	// RemainingSeconds is the printer's estimate, or 0 if not reported.
	RemainingSeconds int64
	// Layer counts from 1, and is 0 if not reported.
	Layer int
}

// NewPrinter returns a reading in which no value is reported.
func NewPrinter() Printer {
	nan := math.NaN()
	return Printer{Nozzle: nan, NozzleTarget: nan, Bed: nan, BedTarget: nan, Percent: nan}
}

// validate accepts every reading: a host must not be able to end its own monitoring with a bad value.
func (Printer) validate() error { return nil }

// dropInvalid returns a copy of p without the values that are out of range.
func (p Printer) dropInvalid() Printer {
	const minCelsius, maxCelsius, maxFactor, maxOffsetMM = -273.15, 2000, 1000, 1000
	// Longer texts would not fit the messages that carry a run.
	const maxFileBytes, maxExcludedBytes = 1 << 10, 16 << 10
	check := func(name string, value *float64, minValue, maxValue float64) {
		if *value < minValue || *value > maxValue {
			*value, p.Dropped = math.NaN(), append(p.Dropped, name)
		}
	}
	check("nozzle temperature", &p.Nozzle, minCelsius, maxCelsius)
	check("nozzle target", &p.NozzleTarget, 0, maxCelsius)
	check("bed temperature", &p.Bed, minCelsius, maxCelsius)
	check("bed target", &p.BedTarget, 0, maxCelsius)
	check("progress", &p.Percent, 0, 100)
	if len(p.File) > maxFileBytes {
		p.File, p.Dropped = "", append(p.Dropped, "file name")
	}
	if p.Claims == nil {
		return p
	}
	claims := *p.Claims
	check("nozzle duty", &claims.NozzleDuty, 0, 1)
	check("bed duty", &claims.BedDuty, 0, 1)
	check("fan speed", &claims.Fan, 0, 1)
	check("speed factor", &claims.SpeedFactor, 0, maxFactor)
	check("flow factor", &claims.FlowFactor, 0, maxFactor)
	check("Z offset", &claims.ZOffset, -maxOffsetMM, maxOffsetMM)
	check("filament length", &claims.Filament, -recording.MaxValue, recording.MaxValue)
	if len(strings.Join(claims.Excluded, " ")) > maxExcludedBytes {
		claims.Excluded, p.Dropped = nil, append(p.Dropped, "list of excluded objects")
	}
	if p.Claims = &claims; claims.Empty() {
		p.Claims = nil
	}
	return p
}
