package bambu

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strconv"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/recording"
)

const statusCommand = "push_status"

// status is the sum of the reports so far: an X1 sends everything each time, a P1 only changes.
type status struct {
	State        string          `json:"gcode_state"`
	Task         string          `json:"subtask_name"`
	File         string          `json:"gcode_file"`
	Origin       string          `json:"print_type"`
	ErrorCode    device.Number   `json:"print_error"`
	Stage        device.Number   `json:"stg_cur"`
	SubStage     device.Number   `json:"mc_print_sub_stage"`
	Percent      device.Number   `json:"mc_percent"`
	Layer        device.Number   `json:"layer_num"`
	Nozzle       device.Number   `json:"nozzle_temper"`
	NozzleTarget device.Number   `json:"nozzle_target_temper"`
	Bed          device.Number   `json:"bed_temper"`
	BedTarget    device.Number   `json:"bed_target_temper"`
	FanLevel     device.Number   `json:"cooling_fan_speed"`
	SpeedPercent device.Number   `json:"spd_mag"`
	SkippedIDs   []device.Number `json:"s_obj"`
	// Device is reported by the H2D and later printers.
	Device struct {
		Extruder struct {
			State device.Number
			Info  []struct{ ID, Temp device.Number }
		}
		Bed struct{ Info struct{ Temp device.Number } }
	}

	// printedLayer is the latest Layer that was reported while printing. Calibration counts layers too.
	printedLayer int
}

// response identifies a message. Only one whose Command is statusCommand is a report.
type response struct{ Command, Result string }

func (s *status) update(payload []byte) (response, error) {
	var message struct{ Print response }
	if err := json.Unmarshal(payload, &message); err != nil {
		return response{}, device.NewMalformedError("%w", err)
	}
	if message.Print.Command != statusCommand {
		return message.Print, nil
	}
	// A value of the wrong type is skipped, and the rest is decoded.
	_ = json.Unmarshal(payload, &struct{ Print *status }{s})
	const idleStage = 255
	switch state := states[s.State]; {
	case state != recording.Running && state != recording.Paused:
		s.printedLayer = 0
	case s.SubStage.Count() == 0 && s.Stage.Count()%idleStage == 0:
		s.printedLayer = int(s.Layer.Count())
	}
	return message.Print, nil
}

// states omits IDLE, and PREPARE and SLICING, in which the job is still being fetched.
var states = map[string]recording.State{
	"RUNNING": recording.Running, "PAUSE": recording.Paused, "FINISH": recording.Finished, "FAILED": recording.Stopped,
}

func (s *status) buildReading() device.Printer {
	const maxFanLevel = 15
	reading := device.NewPrinter()
	reading.Nozzle, reading.NozzleTarget = s.readNozzle()
	if reading.Bed, reading.BedTarget = s.Bed.Float(), s.BedTarget.Float(); math.IsNaN(reading.Bed) {
		reading.Bed, reading.BedTarget = unpackTemperatures(s.Device.Bed.Info.Temp)
	}
	reading.State, reading.Claims = states[s.State], recording.NewClaims()
	reading.Claims.Fan, reading.Claims.SpeedFactor = s.FanLevel.Float()/maxFanLevel, s.SpeedPercent.Float()/100
	// An idle printer still reports the last job's name and progress.
	if reading.Idle = reading.State == recording.Unannounced; reading.Idle {
		return reading
	}
	reading.File, reading.Percent, reading.Layer = s.jobName(), s.Percent.Float(), s.printedLayer
	for _, id := range s.SkippedIDs {
		reading.Claims.Excluded = append(reading.Claims.Excluded, strconv.FormatInt(id.Count(), 10))
	}
	// A cancelled print is FAILED too, with one of these codes or none.
	if code := s.ErrorCode.Count(); reading.State == recording.Stopped && code != 0 && code != 0x0300400C && code != 0x0500400E {
		reading.Fault = fmt.Sprintf("error %04X-%04X", code>>16, code&0xFFFF)
	}
	return reading
}

// readNozzle returns the active nozzle's values, or NaN during a change of nozzle. On a printer with
// two, nozzle_temper may be the idle one's.
func (s *status) readNozzle() (celsius, target float64) {
	extruder := s.Device.Extruder
	if len(extruder.Info) == 0 {
		return s.Nozzle.Float(), s.NozzleTarget.Float()
	}
	for _, nozzle := range extruder.Info {
		// Bits 4 to 7 hold the active nozzle's ID, or 15 during a change.
		if nozzle.ID.Count() == extruder.State.Count()>>4&0xF {
			return unpackTemperatures(nozzle.Temp)
		}
	}
	return math.NaN(), math.NaN()
}

// unpackTemperatures reads a temperature from the low 16 bits and its target from the high ones.
func unpackTemperatures(packed device.Number) (celsius, target float64) {
	return math.Mod(packed.Float(), 1<<16), math.Floor(packed.Float() / (1 << 16))
}

var (
	platePath   = regexp.MustCompile(`Metadata/plate_(\d+)\.gcode$`)
	plateSuffix = regexp.MustCompile(`(?i)plate[ _-]?(\d+)(\.gcode)?(\.3mf)?$`)
)

// jobName names any plate but the first, which would otherwise be matched with the first plate's job.
func (s *status) jobName() string {
	name := cmp.Or(s.Task, s.File)
	plate, named := platePath.FindStringSubmatch(s.File), plateSuffix.FindStringSubmatch(name)
	if plate == nil || plate[1] == "1" || named != nil && named[1] == plate[1] {
		return name
	}
	return name + " plate " + plate[1]
}
