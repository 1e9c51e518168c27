package machines

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/device"
	_ "github.com/tellwatt/tellwatt/device/all" // The drivers register themselves.
	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/capture"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/recording"
)

// Causes lists the causes of alerts for each kind of machine.
var Causes = map[recording.Kind][]detect.Cause{
	recording.Printer: {detect.Bed, detect.Nozzle, detect.Fan, detect.Timing, detect.Extrusion, detect.Job, detect.Config, detect.Power},
	recording.Robot:   {detect.Path, detect.Speed, detect.Sequence, detect.Logic, detect.Channel, detect.Replay},
}

// CompleteSpec validates a spec and fills in its defaults. It connects to nothing.
func CompleteSpec(spec store.MachineSpec) (store.MachineSpec, error) {
	spec.Name, spec.Group = cmp.Or(strings.TrimSpace(spec.Name), spec.ID), strings.TrimSpace(spec.Group)
	spec.ID = cmp.Or(spec.ID, domain.IDFromName(spec.Name))
	switch {
	case spec.Name == "":
		return spec, domain.InvalidField("name", "a name is required")
	case !(spec.RunMinutes >= 0 && spec.RunMinutes <= 24*60):
		return spec, domain.InvalidField("run_minutes", "%v is out of range, expected 0 to 1440", spec.RunMinutes)
	case !(spec.BusyWatts >= 0 && spec.BusyWatts <= 1e6):
		return spec, domain.InvalidField("busy_watts", "%v is out of range, expected 0 to a million", spec.BusyWatts)
	}
	err := completeDevices(&spec)
	return spec, cmp.Or(
		domain.ValidateLength("name", spec.Name, domain.MaxNameBytes), domain.ValidateLength("group", spec.Group, domain.MaxNameBytes), err,
		domain.WrapField("tolerances", spec.Tolerances.Validate()),
		domain.WrapField("id", bus.ValidateName(spec.ID)), domain.WrapField("collector", bus.ValidateName(spec.Collector)))
}

func completeDevices(spec *store.MachineSpec) error {
	var devices []*device.Device
	urls := []string{}
	for i, url := range spec.Devices {
		if url = strings.TrimSpace(url); url == "" {
			continue
		}
		opened, err := openDevice(url)
		if err != nil {
			return &domain.FieldError{Key: "devices", Index: i, Err: domain.Invalid("%w", err)}
		}
		devices, urls = append(devices, opened), append(urls, url)
	}
	if spec.Devices = urls; len(urls) == 0 {
		switch spec.Collector = bus.PushCollector; {
		case spec.Kind != recording.Printer && spec.Kind != recording.Robot:
			return domain.InvalidField("devices", "give the machine's devices, or its kind (printer or robot) if its samples will be pushed")
		case spec.Pause:
			return domain.InvalidField("pause", "a machine whose samples are pushed cannot be paused")
		case spec.SlicerUploads:
			return domain.InvalidField("slicer_uploads", "a machine whose samples are pushed cannot be sent jobs")
		}
		return nil
	}
	if spec.Collector == "" || spec.Collector == bus.PushCollector {
		spec.Collector = bus.LocalCollector
	}
	captured, err := capture.New(capture.Config{Devices: devices})
	switch {
	case err != nil:
		return domain.WrapField("devices", err)
	case spec.Kind != "" && spec.Kind != captured.Kind():
		return domain.InvalidField("devices", "these devices are a %s's, not a %s's", captured.Kind(), spec.Kind)
	case spec.SlicerUploads && !slices.ContainsFunc(devices, (*device.Device).CanUpload):
		return domain.InvalidField("slicer_uploads", "jobs from slicers can be passed on only to Moonraker, OctoPrint or PrusaLink")
	case spec.Pause && !captured.CanPause():
		return domain.InvalidField("pause", "none of these devices can pause the machine")
	}
	spec.Kind = captured.Kind()
	if slices.ContainsFunc(spec.PauseCauses, func(cause detect.Cause) bool { return !slices.Contains(Causes[spec.Kind], cause) }) {
		return domain.InvalidField("pause_causes", "%.40q is invalid, expected any of %v", spec.PauseCauses, Causes[spec.Kind])
	}
	return nil
}

func applySpec(row *store.Machine, spec store.MachineSpec) error {
	spec.Kind = cmp.Or(spec.Kind, row.Kind)
	spec, err := CompleteSpec(spec)
	if err != nil {
		return err
	}
	if row.Kind != "" && spec.Kind != row.Kind {
		return domain.Conflict("%s is a %s, and cannot become a %s", row.Name, row.Kind, spec.Kind)
	}
	row.MachineSpec = spec
	return nil
}

// The collector names that a spec gets by default.
const (
	LocalCollector = bus.LocalCollector
	PushCollector  = bus.PushCollector
)
