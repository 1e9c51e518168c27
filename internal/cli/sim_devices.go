package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
	"github.com/tellwatt/tellwatt/sim/printsim"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

func init() { registerSim(newSimDevicesCommand) }

type simDevicesCommand struct {
	read        readFlags
	play, fault string
	speed       float64
	wait        time.Duration
	minutes     float64
	seed        uint64
}

func newSimDevicesCommand() *cobra.Command {
	var c simDevicesCommand
	cmd := &cobra.Command{
		Use:   "devices NAME...",
		Short: "Serve fake devices on loopback, to try a set-up without hardware",
		Long: "Serve fake devices on loopback until stopped, and print their URLs. They show one simulated print or\n" +
			"robot run, or play a recording. The names are: " + fakeNames() + ".",
		Example: "  tellwatt sim devices shelly moonraker > urls &\n  tellwatt record @urls\n  tellwatt sim devices --play monday.csv rtde",
		Args:    requireArgs("at least one device's name", cobra.MinimumNArgs(1)),
		RunE:    c.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&c.play, "play", "", "the `RECORDING` to play")
	flags.Float64Var(&c.minutes, "minutes", 10, "about how long the simulated work lasts")
	flags.Uint64Var(&c.seed, "seed", 1, "fixes the simulated noise")
	flags.DurationVar(&c.wait, "wait", 20*time.Second, "the `TIME` for which the machine rests before it works")
	flags.Float64Var(&c.speed, "speed", 1, "how many times faster than life to play; a printer then looks tampered with")
	flags.StringVar(&c.fault, "fault", "", "misbehave for 10 s of each minute: hang, drop, nonsense or refuse")
	c.read.add(cmd)
	cmd.MarkFlagsMutuallyExclusive("play", "minutes")
	return cmd
}

func fakeNames() string {
	var names []string
	for _, d := range fake.Devices() {
		names = append(names, d.Name)
	}
	return strings.Join(names, ", ")
}

func (c *simDevicesCommand) run(cmd *cobra.Command, names []string) error {
	if !slices.Contains([]fake.Fault{fake.Healthy, fake.Hang, fake.Drop, fake.Malformed, fake.Refuse}, fake.Fault(c.fault)) {
		return errors.New("--fault must be hang, drop, nonsense or refuse")
	}
	if !(c.speed >= 0.01 && c.speed <= 1000 && c.minutes >= 1 && c.minutes <= 120) {
		return errors.New("--speed must be from 0.01 to 1000, and --minutes from 1 to 120")
	}
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	kind, err := fakesKind(names)
	if err != nil {
		return err
	}
	run, err := c.work(kind)
	if err != nil {
		return err
	}
	machine := fake.NewMachine()
	machine.Layout, machine.Config = run.Layout, run.Config
	if run.Job != nil {
		path, err := showJob(machine, run.Job)
		if err != nil {
			return err
		}
		defer os.RemoveAll(filepath.Dir(path))
		fmt.Fprintf(cmd.ErrOrStderr(), "The printer will print %s: give that to record with --job.\n", path)
	}
	if err := serveFakes(ctx, cmd.OutOrStdout(), machine, names); err != nil {
		return err
	}
	go misbehave(ctx, machine, fake.Fault(c.fault))
	if err := c.perform(ctx, cmd.ErrOrStderr(), machine, run); ctx.Err() == nil {
		return err
	}
	return nil
}

// fakesKind returns the kind of machine that the named fakes can all show.
func fakesKind(names []string) (kind recording.Kind, err error) {
	for _, name := range names {
		spec, known := fake.Named(name)
		if !known {
			return "", fmt.Errorf("there is no fake called %q (use %s)", name, fakeNames())
		}
		own := recording.Printer
		if spec.Scheme().Source == recording.Arm {
			own = recording.Robot
		}
		if kind != "" && own != kind {
			return "", fmt.Errorf("%s and %s are not devices of one machine", names[0], name)
		}
		kind = own
	}
	return kind, nil
}

func (c *simDevicesCommand) work(kind recording.Kind) (recording.Run, error) {
	switch {
	case c.play != "":
		options, err := c.read.overrideOptions(fileio.Options{})
		if err != nil {
			return recording.Run{}, err
		}
		run, err := fileio.Load(c.play, options)
		if err == nil && (run.Kind != kind || len(run.Samples) == 0) {
			err = fmt.Errorf("%s holds no samples of a %s", c.play, kind)
		}
		return run, err
	case kind == recording.Printer:
		printed, err := printsim.Record(printsim.Config{Part: printsim.Part{Minutes: c.minutes}, Seed: c.seed})
		return printed.Run, err
	}
	const rate = 125
	robot, err := robotsim.New(robotsim.Config{Feed: robotsim.Both, Rate: rate, Seed: c.seed})
	if err != nil {
		return recording.Run{}, err
	}
	run := recording.Run{Header: robot.Header(), Samples: make([]recording.Sample, int(c.minutes*60*rate))}
	for i := range run.Samples {
		run.Samples[i] = *robot.Next()
		run.Samples[i].Values = slices.Clone(run.Samples[i].Values)
	}
	return run, nil
}

// showJob gives the machine its job, and writes a copy for the user to trust.
func showJob(machine *fake.Machine, job *gcode.Job) (path string, err error) {
	text, err := io.ReadAll(job.Text())
	if err != nil {
		return "", err
	}
	directory, err := os.MkdirTemp("", "tellwatt-sim-")
	if err != nil {
		return "", err
	}
	machine.Job = fake.NewJob("part.gcode", text)
	path = filepath.Join(directory, machine.Job.Name)
	return path, os.WriteFile(path, text, 0o644)
}

func serveFakes(ctx context.Context, out io.Writer, machine *fake.Machine, names []string) error {
	for _, name := range names {
		spec, _ := fake.Named(name)
		url, err := spec.Serve(ctx, machine)
		if err != nil {
			return fmt.Errorf("serve %s: %w", name, err)
		}
		fmt.Fprintln(out, url)
	}
	return nil
}

func misbehave(ctx context.Context, machine *fake.Machine, fault fake.Fault) {
	const period, periodsInAMinute = 10 * time.Second, 6
	periods := 0
	_ = device.Poll(ctx, period, func() error { // It ends with ctx.
		if periods++; periods%periodsInAMinute == 0 {
			machine.SetFault(fault)
		} else {
			machine.SetFault(fake.Healthy)
		}
		return nil
	})
}

// perform rests, works once, and rests until ctx ends.
func (c *simDevicesCommand) perform(ctx context.Context, log io.Writer, machine *fake.Machine, run recording.Run) error {
	const standbyWatts = 8
	resting := []recording.Sample{{Source: recording.Meter, Watts: standbyWatts}, {Source: recording.Host, Report: recording.EmptyReport()}}
	if run.Kind == recording.Robot {
		resting = []recording.Sample{{Source: recording.Arm, Values: run.Samples[0].Values}}
	}
	player := fake.NewPlayer(machine, c.speed)
	fmt.Fprintf(log, "The %s starts in %v.\n", run.Kind, c.wait)
	if err := player.RepeatSamples(ctx, c.wait.Seconds()*c.speed, resting...); err != nil {
		return err
	}
	if err := player.Play(ctx, run.All()); err != nil {
		return err
	}
	fmt.Fprintf(log, "The %s is done, and rests until this is stopped.\n", run.Kind)
	resting[0].Values = nil
	return player.RepeatSamples(ctx, math.Inf(1), resting...)
}
