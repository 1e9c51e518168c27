package cli

import (
	"fmt"
	"maps"
	"strings"
	"time"
	_ "time/tzdata" // --timezone must work where the system has no zone files

	"github.com/spf13/cobra"

	"github.com/tellwatt/tellwatt/recording/fileio"
)

// readFlags are the flags that say how to read recordings.
type readFlags struct {
	columns, channels              []string
	zone, dateOrder, decimal, unit string
}

func (f *readFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.columns, "column", nil, "read a standard column from another, as `j1=NAME` (repeatable)")
	flags.StringArrayVar(&f.channels, "channel", nil, "also check the robot signal in the column `NAME` (repeatable)")
	f.addFormat(cmd)
}

// addFormat adds only the flags that resolve ambiguous dates and numbers.
func (f *readFlags) addFormat(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.zone, "timezone", "UTC", "the `ZONE` of dates that name none, such as Europe/Berlin or Local")
	flags.StringVar(&f.dateOrder, "date-order", "", "how to read 01/02/2026: `dmy or mdy`")
	flags.StringVar(&f.decimal, "decimal", "", "the decimal mark in numbers such as 1,234: `point or comma`")
	flags.StringVar(&f.unit, "unit", "", "the unit of a meter's values: `W, kW, mW, Wh or kWh`")
}

// overrideOptions returns the options stored in a model, overridden by the flags.
func (f *readFlags) overrideOptions(stored fileio.Options) (fileio.Options, error) {
	options := stored
	options.DateOrder, options.Decimal, options.Unit = f.dateOrder, f.decimal, f.unit
	var err error
	if options.Zone, err = time.LoadLocation(f.zone); err != nil {
		return options, fmt.Errorf("--timezone: %w", err)
	}
	if len(f.channels) > 0 {
		options.Channels = f.channels
	}
	options.Columns = map[string]string{}
	maps.Copy(options.Columns, stored.Columns)
	for _, mapping := range f.columns {
		standard, name, ok := strings.Cut(mapping, "=")
		if !ok || name == "" {
			return options, fmt.Errorf("--column %s: write it as STANDARD=NAME, such as j1=shoulder", mapping)
		}
		options.Columns[strings.ToLower(standard)] = name
	}
	return options, nil
}
