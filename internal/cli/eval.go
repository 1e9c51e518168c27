package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tellwatt/tellwatt/eval"
	"github.com/tellwatt/tellwatt/internal/report"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

func init() { register(newEvalCommand) }

type evalCommand struct {
	methodFlags
	read    readFlags
	methods []string
	curves  string
	json    bool
}

func newEvalCommand() *cobra.Command {
	var c evalCommand
	cmd := &cobra.Command{
		Use:     "eval DATASET",
		Short:   "Train and score methods on a labelled data set",
		Long:    "Train each method on the recordings under train/, and score it on the others that runs.csv lists.",
		Example: "  tellwatt eval --method twin,c2en --curves curves my-prints",
		Args:    requireArgs("one data set", cobra.ExactArgs(1)),
		RunE:    c.run,
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&c.methods, "method", nil, "the methods, as `NAME,...`: "+listMethods())
	flags.StringVar(&c.curves, "curves", "", "write precision-recall curves into the directory `DIR`, as SVG and CSV")
	flags.BoolVar(&c.json, "json", false, "print the scores as JSON")
	c.add(cmd)
	c.read.add(cmd)
	return cmd
}

func (c *evalCommand) run(cmd *cobra.Command, args []string) error {
	options, err := c.read.overrideOptions(fileio.Options{})
	if err != nil {
		return err
	}
	set, err := eval.ReadDataSet(args[0], options)
	if err != nil {
		return err
	}
	all, err := c.score(cmd, set)
	if err != nil {
		return err
	}
	if c.curves != "" {
		if err := report.WriteCurves(c.curves, all); err != nil {
			return err
		}
	}
	if c.json {
		return newJSONEncoder(cmd).Encode(struct {
			Methods []*eval.Scores `json:"methods"`
		}{all})
	}
	return eval.WriteTables(cmd.OutOrStdout(), all)
}

func (c *evalCommand) score(cmd *cobra.Command, set *eval.DataSet) ([]*eval.Scores, error) {
	settings, err := c.settings(cmd)
	if err != nil {
		return nil, err
	}
	runs, err := set.LoadTraining(cmd.Context())
	if err != nil {
		return nil, err
	}
	if len(c.methods) == 0 {
		c.methods = model.MethodNames(runs[0].Kind)[:1]
	}
	// A mistyped name should not wait for the methods before it.
	for i, name := range c.methods {
		c.methods[i] = strings.TrimSpace(name)
		if _, err := (model.Settings{Method: c.methods[i]}).NewMethod(runs[0].Kind); err != nil {
			return nil, err
		}
	}
	bar := newProgress(cmd.ErrOrStderr())
	defer bar.clear()
	var all []*eval.Scores
	for _, name := range c.methods {
		settings.Method = name
		settings.Progress = func(stage string, done, total int) { bar.report(name+": "+stage, done, total) }
		trained, err := model.Train(cmd.Context(), runs, settings)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, set.NameRun(err))
		}
		scores, err := eval.Score(cmd.Context(), trained, set, settings.Progress)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		scores.Method = trained.Method
		all = append(all, scores)
	}
	return all, nil
}
