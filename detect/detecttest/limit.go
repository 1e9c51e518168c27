package detecttest

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/recording"
)

// Limit is the simplest method, for testing what comes after a Monitor. It learns the highest
// first value of a robot's samples, and raises an alert each time that a run climbs past it.
type Limit struct {
	Highest float64
}

// Train finds the highest value.
func (Limit) Train(_ context.Context, runs []recording.Run, _ detect.Options) (detect.Model, error) {
	var model Limit
	for _, run := range runs {
		for _, sample := range run.Samples {
			model.Highest = max(model.Highest, sample.Values[0])
		}
	}
	return model, nil
}

// Decode reads a model.
func (Limit) Decode(data []byte) (detect.Model, error) {
	var model Limit
	if err := json.Unmarshal(data, &model); err != nil || model.Highest <= 0 {
		return nil, errors.New("there is no limit")
	}
	return model, nil
}

// Describe names the quantity.
func (Limit) Describe() detect.Description { return detect.Description{Quantity: "Height", Unit: "mm"} }

// Start returns a detector whose coverage is the share of its samples that are not ticks.
func (l Limit) Start(recording.Header) (detect.Detector, error) { return &limitDetector{Limit: l}, nil }

type limitDetector struct {
	Limit
	Over        bool
	Seen, Total float64
}

func (d *limitDetector) Observe(sample *recording.Sample, step *detect.Step) error {
	if d.Total++; sample.Values == nil {
		step.Reading = detect.Reading{Status: detect.Blind}
		return nil
	}
	d.Seen++
	value := sample.Values[0]
	if value > d.Highest && !d.Over {
		step.Alerts = append(step.Alerts, detect.Alert{Since: sample.Time, Cause: detect.Path, Size: value - d.Highest, Unit: "mm", Message: "The tool went too high."})
	}
	d.Over = value > d.Highest
	step.Reading = detect.Reading{Status: detect.Watching, Score: value / d.Highest * 0.99, Compared: true, Expected: d.Highest, Measured: value}
	return nil
}

func (*limitDetector) Finish(*detect.Step) error { return nil }

func (d *limitDetector) Coverage() detect.Coverage {
	return detect.Coverage{Share: d.Seen / max(d.Total, 1)}
}

func (d *limitDetector) MarshalBinary() ([]byte, error) { return json.Marshal(d) }

func (d *limitDetector) UnmarshalBinary(data []byte) error { return json.Unmarshal(data, d) }

// Heights returns a robot's run with one value a second, from time 0.
func Heights(values ...float64) recording.Run {
	run := recording.Run{Kind: recording.Robot, Layout: recording.Layout{Joints: 1}}
	for i, value := range values {
		run.Samples = append(run.Samples, recording.Sample{Time: float64(i), Source: recording.Arm, Values: []float64{value}})
	}
	return run
}
