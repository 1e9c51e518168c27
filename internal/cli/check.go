package cli

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/report"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

func init() { register(newCheckCommand) }

var verdictExits = map[detect.Verdict]error{detect.Clean: nil, detect.Tampered: exitCode(1), detect.Inconclusive: exitCode(3)}

type checkCommand struct {
	parts                          partsFlag
	read                           readFlags
	model, machine, report, source string
	json                           bool
}

func newCheckCommand() *cobra.Command {
	var c checkCommand
	cmd := &cobra.Command{
		Use:     "check [--model MODEL] RECORDING",
		Short:   "Check whether a recorded run did its job",
		Long:    "Check whether a recorded run did its job.\nIt exits 0 for clean, 1 for tampered, 3 for inconclusive and 2 on an error.",
		Example: "  tellwatt check --model ender.model --report part.html prints/part",
		Args:    requireArgs("one recording", cobra.ExactArgs(1)),
		RunE:    c.run,
	}
	flags := cmd.Flags()
	flags.StringVarP(&c.model, "model", "m", "", "the `MODEL` file that train wrote; without one, a print is checked from physical priors")
	flags.StringVar(&c.machine, "machine", "", "use the model as adapted to the machine `NAME`")
	flags.StringVar(&c.report, "report", "", "also write a report to `FILE.html`")
	flags.StringVar(&c.source, "source", string(detect.Controller), "where a robot's feed came from: controller, or independent for sensors that it cannot forge")
	flags.BoolVar(&c.json, "json", false, "print the result as JSON")
	c.parts.add(cmd)
	c.read.add(cmd)
	return cmd
}

func (c *checkCommand) run(cmd *cobra.Command, args []string) error {
	checked, err := c.check(cmd, args[0])
	if err != nil {
		return err
	}
	if c.report != "" {
		if err := checked.Save(c.report); err != nil {
			return err
		}
	}
	if err := c.parts.write(checked.Result, c.model, args[0]); err != nil {
		return err
	}
	if c.json {
		err = newJSONEncoder(cmd).Encode(checked.Result)
	} else {
		_, err = fmt.Fprint(cmd.OutOrStdout(), checked.Text())
	}
	if err != nil {
		return err
	}
	return verdictExits[checked.Result.Verdict]
}

func (c *checkCommand) check(cmd *cobra.Command, path string) (report.Report, error) {
	trained, err := c.prepare(path)
	if err != nil {
		return report.Report{}, err
	}
	options, err := c.read.overrideOptions(trained.ReadOptions())
	if err != nil {
		return report.Report{}, err
	}
	source, err := fileio.Open(path, options)
	if err != nil {
		return report.Report{}, err
	}
	if c.model == "" && source.Kind == recording.Robot {
		return report.Report{}, fmt.Errorf("%s: a robot's recording needs --model, because its task must be learned with tellwatt train", path)
	}
	source.Independent = detect.Feed(c.source) == detect.Independent
	bar := newProgress(cmd.ErrOrStderr())
	defer bar.clear()
	samples := 0
	checked, err := report.Check(cmd.Context(), trained, filepath.Base(path), source, func(float64, *detect.Step) {
		if samples++; samples%100_000 == 0 {
			bar.report("checking samples", samples, -1)
		}
	})
	if err != nil {
		return report.Report{}, fileio.WithPath(path, err)
	}
	return checked, nil
}

// prepare refuses bad flags before the long work, and loads the model.
func (c *checkCommand) prepare(path string) (*model.File, error) {
	if feed := detect.Feed(c.source); feed != detect.Controller && feed != detect.Independent {
		return nil, fmt.Errorf("--source %s: it is either controller or independent", c.source)
	}
	if c.report != "" {
		if err := checkOutput(c.report, c.model, path); err != nil {
			return nil, err
		}
	}
	if c.model == "" && c.machine == "" {
		return model.Prior(), nil
	}
	if c.model == "" {
		return nil, fmt.Errorf("--machine %s needs the --model that holds its adaptation", c.machine)
	}
	trained, err := model.Load(c.model)
	if err != nil {
		return nil, err
	}
	if c.machine != "" && trained.Machines[c.machine] == nil {
		return nil, fmt.Errorf("%s: the model has no adaptation for the machine %q", c.model, c.machine)
	}
	return trained.For(c.machine), nil
}
