package printsim

import (
	"maps"
	"math"
	"strconv"

	"github.com/tellwatt/tellwatt/gcode"
)

// firmware holds the motion settings of one build.
type firmware struct {
	limits gcode.Limits
	// config is nil for Marlin, whose host does not request its settings.
	config *gcode.Config
	// clockFactor scales each move's duration, and overheadSeconds is added to it.
	clockFactor, overheadSeconds float64
}

func newFirmware(setup Setup) firmware {
	build := newRandomStream(setup.Build, "motion")
	f := firmware{clockFactor: build.perturb(1, 0.001), overheadSeconds: build.uniform(0, 0.0002)}
	limits := &f.limits
	switch {
	case setup.Klipper:
		limits.Accel, limits.SquareCornerSpeed = 500*math.Round(build.uniform(3, 10)), math.Round(build.uniform(4, 8))
	case build.bernoulli(0.5):
		limits.Cornering, limits.Deviation = gcode.JunctionDeviation, build.uniform(0.02, 0.1)
	default:
		jerk := math.Round(build.uniform(7, 12))
		limits.Cornering, limits.Jerk = gcode.ClassicJerk, gcode.Axes{jerk, jerk, 0.4, 5}
	}
	if !setup.Klipper {
		accel := 500 * math.Round(build.uniform(1, 6))
		limits.Accel, limits.TravelAccel, limits.RetractAccel = accel, accel, accel
	}
	speed := 50 * math.Round(build.uniform(3, 10))
	limits.AxisSpeed = gcode.Axes{speed, speed, 5 * math.Round(build.uniform(1, 4)), 5 * math.Round(build.uniform(5, 24))}
	if setup.Klipper {
		f.config = newKlipperConfig(setup, limits)
		f.limits = f.config.Limits()
	}
	return f
}

// newKlipperConfig returns the printer.cfg of a build.
func newKlipperConfig(setup Setup, limits *gcode.Limits) *gcode.Config {
	format := func(value float64) string { return strconv.FormatFloat(round(value, 1000), 'f', -1, 64) }
	heaterOptions := func(c controller) map[string]string {
		if c.onOff {
			return map[string]string{"sensor_type": "Generic 3950", "control": "watermark"}
		}
		// Klipper's PID terms are scaled to an output of 255.
		kp := 255 * c.gain
		return map[string]string{
			"sensor_type": "Generic 3950", "control": "pid",
			"pid_kp": format(kp), "pid_ki": format(kp / c.integralTime), "pid_kd": format(kp * c.derivativeTime),
		}
	}
	// A controller's terms do not depend on the random stream.
	build, stock := newRandomStream(setup.Build, "hardware"), gcode.StockLimits(gcode.Klipper)
	extruder := heaterOptions(newHotEnd(setup, build).control)
	maps.Copy(extruder, map[string]string{
		"rotation_distance": "22.679", "nozzle_diameter": "0.4", "filament_diameter": "1.75",
		"max_extrude_only_velocity": format(limits.AxisSpeed[3]), "max_extrude_only_accel": format(stock.AxisAccel[3]),
	})
	return gcode.NewKlipperConfig(map[string]map[string]string{
		"printer": {
			"kinematics": "cartesian", "max_velocity": format(min(limits.AxisSpeed[0], stock.Speed)), "max_accel": format(limits.Accel),
			"square_corner_velocity": format(limits.SquareCornerSpeed), "minimum_cruise_ratio": format(stock.CruiseRatio),
			"max_z_velocity": format(limits.AxisSpeed[2]), "max_z_accel": format(stock.AxisAccel[2]),
		},
		"extruder":                extruder,
		"heater_bed":              heaterOptions(newBed(setup, build).control),
		"gcode_arcs":              {},
		"firmware_retraction":     {"retract_length": "3", "retract_speed": "45", "unretract_speed": "8"},
		"gcode_macro PRINT_START": {"gcode": "G28\nM190 S{params.BED}\nBED_MESH_CALIBRATE\nM109 S{params.EXTRUDER}"},
		"gcode_macro PRINT_END":   {"gcode": "TURN_OFF_HEATERS\nM107\nM84"},
	})
}
