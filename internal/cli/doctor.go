package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2/maybe"
	"github.com/spf13/cobra"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/internal/capture"
	"github.com/tellwatt/tellwatt/internal/capture/doctor"
	"github.com/tellwatt/tellwatt/internal/report"
	"github.com/tellwatt/tellwatt/recording"
)

func init() { register(newDoctorCommand) }

type doctorCommand struct {
	jobs        jobsFlag
	duration    time.Duration
	calibration string
	json        bool
}

func newDoctorCommand() *cobra.Command {
	var c doctorCommand
	cmd := &cobra.Command{
		Use:   "doctor DEVICE...",
		Short: "Say what a machine's devices really deliver, and what to change",
		Long: "Listen to a machine's devices, and say what they really deliver and what to change.\n" +
			"It commands nothing. It exits 1 if the machine cannot be watched as it is set up.\n\n" + deviceHelp(),
		Example: "  tellwatt doctor shelly://plug.example moonraker://printer.example\n  tellwatt doctor --calibration " + doctor.CalibrationName,
		RunE:    c.run,
	}
	flags := cmd.Flags()
	flags.DurationVar(&c.duration, "duration", 30*time.Second, "the `TIME` to listen for")
	flags.StringVar(&c.calibration, "calibration", "", "write a short print to train on to `FILE.stl`")
	flags.BoolVar(&c.json, "json", false, "print the report as JSON")
	c.jobs.add(cmd)
	return cmd
}

func (c *doctorCommand) run(cmd *cobra.Command, args []string) error {
	if c.duration <= 0 || c.duration > doctor.MaxDuration {
		return fmt.Errorf("--duration must be above 0 and at most %v", doctor.MaxDuration)
	}
	if c.calibration != "" {
		if err := c.writeCalibration(cmd); err != nil || len(args) == 0 {
			return err
		}
	}
	examined, err := c.examine(cmd, args)
	if err != nil {
		return err
	}
	if c.json {
		err = newJSONEncoder(cmd).Encode(examined)
	} else {
		printExamination(cmd.OutOrStdout(), examined)
	}
	if err == nil && examined.HasProblem() {
		return exitCode(1)
	}
	return err
}

func (c *doctorCommand) writeCalibration(cmd *cobra.Command) error {
	if !strings.HasSuffix(strings.ToLower(c.calibration), ".stl") {
		return errors.New("--calibration needs a file name that ends in .stl")
	}
	if err := maybe.WriteFile(c.calibration, doctor.Calibration(), 0o644); err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %s. Slice it as usual, trust the G-code with `tellwatt job add`, and print it from cold while `tellwatt record` runs.\n", c.calibration)
	return nil
}

func (c *doctorCommand) examine(cmd *cobra.Command, args []string) (doctor.Report, error) {
	config := capture.Config{ListenOnly: true}
	var err error
	if config.Devices, err = openDevices(args); err != nil {
		return doctor.Report{}, err
	}
	if len(config.Devices) == 0 {
		return doctor.Report{}, errors.New("doctor needs at least one device, or --calibration (see tellwatt doctor --help)")
	}
	// Without a directory there are no trusted jobs, which the report says.
	config.Jobs, _ = c.jobs.open()
	machine, err := capture.New(config)
	if err != nil {
		return doctor.Report{}, err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Listening for %v.\n", c.duration)
	if len(config.Devices) > 1 && slices.ContainsFunc(config.Devices, func(d *device.Device) bool { return d.Source() == recording.Host }) {
		fmt.Fprintln(cmd.ErrOrStderr(), "To see whether the meter is on this printer, set its bed to 60 °C in about five seconds.")
	}
	ctx, cancel := context.WithCancel(cmd.Context())
	stopped := make(chan error)
	go func() { stopped <- machine.Run(ctx, func(capture.Event) error { return nil }) }()
	examined := doctor.Diagnose(ctx, machine, c.duration)
	cancel()
	return examined, <-stopped
}

func printExamination(out io.Writer, examined doctor.Report) {
	for _, d := range examined.Devices {
		facts := fmt.Sprintf("%s, %d readings, %.3g a second, gaps: %d", d.Health, d.Readings, d.Rate, d.Gaps)
		if d.Refresh > 0 {
			facts += fmt.Sprintf(", a new value every %.2g s", d.Refresh)
		}
		if d.Delay != nil {
			facts += fmt.Sprintf(", delay %.2g s", *d.Delay)
		}
		if d.ClockOffset != nil {
			facts += fmt.Sprintf(", clock offset %+.1f s", *d.ClockOffset)
		}
		fmt.Fprintf(out, "%s (%s)\n  %s\n", report.Printable(d.Name), d.Role, facts)
		printFindings(out, examined.Findings, d.Name)
	}
	if slices.ContainsFunc(examined.Findings, func(f doctor.Finding) bool { return f.Device == "" }) {
		fmt.Fprintln(out, "The machine")
		printFindings(out, examined.Findings, "")
	}
	if !examined.HasProblem() && examined.Devices[0].Role != capture.SourceName(recording.Arm) {
		fmt.Fprintln(out, "For a short print to train on: tellwatt doctor --calibration", doctor.CalibrationName)
	}
}

func printFindings(out io.Writer, findings []doctor.Finding, device string) {
	for _, finding := range findings {
		if finding.Device != device {
			continue
		}
		fmt.Fprintf(out, "  %-8s %s\n", finding.Level+":", report.Printable(finding.Message))
		if finding.Advice != "" {
			fmt.Fprintf(out, "  %-8s %s\n", "", finding.Advice)
		}
	}
}
