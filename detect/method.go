package detect

import (
	"context"
	"encoding"
	"errors"
	"fmt"

	"github.com/tellwatt/tellwatt/recording"
)

// Method is one way to learn a machine's normal work.
type Method interface {
	// Train learns from clean runs. The same runs and options give the same model.
	// A fault in one run is returned as a *RunError.
	Train(ctx context.Context, runs []recording.Run, options Options) (Model, error)
	// Decode reads a model from the JSON that encoding/json makes of it. The bytes come from a
	// file, so Decode refuses any model that would make a detector panic or hang.
	Decode(data []byte) (Model, error)
}

// Options are the training options that all methods share. The zero value is ready to use.
type Options struct {
	// Seed fixes whatever is random in training.
	Seed uint64
	// From, if set, is a model of the same method to adapt or add to. Train leaves it unchanged.
	From Model
	// Progress, if set, receives the progress of long work.
	Progress func(stage string, done, total int)
}

// Report passes a stage's progress to Progress, if that is set.
func (o Options) Report(stage string, done, total int) {
	if o.Progress != nil {
		o.Progress(stage, done, total)
	}
}

// Model is what a method learned. It never changes, and is safe for concurrent use.
type Model interface {
	// Start prepares to watch one run. It may read the header's job; the detector may not.
	Start(header recording.Header) (Detector, error)
	Describe() Description
}

// Detector follows one run. It does no I/O, reads no clock and holds bounded state.
// Its binary form is that state alone: restored into a fresh detector from the same model and
// header, it raises the same alerts from there on.
type Detector interface {
	// Observe takes the next sample, which it must not keep. It updates step.Reading, which still
	// holds the last one, and appends what it finds. An error means that the feed cannot be
	// judged by this model at all, such as joints in another unit.
	Observe(sample *recording.Sample, step *Step) error
	// Finish appends what only the end of the run shows. Nothing is observed after it.
	Finish(step *Step) error
	// Coverage says how much of the run so far was checked.
	Coverage() Coverage
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// RunError identifies one training run by its index, so that the caller can name the file.
type RunError struct {
	Run int
	Err error
}

func (e *RunError) Error() string { return e.Err.Error() }

func (e *RunError) Unwrap() error { return e.Err }

// Description tells a person what a model learned and what it can see.
type Description struct {
	// Quantity and Unit label a Reading's Expected and Measured, as in "Power" and "W".
	Quantity string `json:"quantity"`
	Unit     string `json:"unit"`
	// Learned holds plain sentences on what training found.
	Learned []string `json:"learned"`
	// Sensitivities holds the smallest change of each kind that would be caught.
	Sensitivities []Sensitivity `json:"sensitivities"`
	// LeftOut lists the training runs that disagreed with the others.
	LeftOut []LeftOut `json:"left_out"`
	// Axes names the elements of a Reading's Position. It is empty for x, y and z in mm.
	Axes []string `json:"-"`
	// Paths holds a robot's learned paths, in the space of a Reading's Position.
	Paths [][]Point `json:"-"`
}

// Sensitivity is the smallest change of one kind that a model catches.
type Sensitivity struct {
	// Change names the kind, as in "bed temperature".
	Change string `json:"change"`
	// Size is 0 if no size that was tried was caught.
	Size float64 `json:"size"`
	Unit string  `json:"unit"`
	// Within gives the detection delay, as in "12 s" or "3 cycles".
	Within string `json:"within"`
}

// LeftOut is a training run, by index, that was not learned from.
type LeftOut struct {
	Run    int    `json:"run"`
	Reason string `json:"reason"`
}

// NameRun puts the name of the training run at fault, if one is, in front of an error.
func NameRun(err error, names []string) error {
	if runError, ok := errors.AsType[*RunError](err); ok && runError.Run < len(names) {
		return fmt.Errorf("%s: %w", names[runError.Run], err)
	}
	return err
}
