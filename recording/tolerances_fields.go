package recording

import (
	"fmt"
	"strings"
)

// ToleranceField is one of the values in a Tolerances.
type ToleranceField struct {
	// Key is its name in JSON and YAML, and Name its name for people.
	Key, Name, Unit string
	Max             float64
	Value           *float64
}

// Fields lists the values of t.
func (t *Tolerances) Fields() []ToleranceField {
	return []ToleranceField{
		{"nozzle", "nozzle", "°C", 100, &t.Nozzle}, {"bed", "bed", "°C", 100, &t.Bed}, {"fan", "fan", "%", 100, &t.Fan},
		{"speed", "speed", "%", 400, &t.Speed}, {"flow", "flow", "%", 100, &t.Flow}, {"z_offset", "Z offset", "mm", 2, &t.ZOffset},
	}
}

// Validate returns an error for a value that is out of range.
func (t Tolerances) Validate() error {
	for _, field := range t.Fields() {
		if !(*field.Value >= 0 && *field.Value <= field.Max) {
			return fmt.Errorf("the tolerance %s is %v, expected 0 to %v %s", field.Key, *field.Value, field.Max, field.Unit)
		}
	}
	return nil
}

// String lists the values that are not 0, as in "nozzle ±5 °C, flow ±2 %".
func (t Tolerances) String() string {
	var parts []string
	for _, field := range t.Fields() {
		if *field.Value != 0 {
			parts = append(parts, fmt.Sprintf("%s ±%v %s", field.Name, *field.Value, field.Unit))
		}
	}
	return strings.Join(parts, ", ")
}
