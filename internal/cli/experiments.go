package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tellwatt/tellwatt/internal/cli/experiments"
)

func init() { register(newExperimentsCommand) }

func newExperimentsCommand() *cobra.Command {
	var output string
	var settings experiments.Settings
	cmd := &cobra.Command{
		Use:   "experiments",
		Short: "Repeat the robot paper's five experiments on a simulated arm",
		Long: `Repeat the five experiments of "Task Aware Intrusion Detection for Industrial Robots" on a simulated
ABB IRB 140, and print the tables. The fifth is the svm rows of the other four.
All of it takes some six minutes of processor time, mostly to train the LSTM.`,
		Example: "  tellwatt experiments -o results\n  tellwatt experiments --experiment 2 --condition base --method cycle,sar",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if output != "" {
				// A folder that cannot be made should not cost the whole run.
				if err := os.MkdirAll(output, 0o755); err != nil {
					return err
				}
			}
			bar := newProgress(cmd.ErrOrStderr())
			settings.Progress = bar.report
			results, err := experiments.Run(cmd.Context(), settings)
			if bar.clear(); err != nil {
				return err
			}
			if fmt.Fprint(cmd.OutOrStdout(), results.Tables()); output == "" {
				return nil
			}
			return results.Write(output)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&output, "output", "o", "", "also write tables.md, results.json and precision-recall plots into the folder `DIR`")
	flags.IntSliceVar(&settings.Experiments, "experiment", nil, "only these of 1,2,3,4")
	flags.StringSliceVar(&settings.Conditions, "condition", nil, "only these of base,noisy,drift")
	flags.StringSliceVar(&settings.Methods, "method", nil, "only these of cycle,sar,lstm,svm,sar-whole")
	flags.IntVar(&settings.Repeats, "repeats", 6, "recordings of each attack")
	flags.IntVar(&settings.Trainings, "trainings", 30, "trainings of the LSTM in experiment 4")
	flags.Uint64Var(&settings.Seed, "seed", 1, "seed of the simulation and of training")
	return cmd
}
