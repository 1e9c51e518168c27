package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tellwatt/tellwatt/device"
	_ "github.com/tellwatt/tellwatt/device/all" // The drivers register themselves.
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/capture"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/report"
	"github.com/tellwatt/tellwatt/recording"
)

func init() { register(newRecordCommand) }

type recordCommand struct {
	config      capture.Config
	jobs        jobsFlag
	output, job string
	runs        int
	duration    time.Duration

	cmd      *cobra.Command
	recorder *capture.Recorder
	open     bool
	// ended counts the runs, and unannounced those of them that --runs does not count.
	ended, unannounced int
	failure            error
}

func newRecordCommand() *cobra.Command {
	var c recordCommand
	cmd := &cobra.Command{
		Use:   "record DEVICE...",
		Short: "Record a machine's runs from its devices",
		Long: "Record one machine until stopped: a directory for each print, or a CSV file for each of a robot's runs.\n" +
			"It prints each recording's path when that is complete.\n\n" + deviceHelp(),
		Example: "  tellwatt record -o prints shelly://plug.example moonraker://printer.example\n" +
			"  tellwatt record --job bracket.gcode pzem:///dev/ttyUSB0\n  tellwatt record --duration 20m rtde://ur5e.example",
		Args: requireArgs("at least one device", cobra.MinimumNArgs(1)),
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.StringVarP(&c.output, "output", "o", "recordings", "the `DIRECTORY` to put recordings in")
	flags.StringVar(&c.job, "job", "", "hold every print to this G-code `FILE`, or trusted job, whatever the printer calls it")
	flags.IntVar(&c.runs, "runs", 0, "stop after this `NUMBER` of runs")
	flags.DurationVar(&c.duration, "duration", 0, "stop after this `TIME`, such as 90m")
	flags.DurationVar(&c.config.Interval, "interval", capture.DefaultInterval, "a robot's run is cut after this `TIME`")
	flags.Float64Var(&c.config.BusyWatts, "busy-watts", capture.DefaultBusyWatts, "with only a meter, the `POWER` above which the printer is at work")
	flags.BoolVar(&c.config.Always, "always", false, "record a robot, or a lone meter, whether it is at work or not")
	c.jobs.add(cmd)
	return cmd
}

func deviceHelp() string {
	help := "A DEVICE is a URL, or @FILE for a file of URLs, one a line, which keeps passwords out of the process list:\n"
	for _, scheme := range device.Schemes() {
		help += fmt.Sprintf("  %-32s %s\n", scheme.Title, scheme.Example)
	}
	return strings.TrimSuffix(help, "\n")
}

// openDevices opens the devices that a command's arguments name.
func openDevices(args []string) ([]*device.Device, error) {
	var urls []string
	for _, arg := range args {
		path, isFile := strings.CutPrefix(arg, "@")
		if !isFile {
			urls = append(urls, arg)
			continue
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
			if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
				urls = append(urls, line)
			}
		}
	}
	return capture.OpenDevices(urls)
}

func (c *recordCommand) run(cmd *cobra.Command, args []string) error {
	c.cmd = cmd
	machine, err := c.prepare(args)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	if c.duration > 0 {
		defer time.AfterFunc(c.duration, cancel).Stop()
	}
	c.say("Waiting for the %s to work.", machine.Kind())
	err = machine.Run(ctx, c.handle)
	if errors.Is(err, errEnoughRuns) {
		err = nil
	}
	err = errors.Join(err, c.failure, c.recorder.Close())
	if c.open {
		c.finish("was stopped")
	}
	if late := machine.Status().Late; late > 0 {
		c.say("%d samples came too late, and were left out.", late)
	}
	if err == nil && c.ended == 0 {
		return nothingRecorded(machine.Status())
	}
	return err
}

func nothingRecorded(status capture.Status) error {
	for _, d := range status.Devices {
		if d.Error != "" {
			return fmt.Errorf("nothing was recorded: %s", report.Printable(d.Error))
		}
	}
	return errors.New("nothing was recorded, since the machine was not seen to work")
}

func (c *recordCommand) prepare(args []string) (machine *capture.Machine, err error) {
	if c.config.Interval < time.Second || !(c.config.BusyWatts > 0) || c.runs < 0 || c.duration < 0 {
		return nil, errors.New("--interval must be at least 1s, --busy-watts above 0, and --runs and --duration not negative")
	}
	if c.config.Devices, err = openDevices(args); err != nil {
		return nil, err
	}
	// A service may have no home directory, and a robot needs no jobs.
	if c.config.Jobs, err = c.jobs.open(); err != nil {
		c.say("%v", err)
	}
	if c.config.Job, err = c.namedJob(); err != nil {
		return nil, err
	}
	c.config.Starting = func(header recording.Header, sample *recording.Sample) { c.recorder.Starting(header, sample) }
	if machine, err = capture.New(c.config); err != nil {
		return nil, err
	}
	if c.job != "" && machine.Kind() == recording.Robot {
		return nil, errors.New("--job is for printers")
	}
	c.recorder, err = capture.NewRecorder(c.output)
	return machine, err
}

func (c *recordCommand) namedJob() (*jobs.Trusted, error) {
	if c.job == "" {
		return nil, nil
	}
	job, err := jobs.Read(c.job, gcode.Options{})
	if errors.Is(err, fs.ErrNotExist) {
		if trusted, findErr := c.config.Jobs.Find(c.job); !errors.Is(findErr, jobs.ErrNotFound) {
			return trusted, findErr
		}
	}
	return &jobs.Trusted{Entry: jobs.Entry{Name: filepath.Base(c.job)}, Job: job}, err
}

var errEnoughRuns = errors.New("enough runs")

func (c *recordCommand) handle(event capture.Event) error {
	if err := c.recorder.Handle(event); err != nil {
		if !slices.ContainsFunc(c.config.Devices, carriesPrint) {
			return err
		}
		c.failure = err
		c.say("%v. The print goes on unrecorded.", err)
		event.Begin = nil
	}
	switch {
	case event.Device != nil && event.Device.Health == capture.Up:
		c.say("%s answers.", event.Device.URL)
	case event.Device != nil:
		c.say("%s. Trying again.", event.Device.Error)
	case event.Notice != nil:
		c.say("%s", event.Notice.Message)
	case event.Begin != nil:
		if c.open = true; event.Begin.Unannounced {
			c.unannounced++
		}
		c.say("Recording %s.", c.recorder.Path())
		if channels := event.Begin.Header.Layout.Channels; len(channels) > 0 && c.ended == 0 {
			c.say("To learn its channels too, train with --channel %s.", strings.Join(channels, " --channel "))
		}
	case event.End != nil && c.open:
		if c.finish("ended (" + string(event.End.Reason) + ")"); c.runs > 0 && c.ended-c.unannounced == c.runs {
			return errEnoughRuns
		}
	}
	return nil
}

// carriesPrint reports whether a print passes through the device's driver, and would die with it.
func carriesPrint(d *device.Device) bool {
	return d.Source() == recording.Host && d.Scheme().Timeout == device.NoTimeout
}

func (c *recordCommand) finish(how string) {
	c.open = false
	c.ended++
	c.say("The recording %s.", how)
	fmt.Fprintln(c.cmd.OutOrStdout(), c.recorder.Path())
}

func (c *recordCommand) say(format string, args ...any) {
	fmt.Fprintln(c.cmd.ErrOrStderr(), time.Now().Format(time.TimeOnly), report.Printable(fmt.Sprintf(format, args...)))
}
