// Package cycle is the default method for robots and machine tools. From clean recordings alone it
// learns a task as a graph of moves, and then follows a feed along that graph. It never refits.
//
// Training cuts the recordings at rests, file ends or points of recurrence (cut.go), clusters the
// passes into moves (segmentation.go), fits a path to each (fit.go) and learns limits from
// cross-validated residuals (learn.go, chart.go). Checking aligns each frame to the graph (tracker.go),
// turns the locations into measurements (extractor.go) and holds those to the limits (checker.go).
package cycle

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/strictjson"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/robot/kinematics"
)

const (
	// modelVersion is that of the stored model. Version 1 had no version field; see migrate.go.
	modelVersion = 2
	maxPrograms  = 64
)

// Method learns machines' tasks. The zero value is ready to use.
type Method struct {
	// Arm, if set, converts joints to millimetres at the tool, so that either kind of feed can be checked.
	Arm *kinematics.Arm
	// Program names the task. With Options.From, it replaces the program of that name.
	Program string
}

type model struct {
	Version int   `json:"version"`
	Space   space `json:"space"`
	// A model has Programs, or a ChannelHMM if it was trained on channels alone.
	Programs   []*program  `json:"programs,omitempty"`
	ChannelHMM *channelHMM `json:"channel_hmm,omitempty"`
	// Regions and AllowedOverride are set by Adjust, and Adjustments describes each call.
	Regions         []Region   `json:"regions,omitempty"`
	AllowedOverride [2]float64 `json:"allowed_override"`
	Adjustments     []string   `json:"adjustments,omitempty"`

	leftOut []detect.LeftOut
}

// Train learns one program from each group of runs that hold the same task.
func (m Method) Train(ctx context.Context, runs []recording.Run, options detect.Options) (detect.Model, error) {
	if err := validateRuns(runs); err != nil {
		return nil, err
	}
	result, err := m.newModel(options.From, runs)
	if err != nil {
		return nil, err
	}
	traces, err := result.Space.readTraces(runs)
	if err != nil {
		return nil, err
	}
	if result.Space.Layout.PoseWidth() == 0 {
		result.ChannelHMM, err = learnChannelHMM(ctx, traces, len(result.Space.Layout.Channels))
	} else {
		err = result.learnPrograms(ctx, runs, traces, m.Program, options)
	}
	if err != nil {
		return nil, err
	}
	return result, result.prepare()
}

func validateRuns(runs []recording.Run) error {
	if len(runs) == 0 {
		return errors.New("there are no recordings to learn from")
	}
	for i, run := range runs {
		if run.Kind != recording.Robot {
			return &detect.RunError{Run: i, Err: errors.New("the method cycle is for robots, and this is not a robot's recording")}
		}
		width := run.Layout.Width()
		if index := slices.IndexFunc(run.Samples, func(s recording.Sample) bool { return s.Values != nil && len(s.Values) != width }); index >= 0 {
			return &detect.RunError{Run: i, Err: fmt.Errorf("sample %d has %d values, expected %d", index, len(run.Samples[index].Values), width)}
		}
	}
	return nil
}

func (s *space) readTraces(runs []recording.Run) (traces []trace, err error) {
	for i, run := range runs {
		r, err := s.newReader(run.Layout)
		if err != nil {
			return nil, &detect.RunError{Run: i, Err: fmt.Errorf("its columns differ from the other training data: %w", err)}
		}
		traces = append(traces, readTrace(r, run))
	}
	if !slices.ContainsFunc(traces, func(t trace) bool { return len(t.splitSpans()) > 0 }) {
		return nil, errors.New("the recordings hold no samples of the machine running")
	}
	return traces, nil
}

// newModel returns an empty model, or a copy of from to add programs to.
func (m Method) newModel(from detect.Model, runs []recording.Run) (*model, error) {
	s, err := newSpace(runs, m.Arm)
	if from == nil || err != nil {
		return &model{Version: modelVersion, Space: s}, err
	}
	result, err := cloneModel(from)
	if err != nil {
		return nil, err
	}
	known := &result.Space
	if s.Layout.NoClock != known.Layout.NoClock || known.Layout.Joints*s.Layout.Joints > 0 && s.JointUnit != known.JointUnit ||
		known.Layout.Position && s.Layout.Position && s.LengthUnit != known.LengthUnit {
		return nil, errors.New("the recordings differ from the model to add to in their units, or in having a clock")
	}
	return result, nil
}

func cloneModel(original detect.Model) (*model, error) {
	if m, ok := original.(*model); !ok || m.ChannelHMM != nil {
		return nil, errors.New("only a model of the method cycle that was trained on joints or positions can be added to or adjusted")
	}
	stored, err := json.Marshal(original)
	if err != nil {
		return nil, err
	}
	return decodeModel(stored)
}

// learnPrograms leaves out a group of runs in which no task repeats, as long as another has one.
func (m *model) learnPrograms(ctx context.Context, runs []recording.Run, traces []trace, name string, options detect.Options) (err error) {
	var programs []*program
	learn := func(group []int) error {
		p, err := learnProgram(ctx, &m.Space, mapSlice(group, func(run int) trace { return traces[run] }))
		if err == nil {
			p.RawPoses = sampleRawPoses(mapSlice(group, func(run int) recording.Run { return runs[run] }), m.Space.Layout)
			programs = append(programs, p)
		}
		return err
	}
	groups := groupRuns(traces, &m.Space)
	for i, group := range groups {
		options.Report("learning the task", i, len(groups))
		if err = learn(group); err != nil {
			m.leftOut = append(m.leftOut, mapSlice(group, func(run int) detect.LeftOut { return detect.LeftOut{Run: run, Reason: err.Error()} })...)
		}
	}
	if len(programs) == 0 && len(groups) > 1 {
		// Short runs may each hold a different part of one task.
		m.leftOut, err = nil, learn(slices.Concat(groups...))
	}
	if len(programs) == 0 {
		return err
	}
	options.Report("learning the task", len(groups), len(groups))
	m.addPrograms(programs, name)
	return ctx.Err()
}

func (m *model) addPrograms(programs []*program, name string) {
	m.Programs = slices.DeleteFunc(m.Programs, func(p *program) bool { return p.Name == name })
	for _, p := range programs {
		p.Name = ifElse(len(programs) == 1, name, "")
		for number := 1; p.Name == "" || slices.ContainsFunc(m.Programs, func(other *program) bool { return other.Name == p.Name }); number++ {
			p.Name = fmt.Sprintf("%s %d", ifElse(name == "", "program", name), number)
		}
		m.Programs = append(m.Programs, p)
	}
}

// Decode reads a stored model of this or an earlier version, and refuses one that could not be run.
func (Method) Decode(data []byte) (detect.Model, error) {
	m, err := decodeModel(data)
	if err != nil {
		return nil, fmt.Errorf("read the cycle model: %w", err)
	}
	return m, nil
}

func decodeModel(data []byte) (m *model, err error) {
	var header struct {
		Version *int `json:"version"`
	}
	switch err = json.Unmarshal(data, &header); {
	case err != nil:
	case header.Version == nil:
		m, err = migrateVersion1(data)
	case *header.Version == modelVersion:
		err = strictjson.Unmarshal(data, &m)
	default:
		err = fmt.Errorf("it has version %d, but this tellwatt reads up to version %d; upgrade tellwatt", *header.Version, modelVersion)
	}
	if err != nil {
		return nil, err
	}
	return m, m.prepare()
}

// prepare validates the model, and derives what is not stored.
func (m *model) prepare() error {
	if err := m.Space.validate(); err != nil {
		return err
	}
	if channelsAlone := m.Space.Layout.PoseWidth() == 0; channelsAlone != (m.ChannelHMM != nil) {
		return errors.New("what the model learned does not match its layout")
	} else if channelsAlone {
		return m.ChannelHMM.validate(len(m.Space.Layout.Channels))
	}
	if len(m.Programs) == 0 || len(m.Programs) > maxPrograms || slices.Contains(m.Programs, nil) {
		return fmt.Errorf("%d programs, expected 1 to %d", len(m.Programs), maxPrograms)
	}
	if err := m.validateAdjustments(); err != nil {
		return err
	}
	for _, p := range m.Programs {
		if err := p.validate(&m.Space); err != nil {
			return fmt.Errorf("invalid program %q: %w", p.Name, err)
		}
		p.applyRegions(m.Regions, &m.Space)
		p.link()
	}
	return nil
}

// Start implements detect.Model.
func (m *model) Start(header recording.Header) (detect.Detector, error) {
	if header.Kind != recording.Robot {
		return nil, errors.New("the model is for a robot, and this is not a robot's recording")
	}
	r, err := m.Space.newReader(header.Layout)
	if err != nil {
		return nil, err
	}
	if m.ChannelHMM != nil {
		return newChannelDetector(m.ChannelHMM, r)
	}
	for axis, absent := range header.Layout.AbsentAxes {
		if absent && m.Space.isCartesian() && slices.ContainsFunc(m.Programs[0].Moves[0].Knots, func(knot vector) bool { return knot[axis] != 0 }) {
			return nil, fmt.Errorf("the model was trained with the axis %c, but the recording has no such column; map one with --column %[1]c=NAME", "xyz"[axis])
		}
	}
	return newDetector(m, r), nil
}
