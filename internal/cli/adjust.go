package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os/user"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tellwatt/tellwatt/internal/report"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording/fileio"
	"github.com/tellwatt/tellwatt/robot/cycle"
)

func init() { register(newAdjustCommand) }

type adjustCommand struct {
	read                    readFlags
	adjustment              cycle.Adjustment
	touchUp                 cycle.TouchUp
	tolerances, freeRegions []string
	output, override        string
}

func newAdjustCommand() *cobra.Command {
	var c adjustCommand
	cmd := &cobra.Command{
		Use:   "adjust MODEL [RECORDING]",
		Short: "Set a robot model's tolerances, or accept a touched-up point",
		Long: "Set a cycle model's tolerances, free regions or allowed speed override, or accept a touched-up point.\n" +
			"Sizes are in the model's unit. The model records each change. Without flags, it lists the model's stops.",
		Example: "  tellwatt adjust cell.model --tolerance 0.5@320,-134,343,40\n  tellwatt adjust cell.model --touch-up 2 --note 'new gripper' after.csv",
		Args:    requireArgs("a model, and for --touch-up a recording", cobra.RangeArgs(1, 2)),
		RunE:    c.run,
	}
	flags := cmd.Flags()
	flags.StringVarP(&c.output, "output", "o", "", "write the result to `MODEL` instead of replacing the model")
	flags.StringArrayVar(&c.tolerances, "tolerance", nil, "accept offsets up to `SIZE[@X,Y,Z,RADIUS]`, everywhere or in a sphere (repeatable)")
	flags.StringArrayVar(&c.freeRegions, "free", nil, "accept any target in the sphere `X,Y,Z,RADIUS`, as for a pallet or a camera (repeatable)")
	flags.BoolVar(&c.adjustment.ClearRegions, "clear", false, "first remove the model's tolerances and free regions")
	flags.StringVar(&c.override, "override", "", "allow a speed override of `MIN,MAX` percent")
	flags.IntVar(&c.touchUp.Stop, "touch-up", 0, "move the stop `NUMBER` to where RECORDING shows it")
	flags.StringVar(&c.touchUp.Program, "program", "", "with --touch-up: the program's `NAME`, if the model has several")
	flags.StringVar(&c.adjustment.Note, "note", "", "the `REASON` to record with the change")
	c.read.add(cmd)
	return cmd
}

func (c *adjustCommand) run(cmd *cobra.Command, args []string) error {
	original, err := model.Load(args[0])
	if err != nil {
		return err
	}
	if cmd.Flags().NFlag() == 0 && len(args) == 1 {
		description := original.Describe()
		for _, stop := range cycle.Stops(original.Model) {
			fmt.Fprintf(cmd.OutOrStdout(), "%s, stop %d: %.2f %s\n", report.Printable(stop.Program), stop.Number, stop.Pose, description.Unit)
		}
		describe(cmd.OutOrStdout(), description, nil)
		return nil
	}
	if err := cmp.Or(c.parseFlags(), c.loadTouchUp(original, args[1:])); err != nil {
		return err
	}
	output, note := cmp.Or(c.output, args[0]), []string{time.Now().UTC().Format(time.RFC3339)}
	if err := checkOutput(output, args[1:]...); err != nil {
		return err
	}
	if account, err := user.Current(); err == nil {
		note = append(note, account.Username)
	}
	c.adjustment.Note = strings.TrimSuffix(strings.Join(append(note, c.adjustment.Note), ", "), ", ")
	adjusted, description, err := original.Adjust(c.adjustment)
	if err == nil {
		err = adjusted.Save(output)
	}
	if err == nil {
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s: %s\n", output, report.Printable(description))
	}
	return err
}

func (c *adjustCommand) loadTouchUp(original *model.File, paths []string) error {
	if (c.touchUp.Stop == 0) != (len(paths) == 0) {
		return errors.New("--touch-up NUMBER and a recording made after the touch-up must be given together")
	}
	if len(paths) == 0 {
		return nil
	}
	options, err := c.read.overrideOptions(original.ReadOptions())
	if err == nil {
		c.adjustment.TouchUp = &c.touchUp
		c.touchUp.Run, err = fileio.Load(paths[0], model.Settings{}.LimitSamples(options))
	}
	return err
}

func (c *adjustCommand) parseFlags() error {
	for i, text := range append(c.tolerances, c.freeRegions...) {
		var region cycle.Region
		sphere, hasSphere := text, true
		if i < len(c.tolerances) {
			var size string
			size, sphere, hasSphere = strings.Cut(text, "@")
			if numbers := parseNumbers(size); len(numbers) == 1 && numbers[0] > 0 {
				region.Tolerance = numbers[0]
			} else {
				return fmt.Errorf("--tolerance %s: expected a positive size, such as 0.5", text)
			}
		}
		if numbers := parseNumbers(sphere); len(numbers) > 1 {
			region.Center, region.Radius = numbers[:len(numbers)-1], numbers[len(numbers)-1]
		} else if hasSphere {
			return fmt.Errorf("invalid sphere %q: expected its center and radius, such as 320,-134,343,40", sphere)
		}
		c.adjustment.Regions = append(c.adjustment.Regions, region)
	}
	if numbers := parseNumbers(c.override); len(numbers) == 2 {
		c.adjustment.Override = (*[2]float64)(numbers)
	} else if c.override != "" {
		return fmt.Errorf("--override %s: expected a minimum and a maximum, such as 50,100", c.override)
	}
	return nil
}

// parseNumbers reads a comma-separated list, or returns nil if an element is not a number.
func parseNumbers(text string) (numbers []float64) {
	for element := range strings.SplitSeq(text, ",") {
		number, err := strconv.ParseFloat(strings.TrimSpace(element), 64)
		if err != nil {
			return nil
		}
		numbers = append(numbers, number)
	}
	return numbers
}
