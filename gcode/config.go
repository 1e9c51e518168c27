package gcode

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tellwatt/tellwatt/internal/textfile"
)

// MaxConfigBytes is the size above which ParseConfig refuses its input.
const MaxConfigBytes = 8 << 20

// ErrNotConfig is returned for input that contains no checked setting and no macro.
var ErrNotConfig = errors.New("found no settings of a Klipper printer.cfg or a Marlin M503 response")

// Config is the checked subset of a printer's settings. It holds no secrets and is immutable.
type Config struct {
	Flavor Flavor `json:"flavor"`
	// Settings maps a lower-case "section.key", such as "extruder.rotation_distance", to its value.
	Settings map[string]string `json:"settings"`
	// Macros maps an upper-case macro name to the SHA-256 hash of its body, in hex.
	Macros map[string]string `json:"macros,omitempty"`
	// Callees maps a macro name to the sorted names of the other macros that its body references.
	Callees map[string][]string `json:"callees,omitempty"`
	// HasIncludes is set if the source had unresolved [include] sections, so that any absent key may be set there.
	HasIncludes bool `json:"has_includes,omitzero"`
	// HasAllMacros is set if a macro that is absent from Macros is known to be undefined.
	HasAllMacros bool `json:"has_all_macros,omitzero"`
}

// ParseConfig reads Klipper's printer.cfg, or Marlin's response to M503. It opens no included file.
// An error never quotes the input, which may contain secrets.
func ParseConfig(r io.Reader) (*Config, error) { return readConfig(r, "") }

// OpenConfig is ParseConfig for a file, and also reads those of its [include] files that exist.
// Like Klipper, it rejects a malformed number, which ParseConfig keeps so that Diff reports it.
func OpenConfig(path string) (*Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	config, err := readConfig(file, filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for _, key := range slices.Sorted(maps.Keys(config.Settings)) {
		_, option := splitKey(key)
		if _, ok := parseRatio(config.Settings[key]); !ok && !slices.Contains([]string{"kinematics", "sensor_type", "control"}, option) {
			return nil, fmt.Errorf("%s: %s is not a number", path, key)
		}
	}
	return config, nil
}

// readConfig resolves includes relative to directory, unless that is empty.
func readConfig(r io.Reader, directory string) (config *Config, err error) {
	text, err := readConfigText(r)
	if err != nil {
		return nil, err
	}
	if klipperSectionLine.MatchString(text) {
		config, err = parseKlipperConfig(text, directory)
	} else {
		config, err = parseMarlinConfig(text)
	}
	if err == nil && len(config.Settings)+len(config.Macros) == 0 && !config.HasIncludes && !config.HasAllMacros {
		return nil, ErrNotConfig
	}
	return config, err
}

func readConfigText(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(textfile.Decode(r), MaxConfigBytes+1))
	if len(data) > MaxConfigBytes {
		return "", fmt.Errorf("the configuration exceeds %d MiB", MaxConfigBytes>>20)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), err
}

// Text returns a printer.cfg from which ParseConfig reads an equal Config.
func (c *Config) Text() []byte {
	var text bytes.Buffer
	if c.Flavor == Marlin {
		c.writeMarlin(&text)
	} else {
		c.writeKlipper(&text)
	}
	return text.Bytes()
}

// Number returns a setting's numeric value. It reports false if config is nil, or the setting is
// absent or not a finite number.
func (c *Config) Number(key string) (float64, bool) {
	if c == nil {
		return 0, false
	}
	value, err := strconv.ParseFloat(c.Settings[key], 64)
	return value, err == nil && !math.IsNaN(value) && !math.IsInf(value, 0)
}

// limit returns a setting as a field of Limits, or fallback if it is absent or out of range.
func (c *Config) limit(key string, fallback float64) float64 {
	if value, ok := c.Number(key); ok && value >= 0 && value < maxNumber {
		return max(value, explicitZero)
	}
	return fallback
}

// Limits returns the planner's limits. A field is zero if c is nil or does not determine it.
func (c *Config) Limits() Limits {
	switch {
	case c == nil:
		return Limits{}
	case c.Flavor == Marlin:
		return c.marlinLimits()
	}
	return c.klipperLimits()
}

// Reaches reports whether executing command runs macro, directly or through other macros.
// Both names are in upper case, as Command.Name returns them. It is nil-safe.
func (c *Config) Reaches(command, macro string) bool {
	visited := map[string]bool{command: true}
	for pending := []string{command}; c != nil && len(pending) > 0; pending = pending[1:] {
		for _, callee := range c.Callees[pending[0]] {
			if !visited[callee] {
				visited[callee], pending = true, append(pending, callee)
			}
		}
	}
	return visited[macro]
}

// ConfigChange is one difference between a pinned configuration and a later one.
type ConfigChange struct {
	// Key is a key of Config.Settings, "gcode_macro NAME" or "firmware".
	Key string `json:"key"`
	// Old and New are values, or hashes for a macro. Empty means undefined or the firmware's default.
	Old string `json:"old"`
	New string `json:"new"`
	// AltersPart distinguishes an alert from a notice. A macro alters the part only if the job calls it.
	AltersPart bool `json:"alters_part"`
	// Macro is the name of the changed macro, or empty for a setting.
	Macro string `json:"macro,omitempty"`
}

// Diff returns the changes from pinned to c, settings first, each group sorted by key. A key that
// is absent from a partial configuration is not compared. The result is empty if either is nil.
func (c *Config) Diff(pinned *Config) []ConfigChange {
	if c == nil || pinned == nil {
		return nil
	}
	if c.Flavor != pinned.Flavor {
		return []ConfigChange{{Key: "firmware", Old: string(pinned.Flavor), New: string(c.Flavor), AltersPart: true}}
	}
	var changes []ConfigChange
	for _, key := range unionKeys(pinned.Settings, c.Settings) {
		before, beforeKnown := pinned.effectiveValue(key)
		after, afterKnown := c.effectiveValue(key)
		if beforeKnown && afterKnown && !equalValues(before, after) {
			section, option := splitKey(key)
			alters := slices.Contains(partOptions, option) || isSensorSection(section)
			changes = append(changes, ConfigChange{Key: key, Old: before, New: after, AltersPart: alters})
		}
	}
	for _, name := range unionKeys(pinned.Macros, c.Macros) {
		before, after := pinned.Macros[name], c.Macros[name]
		if before != after && (before != "" || pinned.HasAllMacros) && (after != "" || c.HasAllMacros) {
			changes = append(changes, ConfigChange{Key: "gcode_macro " + name, Old: before, New: after, AltersPart: true, Macro: name})
		}
	}
	return changes
}

// partOptions are the options that scale motion, extrusion or measured temperature.
var partOptions = strings.Fields(`rotation_distance gear_ratio full_steps_per_rotation step_distance steps_per_mm
	sensor_type pullup_resistor inline_resistor nozzle_diameter filament_diameter`)

func unionKeys(a, b map[string]string) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

func splitKey(key string) (section, option string) {
	section, option, _ = strings.CutLast(key, ".")
	return section, option
}

func equalValues(a, b string) bool {
	x, okX := parseRatio(a)
	y, okY := parseRatio(b)
	return strings.EqualFold(a, b) || okX && okY && math.Abs(x-y) <= 1e-9*math.Abs(x)
}

// parseRatio evaluates a number, or a gear ratio such as "57:11, 2:1".
func parseRatio(text string) (float64, bool) {
	product := 1.0
	for stage := range strings.SplitSeq(text, ",") {
		numerator, denominator, _ := strings.Cut(stage, ":")
		x, errX := strconv.ParseFloat(strings.TrimSpace(numerator), 64)
		y, errY := strconv.ParseFloat(cmp.Or(strings.TrimSpace(denominator), "1"), 64)
		if errX != nil || errY != nil {
			return 0, false
		}
		product *= x / y
	}
	return product, !math.IsInf(product, 0)
}
