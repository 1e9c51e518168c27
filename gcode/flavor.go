package gcode

import (
	"fmt"
	"regexp"
	"strings"
)

// Flavor is a family of firmware. The same command can mean different things in each.
type Flavor string

// The flavours.
const (
	Marlin  Flavor = "marlin"
	Klipper Flavor = "klipper"
	RepRap  Flavor = "reprap"
)

// ParseFlavor reads a flavour's name in any letter case. An empty name gives the empty Flavor.
func ParseFlavor(name string) (Flavor, error) {
	switch flavor := Flavor(strings.ToLower(name)); flavor {
	case "", Marlin, Klipper, RepRap:
		return flavor, nil
	}
	return "", fmt.Errorf("%q is not a G-code flavour (use %s, %s or %s)", name, Marlin, Klipper, RepRap)
}

// slicerFlavor reads the name that a slicer gives a flavour, in lower case.
func slicerFlavor(name string) Flavor {
	switch {
	case strings.Contains(name, "klipper"):
		return Klipper
	case strings.HasPrefix(name, "reprap") && !strings.Contains(name, "marlin"):
		return RepRap
	}
	return Marlin
}

// vendor identifies a fork of Marlin that interprets some commands differently.
type vendor uint8

const (
	genericVendor vendor = iota
	// prusaAVR is the firmware of the MK2 to MK3S+. The MK3.5 and later run Marlin 2.
	prusaAVR
	bambuLab
)

var prusaAVRModel = regexp.MustCompile(`(?i)(^|[\s"])MK(2(\.5)?|3)($|[^.0-9])|^\s*P\s*(20)?(200|201|250|252|300|302)\b`)

// detectVendor reads a slicer's printer_model, or the parameter of M862.3.
func detectVendor(model []byte) vendor {
	switch {
	case hasPrefixFold(model, "Bambu"):
		return bambuLab
	case prusaAVRModel.Match(model):
		return prusaAVR
	}
	return genericVendor
}

// dialect is what must be known of a job before its first command can be interpreted.
type dialect struct {
	flavor Flavor
	vendor vendor
	// config is nil if the printer's settings are unknown.
	config   *Config
	diameter float64
	// volumetric and initialRelativeE are modes that the job assumes without setting them.
	volumetric, initialRelativeE bool
}

// detectRelativeExtrusion reports whether the job leaves M83 to its start macro: in absolute mode,
// over a quarter of its first extruding moves would retract.
func (j *Job) detectRelativeExtrusion() bool {
	const sample = 200
	in := newInterpreter(j.text(), j.dialect)
	moves, reverseCount := 0, 0
	for n := 0; n < 10*sample && moves < sample && !in.extrusionModeSet && in.next(); n++ {
		if c := &in.command; c.Length > 0 && c.Filament != 0 {
			moves++
			if c.Filament < 0 {
				reverseCount++
			}
		}
	}
	return moves == sample && reverseCount > sample/4
}
