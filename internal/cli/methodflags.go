package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/robot/kinematics"
)

// methodFlags are the flags that train and eval pass to the methods.
type methodFlags struct {
	chosen model.Settings
	robot  string
	k      float64
}

func listMethods() string {
	list := func(kind recording.Kind) string { return strings.Join(model.MethodNames(kind), ", ") }
	return fmt.Sprintf("for printers %s; for robots %s (the first is the default)", list(recording.Printer), list(recording.Robot))
}

func (f *methodFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.robot, "robot", "", "the arm, for millimetres at the tool: a URDF file or a `NAME` ("+strings.Join(kinematics.Names(), ", ")+")")
	flags.Uint64Var(&f.chosen.Seed, "seed", 1, "seed for what is random in training")
	flags.IntVar(&f.chosen.Window, "window", 20, "c2en: commands in the moving average")
	flags.StringVar(&f.chosen.Weighting, "weighting", "uniform", "c2en: weights of the moving average: uniform, linear or exponential")
	flags.Float64Var(&f.k, "k", 2, "c2en: the threshold is MAE + k·STDE")
	flags.IntVar(&f.chosen.Axes, "axes", 1, "sar, lstm: how many axes must be anomalous at once")
}

func (f *methodFlags) settings(cmd *cobra.Command) (settings model.Settings, err error) {
	settings = f.chosen
	if cmd.Flags().Changed("k") {
		settings.K = &f.k
	}
	if f.robot != "" {
		settings.Arm, err = kinematics.Load(f.robot)
	}
	return settings, err
}
