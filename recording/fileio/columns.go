package fileio

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tellwatt/tellwatt/internal/textfile/table"
	"github.com/tellwatt/tellwatt/recording"
)

// columnAliases holds the alternative headings of the standard columns, in order of preference.
var columnAliases = map[string][]string{
	"time":          table.TimeNames,
	"watts":         {"power", "activepower", "realpower", "apower", "watt", "w", "kw", "p", "powerconsumption"},
	"line":          {"linenumber", "lineno", "gcodeline"},
	"nozzle":        {"nozzletemp", "nozzletemperature", "hotend", "hotendtemp", "extruder", "extrudertemp", "tool0"},
	"nozzle_target": {"targetnozzle", "nozzlesetpoint", "nozzletargettemp", "hotendtarget", "extrudertarget", "tool0target"},
	"bed":           {"bedtemp", "bedtemperature", "heaterbed"},
	"bed_target":    {"targetbed", "bedsetpoint", "bedtargettemp", "heaterbedtarget"},
	"nozzle_duty":   {"nozzlepwm", "hotendduty", "extruderduty", "extruderpwm"},
	"bed_duty":      {"bedpwm", "heaterbedduty", "heaterbedpwm"},
	"fan":           {"partfan", "fanspeed"},
	"speed_factor":  {},
	"flow_factor":   {"extrudefactor"},
	"z_offset":      {},
	"filament":      {"filamentused"},
	"excluded":      {"excludedobjects"},
	"state":         {"status"},
	"override":      {"speedoverride", "feedoverride", "feedrateoverride", "pathfeedrateoverride"},
	"part":          {"partid", "partnumber", "serial", "serialnumber"},
	"input":         {"input1"},
	"x":             {"tcpx", "toolx", "posx", "positionx", "xpos"},
	"y":             {"tcpy", "tooly", "posy", "positiony", "ypos"},
	"z":             {"tcpz", "toolz", "posz", "positionz", "zpos"},
}

var (
	jointPrefixes = []string{"j", "joint", "q", "axis", "a", "actualq"}
	numberedName  = regexp.MustCompile(`^(j|input)[1-9]\d*$`)
)

func (o Options) validate() error {
	for _, name := range slices.Sorted(maps.Keys(o.Columns)) {
		if columnAliases[name] == nil && !numberedName.MatchString(name) {
			return fmt.Errorf("--column %s=...: %q is not a standard column (j1, j2, ..., input2, ..., %s)",
				name, name, strings.Join(slices.Sorted(maps.Keys(columnAliases)), ", "))
		}
	}
	return nil
}

// columnNames returns the headings that a standard column may have in a file.
func (o Options) columnNames(standard string) []string {
	return o.withMapping(standard, append([]string{standard}, columnAliases[standard]...))
}

func (o Options) withMapping(standard string, defaults []string) []string {
	mapped, isMapped := o.Columns[standard]
	switch {
	case !isMapped:
		return defaults
	case o.ColumnsOptional:
		return append([]string{mapped}, defaults...)
	}
	return []string{mapped}
}

// jointNames returns the headings that a joint may have, given that some files count from 0.
func (o Options) jointNames(columns table.Columns, joint int) []string {
	// A heading such as "Axis #1" that is read as a channel is not a joint.
	columns = slices.DeleteFunc(slices.Clone(columns), func(column table.Column) bool { return table.Columns{column}.Has(o.Channels...) })
	var columnNames []string
	for _, prefix := range jointPrefixes {
		first := 1
		if columns.Has(prefix + "0") {
			first = 0
		}
		// All joints share one prefix, so that an unrelated column cannot match.
		if columns.Has(prefix+strconv.Itoa(first)) || columns.Has(prefix+strconv.Itoa(first+1)) {
			columnNames = []string{prefix + strconv.Itoa(first+joint)}
			break
		}
	}
	return o.withMapping(recording.JointName(joint), columnNames)
}

// field is a numeric column, or one that the file lacks.
type field struct {
	column     int
	conversion table.Conversion
}

// columnFinder finds a table's columns and keeps the first error.
type columnFinder struct {
	rows    *table.Reader
	options Options
	err     error
}

// findColumn returns a standard column's index, or -1. One that the user mapped must exist.
func (f *columnFinder) findColumn(standard string, names []string) int {
	findColumn, err := f.rows.Find(names...)
	if mapped, isMapped := f.options.Columns[standard]; isMapped && findColumn < 0 && err == nil {
		err = f.rows.LineError(fmt.Errorf("there is no column %q to read as %s", mapped, standard))
	}
	f.fail(err)
	return findColumn
}

func (f *columnFinder) findStandard(standard string) int {
	return f.findColumn(standard, f.options.columnNames(standard))
}

func (f *columnFinder) newField(findColumn int, dimension table.Dimension) field {
	conversion, err := f.rows.Conversion(findColumn, dimension)
	f.fail(err)
	return field{findColumn, conversion}
}

func (f *columnFinder) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}
