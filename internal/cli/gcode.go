package cli

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/tellwatt/tellwatt/gcode"
)

func init() { register(newGCodeCommand) }

func newGCodeCommand() *cobra.Command {
	var (
		options    gcode.Options
		asJSON     bool
		configPath string
	)
	cmd := &cobra.Command{
		Use:     "gcode FILE",
		Short:   "Summarise a job: layers, filament, path and time",
		Long:    "Summarise a .gcode, .bgcode or .gcode.3mf file, gzipped or not, as tellwatt reads it.",
		Example: "  tellwatt gcode part.gcode\n  tellwatt gcode --config printer.cfg part.gcode\n  tellwatt gcode --plate 2 --json parts.gcode.3mf",
		Args:    requireArgs("one job", cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			if configPath != "" {
				config, err := gcode.OpenConfig(configPath)
				if err != nil {
					return err
				}
				if options.Config = config; config.HasIncludes {
					cmd.PrintErrf("%s: an included file was not found, so its settings are not applied\n", configPath)
				}
			}
			job, err := gcode.Open(args[0], options)
			if err != nil {
				return err
			}
			if asJSON {
				return newJSONEncoder(cmd).Encode(job.Info())
			}
			return printJobInfo(cmd.OutOrStdout(), job.Info())
		},
	}
	cmd.Flags().StringVar((*string)(&options.Flavor), "flavor", "", "marlin, klipper or reprap (default: as the file says)")
	cmd.Flags().StringVar(&configPath, "config", "", "take the limits from Klipper's printer.cfg, or a saved response to M503")
	cmd.Flags().IntVar(&options.Plate, "plate", 0, "the plate of a .gcode.3mf (default: the first)")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printJobInfo(out io.Writer, info gcode.Info) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if info.Slicer != "" {
		fmt.Fprintf(w, "Slicer\t%s\n", info.Slicer)
	}
	fmt.Fprintf(w, "Flavour\t%s\nCommands\t%d\nLayers\t%d\n", info.Flavor, info.Commands, info.Layers)
	fmt.Fprintf(w, "Filament\t%.1f mm\nPath\t%.1f mm\n", info.Filament, info.Path)
	const longest = 1e9
	duration := time.Duration(min(info.Seconds, longest) * float64(time.Second))
	fmt.Fprintf(w, "Time\t%s, without heating\n", duration.Round(time.Second))
	if info.FirstLine > 0 {
		fmt.Fprintf(w, "Printing\tlines %d to %d of %d\n", info.FirstLine, info.LastLine, info.Lines)
	}
	printTargets(w, "Nozzle", info.Nozzle)
	printTargets(w, "Bed", info.Bed)
	return w.Flush()
}

func printTargets(w io.Writer, heater string, targets gcode.Range) {
	if targets.Min < targets.Max {
		fmt.Fprintf(w, "%s\t%g to %g °C\n", heater, targets.Min, targets.Max)
	} else if targets.Max > 0 {
		fmt.Fprintf(w, "%s\t%g °C\n", heater, targets.Max)
	}
}
