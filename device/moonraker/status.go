package moonraker

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/recording"
)

// status holds Klipper's objects. The fields of an object that the printer lacks are null.
type status struct {
	Klipper struct {
		State   string
		Message string `json:"state_message"`
	} `json:"webhooks"`
	Print struct {
		State, Message, Filename string
		Filament                 device.Number `json:"filament_used"`
	} `json:"print_stats"`
	File struct {
		Position device.Number `json:"file_position"`
		Size     device.Number `json:"file_size"`
	} `json:"virtual_sdcard"`
	Toolhead struct{ Extruder string }
	Bed      heater `json:"heater_bed"`
	Fan      struct{ Speed device.Number }
	Move     struct {
		SpeedFactor device.Number    `json:"speed_factor"`
		FlowFactor  device.Number    `json:"extrude_factor"`
		Offset      [3]device.Number `json:"homing_origin"`
	} `json:"gcode_move"`
	Objects struct {
		Excluded []string `json:"excluded_objects"`
	} `json:"exclude_object"`
	ConfigFile struct {
		Config map[string]map[string]string
		// Settings includes the defaults, which differ between versions of Klipper.
		Settings struct {
			Printer struct {
				AccelToDecel json.Number `json:"max_accel_to_decel"`
			}
		}
	}

	// extruders maps an object's name, such as "extruder1", to its heater.
	extruders map[string]heater
	config    *gcode.Config
}

// Klipper reports null for the extruders that a printer lacks.
var extruderNames = []string{"extruder", "extruder1", "extruder2", "extruder3", "extruder4", "extruder5", "extruder6", "extruder7"}

// merge applies a partial update. Absent fields keep their values.
func (s *status) merge(changes json.RawMessage) {
	// Unlike version 2, version 1 of encoding/json skips a value of the wrong type and decodes the rest.
	var objects map[string]json.RawMessage
	_, _ = json.Unmarshal(changes, s), json.Unmarshal(changes, &objects)
	for name, fields := range objects {
		if slices.Contains(extruderNames, name) {
			extruder := s.extruders[name]
			_ = json.Unmarshal(fields, &extruder)
			s.extruders[name] = extruder
		}
	}
	if printer := s.ConfigFile.Config["printer"]; printer != nil {
		printer["max_accel_to_decel"] = cmp.Or(printer["max_accel_to_decel"], s.ConfigFile.Settings.Printer.AccelToDecel.String())
	}
	if len(s.ConfigFile.Config) > 0 {
		s.config, s.ConfigFile.Config = gcode.NewKlipperConfig(s.ConfigFile.Config), nil
	}
}

type heater struct{ Temperature, Target, Power device.Number }

// celsius is NaN until the sensor's first sample, for which Klipper reports exactly 0.
func (h heater) celsius() float64 { return cmp.Or(h.Temperature.Float(), math.NaN()) }

// duty is rounded, since seventeen digits four times a second would bloat a recording.
func (h heater) duty() float64 { return math.Round(h.Power.Float()*1e4) / 1e4 }

var states = map[string]recording.State{
	"standby": recording.Unannounced, "printing": recording.Running, "paused": recording.Paused,
	"complete": recording.Finished, "cancelled": recording.Stopped, "error": recording.Stopped,
}

// printTracker converts statuses to readings, using what earlier statuses reported about the print.
type printTracker struct {
	isActive bool
	// commanded is the latest filament_used, and fed the same length after the flow factor, in mm.
	commanded, fed float64
}

func (t *printTracker) buildReading(s *status) (device.Printer, error) {
	reading, wasActive := device.NewPrinter(), t.isActive
	switch s.Klipper.State {
	case "ready":
	case "shutdown", "error":
		// Klipper keeps its last targets and reports the aborted print as paused, until it is restarted.
		summary, _, _ := strings.Cut(strings.TrimSpace(s.Klipper.Message), "\n")
		reading.State, reading.Fault = recording.Stopped, strings.TrimSuffix("Klipper has shut down: "+summary, ": ")
		*t = printTracker{}
		return reading, nil
	default:
		return reading, fmt.Errorf("%w: Klipper's state is %.40q", device.ErrUnavailable, s.Klipper.State)
	}
	if s.Print.State == "" {
		return reading, device.NewMalformedError("print_stats has no state (printer.cfg needs [virtual_sdcard])")
	}
	state, isKnown := states[s.Print.State]
	reading.State, reading.Idle, reading.Config = state, s.Print.State == "standby", s.config
	if isKnown {
		t.isActive = state == recording.Running || state == recording.Paused
	} else {
		reading.Dropped = []string{"print state"}
	}
	switch {
	case s.Print.State == "error":
		reading.Fault = strings.TrimSuffix("Klipper aborted the print: "+s.Print.Message, ": ")
	case reading.Idle && wasActive:
		// A cancel is reported as "cancelled".
		reading.State, reading.Fault = recording.Stopped, "Klipper was restarted or reset during the print"
	}
	nozzle := s.extruders[cmp.Or(s.Toolhead.Extruder, "extruder")]
	reading.Nozzle, reading.NozzleTarget = nozzle.celsius(), nozzle.Target.Float()
	reading.Bed, reading.BedTarget = s.Bed.celsius(), s.Bed.Target.Float()
	reading.Claims = &recording.Claims{
		NozzleDuty: nozzle.duty(), BedDuty: s.Bed.duty(), Fan: s.Fan.Speed.Float(),
		SpeedFactor: s.Move.SpeedFactor.Float(), FlowFactor: s.Move.FlowFactor.Float(), ZOffset: s.Move.Offset[2].Float(),
		Filament: math.NaN(),
	}
	if t.isActive && !wasActive {
		t.commanded, t.fed = 0, 0
	}
	// After a print, Klipper reports its progress and objects until the next one starts.
	if t.isActive || wasActive && !reading.Idle {
		reading.Claims.Filament = t.integrateFilament(s.Print.Filament.Float(), s.Move.FlowFactor.Float())
		reading.Claims.Excluded = slices.Clone(s.Objects.Excluded)
	}
	if !reading.Idle {
		reading.File, reading.Size, reading.Offset = s.Print.Filename, s.File.Size.Count(), s.File.Position.Count()
	}
	return reading, nil
}

// integrateFilament returns the length fed. Klipper divides filament_used by the flow factor, so
// each increment is multiplied by it again.
func (t *printTracker) integrateFilament(commanded, flowFactor float64) float64 {
	if commanded == 0 {
		// The next print can start between two updates.
		t.commanded, t.fed = 0, 0
	}
	fed := t.fed + (commanded-t.commanded)*flowFactor
	if !math.IsNaN(fed) && !math.IsInf(fed, 0) {
		t.commanded, t.fed = commanded, fed
	}
	return math.Round(fed*1e3) / 1e3
}
