package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
	"github.com/tellwatt/tellwatt/robot/cycle"
	"github.com/tellwatt/tellwatt/robot/kinematics"
)

// Settings say how to train. The zero value trains the default method for the kind of machine.
type Settings struct {
	Method string
	Seed   uint64
	// From, if set, is a model to adapt to another printer, or to add a robot program to.
	From *File
	// Machine keeps From as it is, and stores what is trained beside it under this name.
	Machine string
	// Columns is how the runs' columns were mapped, for the model to remember.
	Columns  map[string]string
	Progress func(stage string, done, total int)

	// Arm, for robot methods, turns joints into millimetres at the tool.
	Arm *kinematics.Arm
	// Program names the task that cycle learns.
	Program string
	// Axes is how many axes must be anomalous at once for sar and lstm to raise an alert.
	Axes int
	// Window, Weighting and K set c2en's moving average and its threshold, MAE + K·STDE.
	Window    int
	Weighting string
	K         *float64
}

// Train learns from clean runs of one kind of machine. A fault in one run is a *detect.RunError.
func Train(ctx context.Context, runs []recording.Run, settings Settings) (*File, error) {
	kind, err := commonKind(runs)
	if err != nil {
		return nil, err
	}
	options := detect.Options{Seed: settings.Seed, Progress: settings.Progress}
	if from := settings.From; from != nil {
		settings.Method, options.From = cmp.Or(settings.Method, from.Method), from.For(settings.Machine).Model
	} else if settings.Machine != "" {
		return nil, errors.New("adapting to one machine needs a model to start from (--from)")
	}
	method, err := settings.findMethod(kind)
	if from := settings.From; from != nil && (from.Kind != kind || err == nil && from.Method != method.name) {
		return nil, fmt.Errorf("the model to start from is a %s model for a %s, so it cannot become a %s model for a %s", from.Method, from.Kind, settings.Method, kind)
	}
	if err != nil {
		return nil, err
	}
	trained, err := method.build(settings).Train(ctx, runs, options)
	if err != nil {
		return nil, err
	}
	file := &File{Kind: kind, Method: method.name, Columns: settings.Columns, Channels: runs[0].Layout.Channels, Model: trained, Machines: map[string]detect.Model{}}
	if settings.From != nil {
		maps.Copy(file.Machines, settings.From.Machines)
	}
	if settings.Machine != "" {
		file.Model, file.Machines[settings.Machine] = settings.From.Model, trained
	}
	return file, nil
}

func commonKind(runs []recording.Run) (recording.Kind, error) {
	if len(runs) == 0 {
		return "", errors.New("there is no recording to learn from")
	}
	for i, run := range runs {
		if run.Kind != runs[0].Kind {
			return "", &detect.RunError{Run: i, Err: fmt.Errorf("this recording is of a %s, but the first is of a %s", run.Kind, runs[0].Kind)}
		}
	}
	return runs[0].Kind, nil
}

// maxCycleSamples bounds the memory of training cycle to about 300 MB. It is 80 minutes of a fast feed.
const maxCycleSamples = 300_000

// LimitSamples returns options that load no more of a long robot recording than the method needs.
// The other methods need every sample at the feed's own rate.
func (s Settings) LimitSamples(options fileio.Options) fileio.Options {
	if s.From != nil {
		s.Method = cmp.Or(s.Method, s.From.Method)
	}
	if method, err := s.findMethod(recording.Robot); err == nil && method.name == "cycle" {
		options.MaxRobotSamples = maxCycleSamples
	}
	return options
}

// Adjust returns a copy of a cycle model with an approved change, and a description of the change.
func (f *File) Adjust(adjustment cycle.Adjustment) (adjusted *File, description string, err error) {
	if len(f.Machines) > 0 {
		return nil, "", errors.New("a model with adaptations to single machines cannot be adjusted; train a model for each machine")
	}
	adjusted = new(*f)
	if adjusted.Model, description, err = cycle.Adjust(f.Model, adjustment); err != nil {
		return nil, "", err
	}
	return adjusted, description, nil
}
