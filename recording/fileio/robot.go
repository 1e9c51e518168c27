package fileio

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tellwatt/tellwatt/internal/textfile/table"
	"github.com/tellwatt/tellwatt/recording"
)

const robotColumns = "j1, j2, ... or x, y, z (map other names with --column j1=NAME or --channel NAME; a printer's recording is its whole directory)"

func openRobot(path string, options Options) (*Recording, error) {
	open := func() (*robotStream, error) {
		rows, err := table.Open(path, options.robotTable())
		if err != nil {
			return nil, err
		}
		return newRobotStream(path, rows, options)
	}
	robot, err := open()
	if err != nil {
		return nil, err
	}
	defer robot.rows.Close()
	return robot.recording(func(yield func(*recording.Sample) bool) ([]recording.Notice, error) {
		robot, err := open()
		if err != nil {
			return nil, err
		}
		return robot.read(yield)
	}), nil
}

// ReadLive reads a robot's recording as it arrives, for one pass. It returns once it has the header,
// and yields each sample as soon as its line ends. The name goes into errors.
func ReadLive(name string, text io.Reader, options Options) (*Recording, error) {
	live := options.robotTable()
	live.Live = true
	rows, err := table.NewReader(name, text, live)
	if err != nil {
		return nil, err
	}
	robot, err := newRobotStream(name, rows, options)
	if err != nil {
		return nil, err
	}
	return robot.recording(robot.read), nil
}

func (o Options) robotTable() table.Options {
	expected := robotColumns
	if len(o.Channels) > 0 {
		expected = fmt.Sprintf("%q or %s", o.Channels[0], expected)
	}
	return o.tableOptions(expected, func(columns table.Columns) bool {
		return columns.Has(o.jointNames(columns, 0)...) || columns.Has(o.jointNames(columns, 1)...) ||
			columns.Has(slices.Concat(o.columnNames("x"), o.columnNames("y"), o.columnNames("z"))...) || columns.Has(o.Channels...)
	})
}

type robotStream struct {
	stream
	layout recording.Layout
	// The indices of the columns that are not fields, or -1.
	clockColumn, stateColumn, partColumn int
	// fields holds the numeric columns in the order of values.
	fields             []field
	values             []float64
	reportedPartialRow bool
	// unreadColumns names the columns that were not recognized.
	unreadColumns []string
}

func (r *robotStream) recording(read func(func(*recording.Sample) bool) ([]recording.Notice, error)) *Recording {
	return &Recording{Kind: recording.Robot, Layout: r.layout, path: r.path, read: read}
}

func (r *robotStream) read(yield func(*recording.Sample) bool) ([]recording.Notice, error) {
	defer r.rows.Close()
	if r.clockColumn >= 0 {
		r.readByTime(r.clockColumn)
	}
	for r.next() {
		if !yield(&r.sample) {
			return nil, nil
		}
	}
	if len(r.unreadColumns) > 0 {
		advice := "--channel NAME checks one, and --column j1=NAME maps one"
		if r.layout.NoClock {
			advice = "speed cannot be checked without a clock, which --column time=NAME maps"
		}
		r.addNotice("columns", fmt.Sprintf("has columns that were not read (%.200s); %s", strings.Join(r.unreadColumns, ", "), advice))
	}
	return r.finish()
}

func newRobotStream(path string, rows *table.Reader, options Options) (*robotStream, error) {
	robot := &robotStream{path: path, rows: rows, sample: recording.Sample{Source: recording.Arm}}
	robot.fill = robot.readRow
	if err := robot.findColumns(&columnFinder{rows: rows, options: options}); err != nil {
		rows.Close()
		return nil, err
	}
	robot.values = make([]float64, robot.layout.Width())
	return robot, nil
}

func (r *robotStream) findColumns(f *columnFinder) error {
	r.clockColumn = f.findStandard("time")
	r.layout.NoClock = r.clockColumn < 0
	r.layout.Joints = r.findSeries(f, recording.JointName, func(joint int) []string { return f.options.jointNames(r.rows.Columns, joint) })
	for i, joint := range r.fields {
		r.fields[i] = f.newField(joint.column, table.Angle)
		r.layout.Degrees = r.layout.Degrees || r.fields[i].conversion == table.ParseUnit("deg")
	}
	r.findPosition(f)
	r.layout.Inputs = r.findSeries(f, recording.InputName, func(input int) []string { return f.options.columnNames(recording.InputName(input)) })
	for _, channel := range f.options.Channels {
		column := f.findColumn(channel, []string{channel})
		if column < 0 {
			f.fail(r.rows.LineError(fmt.Errorf("there is no column for the channel %q", channel)))
		}
		r.fields = append(r.fields, field{column: column})
	}
	r.layout.Channels = f.options.Channels
	used := map[int]bool{}
	for _, field := range r.fields {
		if used[field.column] && field.column >= 0 {
			f.fail(r.rows.LineError(fmt.Errorf("column %q would be read as two things", r.rows.Columns[field.column].Name)))
		}
		used[field.column] = true
	}
	// A column that is a channel is not also a tag or the state.
	findUnused := func(name string) int {
		column := f.findStandard(name)
		if used[column] {
			return -1
		}
		used[column] = true
		return column
	}
	addTag := func(name string) bool {
		column := findUnused(name)
		if column >= 0 {
			r.fields = append(r.fields, field{column: column})
		}
		return column >= 0
	}
	r.layout.Override, r.layout.Line = addTag("override"), addTag("line")
	r.stateColumn, r.partColumn = findUnused("state"), findUnused("part")
	r.layout.Part = r.partColumn >= 0
	for index, column := range r.rows.Columns {
		if !used[index] && index != r.clockColumn && column.Name != "" {
			r.unreadColumns = append(r.unreadColumns, strconv.Quote(column.Name))
		}
	}
	return f.err
}

// findSeries adds numbered columns up to the first that is absent, and returns how many there are.
func (r *robotStream) findSeries(f *columnFinder, standard func(int) string, names func(int) []string) int {
	for count := 0; ; count++ {
		column := f.findColumn(standard(count), names(count))
		if column < 0 {
			if f.findColumn(standard(count+1), names(count+1)) >= 0 {
				f.fail(r.rows.LineError(fmt.Errorf("there is a column for %s but none for %s", standard(count+1), standard(count))))
			}
			return count
		}
		r.fields = append(r.fields, field{column: column})
	}
}

// findPosition takes an absent axis as 0, for a machine with fewer than three. Beside joints, only a
// whole position is used.
func (r *robotStream) findPosition(f *columnFinder) {
	axes := []int{f.findStandard("x"), f.findStandard("y"), f.findStandard("z")}
	if r.layout.Position = slices.Max(axes) >= 0 && (r.layout.Joints == 0 || slices.Min(axes) >= 0); !r.layout.Position {
		return
	}
	for axis, column := range axes {
		r.fields, r.layout.AbsentAxes[axis] = append(r.fields, f.newField(column, table.Length)), column < 0
	}
}

func (r *robotStream) readRow(sample *recording.Sample) bool {
	poseWidth := r.layout.PoseWidth()
	missingPoseCount, poseCount, valueCount := 0, 0, 0
	for i, f := range r.fields {
		if f.column < 0 {
			continue
		}
		value, isSwitch := r.switchValue(i >= poseWidth, f.column)
		if !isSwitch {
			value = r.readNumber(f)
		}
		switch r.values[i] = value; {
		case i < poseWidth && math.IsNaN(value):
			missingPoseCount++
		case i < poseWidth:
			poseCount++
		case !math.IsNaN(value):
			valueCount++
		}
	}
	if r.layout.Part {
		tags := r.layout.Tags(r.values)
		tags.Part = r.rows.Text(r.partColumn)
		r.layout.SetTags(r.values, tags)
	}
	sample.State, sample.Values = r.readState(r.stateColumn), r.values
	if missingPoseCount == 0 && poseCount+valueCount > 0 {
		return true
	}
	if poseCount > 0 && !r.reportedPartialRow {
		r.reportedPartialRow = true
		r.addNotice("gap", fmt.Sprintf("line %d lacks part of the pose; such rows were left out", r.rows.Line()))
	}
	sample.Values = nil
	return sample.State != recording.Unannounced
}

// switchValue reads the words that controllers write for a digital signal.
func (r *robotStream) switchValue(isSignal bool, column int) (value float64, ok bool) {
	if !isSignal {
		return 0, false
	}
	switch strings.ToLower(r.rows.Text(column)) {
	case "true", "on", "high":
		return 1, true
	case "false", "off", "low":
		return 0, true
	}
	return 0, false
}
