package importer

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/internal/textfile/table"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

// robotWriter creates a robot's recording at its first row.
type robotWriter struct {
	path     string
	layout   recording.Layout
	writer   *fileio.Writer
	lastTime float64
	// droppedCount counts the rows that were out of order or had no finite pose.
	droppedCount int
	// outlierCount counts the consecutive rows that were far behind lastTime.
	outlierCount int
}

func (w *robotWriter) write(at float64, state recording.State, values []float64) (err error) {
	// Messages from one publisher can be slightly out of order.
	const maxReorderSeconds, maxOutlierCount = 1, 8
	if w.outlierCount++; w.writer == nil || at >= w.lastTime-maxReorderSeconds {
		w.outlierCount = 0
	}
	isValid := device.Validate(device.Robot{Layout: w.layout, Values: values}) == nil
	switch {
	case w.outlierCount > maxOutlierCount:
		return fmt.Errorf("time steps back from %.3f to %.3f", w.lastTime, at)
	case w.writer != nil && at < w.lastTime || !isValid:
		w.droppedCount++
		return nil
	case w.writer == nil:
		if w.writer, err = fileio.Create(w.path, recording.Header{Kind: recording.Robot, Layout: w.layout}); err != nil {
			return err
		}
	}
	w.lastTime = at
	return w.writer.Write(&recording.Sample{Time: at, Source: recording.Arm, State: state, Values: values})
}

// filterState returns state if it differs from *previous, which it updates, and otherwise Unannounced.
func filterState(previous *recording.State, state recording.State) recording.State {
	if state == *previous || state == recording.Unannounced {
		return recording.Unannounced
	}
	*previous = state
	return state
}

func (m *importer) importRobot(in input, outputPath string) error {
	w := &robotWriter{path: outputPath}
	err := in.readRobot(m, in.path, w)
	if w.writer == nil {
		return cmp.Or(err, fmt.Errorf("%s: it holds no positions", in.path))
	}
	if err = errors.Join(err, w.writer.Close()); err != nil {
		return errors.Join(err, os.Remove(outputPath))
	}
	if w.droppedCount > 0 {
		m.addNote("%s: rows that were out of order or not finite were left out: %d.", in.path, w.droppedCount)
	}
	m.Paths = []string{outputPath}
	return nil
}

// findNumberedColumns returns the columns named prefix0, prefix1 and so on, up to the first that is absent.
func findNumberedColumns(columns table.Columns, prefix string) (indexes []int) {
	for {
		matches := columns.Matches(prefix + strconv.Itoa(len(indexes)))
		if len(matches) == 0 {
			return indexes
		}
		indexes = append(indexes, matches[0])
	}
}
