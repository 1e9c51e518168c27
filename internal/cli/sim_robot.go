package cli

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/tellwatt/tellwatt/eval"
	"github.com/tellwatt/tellwatt/recording/fileio"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

func init() {
	registerSim(newSimRobotCommand)
	registerSim(newSimExperimentCommand)
}

func newSimRobotCommand() *cobra.Command {
	var output string
	script := robotsim.Script{Config: robotsim.Config{Start: robotsim.DefaultStart}}
	cmd := &cobra.Command{
		Use:   "robot -o FILE.csv",
		Short: "Record a simulated ABB IRB 140, clean or sabotaged",
		Long: `Record a simulated ABB IRB 140: clean cycles, and then, with --attack, altered ones.

Attacks, and what --size means:
  offset    the place point, last sweep or circle is moved (mm)
  speed     every move is faster (mm/s, added to 200)
  creep     the same, added again every five cycles (mm/s)
  sequence  the sweeps go 2+4 instead of 3+3 (needs --task sweeps)
  logic     the wrong circle is drawn (% of cycles; needs --task circles)
  channel   the tool's current changes (%; needs --current)
  replay    the last cycle's feed is repeated bit for bit`,
		Example: "  tellwatt sim robot -o clean.csv\n  tellwatt sim robot -o moved.csv --seed 2 --attack offset --size 0.5",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if script.Attack.Kind == "" {
				if script.AttackCycles = 0; cmd.Flags().Changed("size") || cmd.Flags().Changed("attack-cycles") {
					return errors.New("--size and --attack-cycles need --attack")
				}
			}
			if _, err := os.Lstat(output); err == nil {
				return fmt.Errorf("%s exists already: remove it, or choose another name", output)
			}
			run, err := robotsim.Record(script)
			if err != nil {
				return err
			}
			if err := fileio.Write(output, run.Run); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Wrote %d cycles in %d samples to %s.\n", len(run.Cycles), len(run.Samples), output)
			if len(run.Intervals) > 0 {
				onset := run.Intervals[0].Start
				fmt.Fprintf(cmd.OutOrStdout(), "The attack starts at %.3f, %s into the run.\n", onset, time.Duration(onset-script.Start)*time.Second)
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&output, "output", "o", "", "the recording to write")
	flags.StringVar((*string)(&script.Task), "task", string(robotsim.PickAndPlace), "pick-and-place, sweeps or circles")
	flags.IntVar(&script.CleanCycles, "cycles", 60, "clean cycles")
	flags.StringVar((*string)(&script.Attack.Kind), "attack", "", "the attack that follows them")
	flags.Float64Var(&script.Attack.Size, "size", 0, "the attack's size")
	flags.IntVar(&script.AttackCycles, "attack-cycles", 10, "cycles under the attack")
	addSimRobotFlags(cmd, &script.Config)
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	return cmd
}

func newSimExperimentCommand() *cobra.Command {
	var output string
	var config robotsim.Config
	var repeats int
	cmd := &cobra.Command{
		Use:   "experiment NUMBER -o DIR",
		Short: "Write one of the robot paper's experiments as a data set",
		Long: `Write one of the robot paper's experiments as a data set for tellwatt eval.

  1  the place point is moved by 0.1, 1, 2 and 5 mm
  2  the speed creeps up from 200 mm/s, by 0.1 every five cycles
  3  sub-tasks 3+3 become 2+4
  4  the wrong circle is drawn for the input signal

The paper's fifth experiment is --method svm on these four.`,
		Example: "  tellwatt sim experiment 1 -o offsets\n  tellwatt eval --robot abb-irb140 offsets",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			number, err := strconv.Atoi(args[0])
			if err != nil {
				return fmt.Errorf("%q is not the number of an experiment", args[0])
			}
			trials, err := robotsim.Experiment(number, config, repeats)
			if err != nil {
				return err
			}
			if err := checkEmptyDirectory(output); err != nil {
				return err
			}
			set, _, err := robotsim.DataSet(trials)
			if err != nil {
				return err
			}
			set.Dir = output
			if err := eval.WriteDataSet(set); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Wrote %d training and %d test recordings to %s.\n", len(set.Train), len(set.Test), output)
			return nil
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "the directory to write")
	cmd.Flags().IntVar(&repeats, "repeats", 3, "recordings of each attack")
	addSimRobotFlags(cmd, &config)
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	return cmd
}

func addSimRobotFlags(cmd *cobra.Command, config *robotsim.Config) {
	flags := cmd.Flags()
	flags.StringVar((*string)(&config.Feed), "feed", string(robotsim.Joints), "what the robot reports: joints, position or both")
	flags.Float64Var(&config.Rate, "rate", 10, "samples a second")
	flags.Float64Var(&config.Noise, "noise", 1, "multiplier of all noise and jitter")
	flags.Float64Var(&config.Drift, "drift", 0, "warm-up drift in mm")
	flags.BoolVar(&config.Channel, "current", false, `add the tool's current, as the channel "current"`)
	flags.Uint64Var(&config.Seed, "seed", 1, "seed of the noise")
}
