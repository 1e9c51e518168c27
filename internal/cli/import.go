package cli

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/tellwatt/tellwatt/internal/capture/importer"
	"github.com/tellwatt/tellwatt/internal/textfile/table"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

func init() { register(newImportCommand) }

type importFlags struct {
	importer.Options
	read              readFlags
	outputPath, start string
}

func newImportCommand() *cobra.Command {
	var f importFlags
	cmd := &cobra.Command{
		Use:   "import -o PATH FILE...",
		Short: "Turn logs and exports into recordings",
		Long: `Turn logs and exports into recordings. Each file's content decides its format.

For a printer, give a meter's export (Home Assistant, Shelly, or any table of power
or energy), the printer's logs (klippy.log or OctoPrint's serial.log) and the job.
Each print becomes one directory.

For a robot, give one Universal Robots RTDE CSV, rostopic CSV, ROS 2 MCAP bag
or file of MTConnect documents. It becomes one CSV file.`,
		Example: `  tellwatt import -o prints history.csv klippy.log part.gcode
  tellwatt import -o prints --timezone Europe/Berlin history.csv serial.log *.gcode
  tellwatt import -o cell.csv bag_0.mcap`,
		Args: requireArgs("a file to import", cobra.MinimumNArgs(1)),
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.outputPath, "output", "o", "", "the new directory for a printer, or CSV file for a robot, at `PATH`")
	flags.StringVar(&f.Pick, "pick", "", "the `NAME` of the series, column, topic or device to read, if there are several")
	flags.StringSliceVar(&f.Joints, "joints", nil, "a ROS robot's joint `NAMES`, from base to tool")
	flags.StringVar(&f.start, "start", "", "the `TIME` of an undated klippy.log's first Stats line, as 2026-03-01T09:00:00+01:00")
	flags.StringArrayVar(&f.Channels, "channel", nil, "also keep the MTConnect data item `NAME` (repeatable)")
	flags.BoolVar(&f.Whole, "whole", false, "keep a lone meter file as one recording, and do not look for prints")
	f.read.addFormat(cmd)
	return cmd
}

func (f *importFlags) run(cmd *cobra.Command, args []string) error {
	if f.outputPath == "" {
		return errors.New("import needs -o PATH, where the recordings go")
	}
	if _, err := os.Lstat(f.outputPath); err == nil {
		return fmt.Errorf("%s exists, and import overwrites nothing; choose another name", f.outputPath)
	}
	read, err := f.read.overrideOptions(fileio.Options{})
	if err != nil {
		return err
	}
	f.Unit = read.Unit
	if f.Format = (table.Format{DateOrder: read.DateOrder, Decimal: read.Decimal}); cmd.Flags().Changed("timezone") {
		f.Zone = read.Zone
	}
	if f.start != "" {
		if f.Start, err = time.Parse(time.RFC3339, f.start); err != nil {
			return fmt.Errorf("--start %s: write it as 2026-03-01T09:00:00+01:00", f.start)
		}
	}
	result, err := importer.Import(cmd.Context(), args, f.outputPath, f.Options)
	if err != nil {
		return err
	}
	for _, note := range result.Notes {
		fmt.Fprintln(cmd.ErrOrStderr(), note)
	}
	for _, path := range result.Paths {
		fmt.Fprintln(cmd.OutOrStdout(), path)
	}
	return nil
}
