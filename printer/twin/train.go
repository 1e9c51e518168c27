package twin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/printer/twin/internal/thermal"
	"github.com/tellwatt/tellwatt/recording"
)

// minTrainingSeconds is the least printing that a model is learned from.
const minTrainingSeconds = 60

// trainingRun is one training print, with the result of its latest replay.
type trainingRun struct {
	recording.Run
	index    int
	detector *detector
	alerts   []detect.Alert
	// mismatch says why the print is left out, or is empty.
	mismatch string
}

// Train fits the twin to clean prints. With options.From it starts from another printer's model,
// which stands in for whatever these prints are too short to show.
func (Method) Train(ctx context.Context, runs []recording.Run, options detect.Options) (detect.Model, error) {
	start := newPrior()
	if options.From != nil {
		from, ok := options.From.(*model)
		if !ok {
			return nil, errors.New("the model to adapt is not a twin")
		}
		start.Thermal.Observations, start.Timing, start.SecondNozzle = from.Thermal.Observations, from.Timing, from.SecondNozzle
	}
	all, err := newTrainingRuns(runs)
	if err != nil {
		return nil, err
	}
	m, kept := *start, all
	// A print that does not match its job is left out, and the rest are fitted again.
	for count := 0; count != len(kept); kept = slices.DeleteFunc(slices.Clone(kept), func(run *trainingRun) bool { return run.mismatch != "" }) {
		m, count = *start, len(kept)
		if err := m.fit(ctx, kept, options); err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(kept, func(run *trainingRun) bool { return run.mismatch == "" }) {
			return nil, &detect.RunError{Run: kept[0].index, Err: fmt.Errorf("no training print is usable: %s", kept[0].mismatch)}
		}
	}
	m.Description = m.describe(kept)
	for _, run := range all {
		if run.mismatch != "" {
			m.Description.LeftOut = append(m.Description.LeftOut, detect.LeftOut{Run: run.index, Reason: run.mismatch})
		}
	}
	if err := m.validate(); err != nil {
		return nil, fmt.Errorf("the recordings do not look like a printer's: %w", err)
	}
	return &m, nil
}

// newTrainingRuns refuses what cannot be learned from.
func newTrainingRuns(runs []recording.Run) (prints []*trainingRun, err error) {
	if len(runs) == 0 {
		return nil, errors.New("too little training data: there are no recordings")
	}
	for index, run := range runs {
		switch {
		case run.Kind != recording.Printer:
			err = fmt.Errorf("the twin learns from printers, and this recording is of a %s", run.Kind)
		case !slices.ContainsFunc(run.Samples, func(s recording.Sample) bool { return s.Source == recording.Meter && s.Watts > 0 }):
			err = errors.New("the meter gave no power")
		case run.Job == nil && !slices.ContainsFunc(run.Samples, func(s recording.Sample) bool { return s.Source == recording.Host && s.Report.NozzleTarget > 0 }):
			err = errors.New("there is no job and there are no temperatures, so there is nothing to compare the power with")
		case run.Job != nil && run.Job.Info().FirstLine == 0:
			err = errors.New("the job prints nothing")
		}
		if err != nil {
			return nil, &detect.RunError{Run: index, Err: err}
		}
		prints = append(prints, &trainingRun{Run: run, index: index})
	}
	return prints, nil
}

// fit learns from the prints, checks each with a model that has not seen it, and sets the mismatch
// of those that disagree with their job or with the majority.
func (m *model) fit(ctx context.Context, prints []*trainingRun, options detect.Options) error {
	// The first pass learns the coefficients, and the second the noise that they leave.
	const passCount, stage = 2, "Fitting the twin"
	options.Report(stage, 0, passCount+2)
	if err := m.fitTiming(ctx, prints); err != nil {
		return err
	}
	start := m.Thermal
	checkers := make([]*thermal.Checker, len(prints))
	for pass := range passCount {
		options.Report(stage, pass+1, passCount+2)
		if err := replayAll(ctx, prints, func(int) *model { return m }); err != nil {
			return err
		}
		for index, run := range prints {
			checkers[index] = &run.detector.Thermal
		}
		m.Thermal = start.Pool(checkers)
		m.fitStartDelay(prints)
		if err := m.fitByDuration(prints); err != nil {
			return err
		}
	}
	err := replayAll(ctx, prints, func(index int) *model {
		heldOut := *m
		heldOut.Thermal = start.Pool(slices.Delete(slices.Clone(checkers), index, index+1))
		return &heldOut
	})
	if err != nil {
		return err
	}
	options.Report(stage, passCount+2, passCount+2)
	return m.setThresholds(prints)
}

// countAlarms returns how many prints raised an alert in their latest replay, and the printing time of all.
func countAlarms(prints []*trainingRun) (alarmCount int, seconds float64) {
	for _, run := range prints {
		alarmCount, seconds = alarmCount+min(len(run.alerts), 1), seconds+run.detector.Counter.PrintingSeconds
	}
	return alarmCount, seconds
}

// setThresholds leaves out the held-out prints that raised alerts, if they are few. Otherwise the
// printer is noisier than the priors allow, and the thresholds rise.
func (m *model) setThresholds(prints []*trainingRun) error {
	alarmCount, seconds := countAlarms(prints)
	for _, run := range prints {
		isSetting := func(alert detect.Alert) bool { return alert.ID == settingMarker }
		switch index := slices.IndexFunc(run.alerts, isSetting); {
		case run.detector.Clock.isForeign():
			run.mismatch = "The meter does not show its heat-up: the meter's clock is wrong, or it is on another plug."
		case index >= 0:
			run.mismatch = "It does not match its job. " + run.alerts[index].Message
		case len(run.alerts) > 0 && 2*alarmCount <= len(prints) && run.mismatch == "":
			run.mismatch = "It disagrees with the other prints. " + run.alerts[0].Message
		}
		m.Thermal.RaiseThresholds(&run.detector.Thermal)
		m.SecondNozzle = m.SecondNozzle || run.detector.timeline != nil && run.detector.timeline.SecondNozzle
	}
	// The newest print's configuration is pinned.
	getConfigTime := func(run *trainingRun) float64 {
		if run.Config == nil {
			return 0
		}
		return run.detector.LastTime
	}
	newest := slices.MaxFunc(prints, func(a, b *trainingRun) int {
		return cmp.Compare(getConfigTime(a), getConfigTime(b))
	})
	if m.Config = newest.Config; seconds < minTrainingSeconds {
		return fmt.Errorf("too little training data: the recordings show %.0f s of printing, and at least %d s are needed", seconds, minTrainingSeconds)
	}
	return nil
}

// replayAll runs each print through a detector of the model that getModel gives for its index.
func replayAll(ctx context.Context, prints []*trainingRun, getModel func(index int) *model) error {
	for index, run := range prints {
		d, err := getModel(index).newDetector(run.Header)
		if err != nil {
			return &detect.RunError{Run: run.index, Err: err}
		}
		var step detect.Step
		for i := range run.Samples {
			step.Commands, step.Revisions = step.Commands[:0], step.Revisions[:0]
			err = errors.Join(err, d.Observe(&run.Samples[i], &step))
		}
		if err := errors.Join(err, d.Finish(&step), ctx.Err()); err != nil {
			return err
		}
		run.detector, run.alerts = d, step.Alerts
	}
	return nil
}
