package importer

import (
	"cmp"
	"math"
	"regexp"
	"slices"

	"github.com/tellwatt/tellwatt/device/rtde"
	"github.com/tellwatt/tellwatt/internal/textfile/table"
	"github.com/tellwatt/tellwatt/recording"
)

// rtdeSignal matches the outputs that are kept as channels: motor currents, I/O and registers.
var rtdeSignal = regexp.MustCompile(`^(actual_current_\d|actual_robot_current|actual_digital_(in|out)put_bits|(standard|tool)_analog_(in|out)put\d|tool_output_current|io_current|(in|out)put_(bit|int|double)_register\w+)$`)

func isRTDEHeader(columns table.Columns) bool {
	return columns.Has("timestamp") && (columns.Has("actual_q_0") || columns.Has("actual_TCP_pose_0"))
}

// rtdeColumns holds the column indexes of an RTDE log.
type rtdeColumns struct {
	// values is in the order of the layout, with the speed override last.
	values []int
	// status is empty, or holds runtime_state, safety_mode and the joints' speeds.
	status []int
}

func findRTDEColumns(columns table.Columns) (found rtdeColumns, layout recording.Layout) {
	joints, pose := findNumberedColumns(columns, "actual_q_"), findNumberedColumns(columns, "actual_TCP_pose_")
	layout = recording.Layout{Joints: len(joints), Position: len(pose) >= 3}
	found.values = slices.Concat(joints, pose)[:layout.PoseWidth()]
	for i, column := range columns {
		if rtdeSignal.MatchString(column.Name) && !slices.Contains(layout.Channels, column.Name) {
			layout.Channels, found.values = append(layout.Channels, column.Name), append(found.values, i)
		}
	}
	// This is the speed slider. speed_scaling is the safety limiter, which is part of the task.
	if override := columns.Matches("target_speed_fraction"); len(override) > 0 {
		layout.Override, found.values = true, append(found.values, override[0])
	}
	// Newer controllers log safety_status, whose normal and reduced modes have safety_mode's numbers.
	if status := slices.Concat(columns.Matches("runtime_state"), columns.Matches("safety_mode", "safety_status")); len(status) == 2 {
		found.status = append(status, findNumberedColumns(columns, "actual_qd_")...)
	}
	return found, layout
}

// readRTDE converts the CSV of Universal Robots' record.py to what the RTDE driver would record.
func (m *importer) readRTDE(path string, w *robotWriter) error {
	rows, err := openTable(path, m.Format, isRTDEHeader)
	if err != nil {
		return err
	}
	defer rows.Close()
	var columns rtdeColumns
	columns, w.layout = findRTDEColumns(rows.Columns)
	values, status := make([]float64, len(columns.values)), make([]float64, len(columns.status))
	var state recording.State
	rows.OnBadRow = func(error) { w.droppedCount++ }
	for timeline := rows.Timeline(rows.Columns.Matches("timestamp")[0]); timeline.Next() && m.ctx.Err() == nil; {
		if err := cmp.Or(readRTDECells(rows, columns.values, values), readRTDECells(rows, columns.status, status)); err != nil {
			return err
		}
		for i := w.layout.Joints; i < w.layout.PoseWidth(); i++ {
			values[i] *= 1000
		}
		if w.layout.Override {
			values[len(values)-1] *= 100
		}
		change := recording.Unannounced
		if len(status) > 0 {
			change = filterState(&state, rtde.NextState(state, status[0], status[1], status[2:]))
		}
		if err := w.write(timeline.At, change, values); err != nil {
			return rows.LineError(err)
		}
	}
	return cmp.Or(rows.Err(), m.ctx.Err())
}

// readRTDECells also reads what Python writes for a Boolean register and for NaN.
func readRTDECells(rows *table.Reader, columns []int, values []float64) error {
	for i, column := range columns {
		var err error
		if values[i], err = rows.Number(column); err == nil {
			continue
		}
		switch rows.Text(column) {
		case "True":
			values[i] = 1
		case "False":
			values[i] = 0
		case "", "nan":
			values[i] = math.NaN()
		default:
			return err
		}
	}
	return nil
}
