// Package importer converts logs and exports to recordings.
package importer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tellwatt/tellwatt/internal/textfile/table"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

// Options supply what the files do not state.
type Options struct {
	// Format's Zone must be nil unless the user named one.
	table.Format
	// Pick names the series, column, topic or device to read, where a file has several.
	Pick string
	// Unit is that of a meter's values: W, kW, mW, Wh or kWh.
	Unit string
	// Joints lists a ROS robot's joints from base to tool.
	Joints []string
	// Channels names further data items of an MTConnect device.
	Channels []string
	// Start is the time of a klippy.log's first Stats line.
	Start time.Time
	// Whole keeps a meter's file as one recording.
	Whole bool
}

func (o Options) meterOptions() fileio.Options {
	options := fileio.Options{Zone: o.Zone, DateOrder: o.DateOrder, Decimal: o.Decimal, Unit: o.Unit}
	if o.Pick != "" {
		options.Columns = map[string]string{"watts": o.Pick}
	}
	return options
}

// Result describes a successful import.
type Result struct {
	// Paths lists the recordings.
	Paths []string
	// Notes lists what was assumed or left out.
	Notes []string
}

type importer struct {
	ctx context.Context
	Options
	Result
	// meter holds the power readings, on whose clock a log must be. It is nil without a meter file.
	meter []fileio.Reading
}

func (m *importer) addNote(format string, args ...any) {
	m.Notes = append(m.Notes, fmt.Sprintf(format, args...))
}

// Import detects each file's format from its content and writes recordings at outputPath, which
// must not exist. It takes one robot log, or a printer's meter export, logs and jobs. If it fails,
// it leaves no output.
func Import(ctx context.Context, paths []string, outputPath string, options Options) (Result, error) {
	m := &importer{ctx: ctx, Options: options}
	inputs := make([]input, len(paths))
	for i, path := range paths {
		var err error
		if inputs[i], err = detectFormat(path, options); err != nil {
			return Result{}, err
		}
	}
	var err error
	switch robotIndex := slices.IndexFunc(inputs, func(in input) bool { return in.readRobot != nil }); {
	case robotIndex < 0:
		err = m.importPrints(inputs, outputPath)
	case len(inputs) > 1:
		err = fmt.Errorf("%s is a robot's log, which is imported by itself", inputs[robotIndex].path)
	default:
		err = m.importRobot(inputs[0], outputPath)
	}
	return m.Result, err
}
