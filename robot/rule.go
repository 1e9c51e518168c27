package robot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
)

const (
	// A threshold is the largest RMSE of training times the margin, because a robot is watched for far
	// longer than it is trained.
	margin = 1.5
	// minThresholdFraction of the task's span is the lowest threshold, for an axis that never moved.
	minThresholdFraction = 1e-4
	// A threshold of maxThresholdFraction of the task's span lets nearly any motion pass.
	maxThresholdFraction = 0.25
	isTooLoose           = "This method cannot predict this task, so it would miss almost any change. Use the default method."
)

// Rule says which errors are anomalous.
type Rule struct {
	// Sample and Cycle hold each axis's threshold on the RMSE of the last few rows, and of a cycle.
	Sample []float64 `json:"sample"`
	Cycle  []float64 `json:"cycle"`
	// Axes is how many axes must reach their thresholds.
	Axes int `json:"axes"`
}

func (r *Rule) learn(ctx context.Context, task *Task, comparison Comparison, segments []Series) error {
	r.Sample = slices.Repeat([]float64{minThresholdFraction * task.Range.Span()}, comparison.Errors)
	r.Cycle = slices.Clone(r.Sample)
	errorMeter, seen, cycles := newErrorMeter(task, comparison), 0, 0
	for _, segment := range segments {
		errorMeter.reset()
		for row := range segment.Len() {
			if err := ctx.Err(); err != nil {
				return err
			}
			level, endsCycle := errorMeter.add(segment.Row(row))
			raise(r.Sample, errorMeter.sample, margin)
			if level == FullyChecked {
				seen++
			}
			if endsCycle {
				raise(r.Cycle, errorMeter.cycle, margin)
				cycles++
			}
		}
	}
	if seen < minTrainingRows/2 {
		return errors.New("the recordings are too short, or too often interrupted, to set thresholds")
	}
	// A few cycles say too little about how cycles vary.
	const enoughCycles = 10
	if cycles < enoughCycles {
		raise(r.Cycle, r.Sample, 1)
	}
	return r.validate(comparison.Errors)
}

func raise(thresholds, rmse []float64, factor float64) {
	for axis, value := range rmse {
		thresholds[axis] = max(thresholds[axis], value*factor)
	}
}

func (r *Rule) validate(count int) error {
	all := slices.Concat(r.Sample, r.Cycle)
	if len(r.Sample) != count || len(r.Cycle) != count || r.Axes < 1 || r.Axes > count || floats.Min(all) < 1/maxValue/maxValue {
		return errors.New("the model has no usable thresholds")
	}
	return nil
}

// errorScore is how one sample's or cycle's errors stand against their thresholds.
type errorScore struct {
	// score is 1 or more when enough axes are anomalous: it is the RMSE of the last axis needed, as a
	// fraction of its threshold.
	score     float64
	anomalous int
	// worst is the axis that is furthest over its threshold, and size its RMSE.
	worst int
	size  float64
}

func (r *Rule) scoreErrors(rmse, thresholds, scratch []float64) errorScore {
	fractions := floats.DivTo(scratch, rmse, thresholds)
	j := errorScore{worst: floats.MaxIdx(fractions), anomalous: floats.Count(func(fraction float64) bool { return fraction >= 1 }, fractions)}
	slices.Sort(fractions)
	j.score, j.size = fractions[len(fractions)-r.Axes], rmse[j.worst]
	return j
}

func (r *Rule) isTooLoose(task *Task) bool {
	return floats.Max(r.Sample) > maxThresholdFraction*task.Range.Span()
}

func (r *Rule) perAxis(task *Task) bool { return len(r.Sample) == task.Feed.Axes() }

func (r *Rule) describe(task *Task) string {
	if !r.perAxis(task) {
		return "A sample is anomalous from an error of " + task.FormatDistance(r.Sample[0]) + "."
	}
	limits := make([]string, len(r.Sample))
	for axis, threshold := range r.Sample {
		limits[axis] = task.Feed.axisName(axis) + " " + task.FormatDistance(threshold)
	}
	return fmt.Sprintf("A sample is anomalous when %d or more axes reach these errors: %s.", r.Axes, strings.Join(limits, ", "))
}
