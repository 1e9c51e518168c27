package fileio

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/recording"
)

// Writer writes a recording that reads back as the same samples. Rows are whole lines, so
// after a crash all but the last is readable.
type Writer struct {
	header recording.Header
	tables map[recording.Source]*tableFile
	// lastRowTime is the time of the last row, and silentUntil that of the last tick.
	lastRowTime, lastTickTime float64
	hasRows                   bool
}

type tableFile struct {
	file    *os.File
	buffer  *bufio.Writer
	isEmpty bool
}

// Create starts a recording: a directory for a printer, a CSV file for a robot. It overwrites nothing.
func Create(path string, header recording.Header) (*Writer, error) {
	w := &Writer{header: header, tables: map[recording.Source]*tableFile{}}
	if err := w.create(path); err != nil {
		for _, table := range w.tables {
			table.file.Close()
		}
		return nil, fmt.Errorf("create the recording: %w", err)
	}
	return w, nil
}

func (w *Writer) create(path string) error {
	if w.header.Kind == recording.Robot {
		columns := append(w.header.Layout.Columns(), "state")
		if !w.header.Layout.NoClock {
			columns = slices.Insert(columns, 0, "time")
		}
		return w.addTable(recording.Arm, path, columns)
	}
	if err := w.addTable(recording.Meter, filepath.Join(path, powerStem+".csv"), []string{"time", "watts"}); err != nil {
		return err
	}
	if !w.header.MeterOnly {
		if err := w.addTable(recording.Host, filepath.Join(path, printerStem+".csv"), slices.Concat([]string{"time"}, reportColumns, []string{"state"}, claimColumnNames())); err != nil {
			return err
		}
	}
	if config := w.header.Config; config != nil {
		if err := writeNewFile(filepath.Join(path, printerStem+configExtension), bytes.NewReader(config.Text())); err != nil {
			return err
		}
	}
	return errors.Join(writeTolerances(path, w.header.Tolerances), writeJob(path, jobStem, w.header.Job), writeJob(path, hostJobStem, w.header.HostJob))
}

func createNew(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
}

func (w *Writer) addTable(source recording.Source, path string, columns []string) error {
	file, err := createNew(path)
	if err != nil {
		return err
	}
	w.tables[source] = &tableFile{file: file, buffer: bufio.NewWriterSize(file, 64<<10), isEmpty: true}
	return csv.NewWriter(file).WriteAll([][]string{columns})
}

func writeJob(directory, stem string, job *gcode.Job) error {
	if job == nil {
		return nil
	}
	return writeNewFile(filepath.Join(directory, stem+".gcode"), job.Text())
}

func writeNewFile(path string, content io.Reader) error {
	file, err := createNew(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// Write adds a sample. Only a final tick is stored, since the timestamps show any other gap.
func (w *Writer) Write(sample *recording.Sample) error {
	if sample.Source == recording.Tick {
		w.lastTickTime = sample.Time
		return nil
	}
	table := w.tables[sample.Source]
	if table == nil {
		return fmt.Errorf("the sample at %.3f has a source that this %s recording lacks", sample.Time, w.header.Kind)
	}
	w.lastRowTime, w.hasRows, table.isEmpty = sample.Time, true, false
	_, err := table.buffer.Write(w.appendRow(table.buffer.AvailableBuffer(), sample))
	return err
}

func (w *Writer) appendRow(row []byte, sample *recording.Sample) []byte {
	if !w.header.Layout.NoClock {
		row = appendCells(row, sample.Time)
	}
	switch report := sample.Report; {
	case sample.Source == recording.Meter:
		row = appendCells(row, sample.Watts)
		return append(row[:len(row)-1], '\n')
	case sample.Source == recording.Host:
		if report.Line > 0 {
			row = strconv.AppendInt(row, int64(report.Line), 10)
		}
		row = appendCells(append(row, ','), report.Nozzle, report.NozzleTarget, report.Bed, report.BedTarget)
		row = append(append(row, sample.State.String()...), ',')
		return append(appendClaims(row, report.Claims), '\n')
	case sample.Values == nil:
		row = append(row, slices.Repeat([]byte{','}, len(w.header.Layout.Columns()))...)
	default:
		row = appendRobotCells(row, w.header.Layout, sample.Values)
	}
	return append(append(row, sample.State.String()...), '\n')
}

// appendCells writes each value in its shortest exact form, or nothing for NaN, and then a comma.
func appendCells(row []byte, values ...float64) []byte {
	for _, value := range values {
		if !math.IsNaN(value) {
			row = strconv.AppendFloat(row, value, 'f', -1, 64)
		}
		row = append(row, ',')
	}
	return row
}

// Flush writes the buffered rows to the operating system.
func (w *Writer) Flush() (err error) {
	for source, table := range w.tables {
		// A table without rows would be an error, so a device without samples gets a time-only row.
		if table.isEmpty && w.hasRows {
			err = errors.Join(err, w.writeTimeOnly(source))
		}
		err = errors.Join(err, table.buffer.Flush())
	}
	return err
}

// Sync flushes the recording and commits it to stable storage.
func (w *Writer) Sync() error {
	err := w.Flush()
	for _, table := range w.tables {
		err = errors.Join(err, table.file.Sync())
	}
	return err
}

// Close flushes and closes the recording. A final tick becomes a time-only row.
func (w *Writer) Close() (err error) {
	if w.lastTickTime > w.lastRowTime && !w.header.Layout.NoClock {
		w.lastRowTime = w.lastTickTime
		err = w.writeTimeOnly(map[recording.Kind]recording.Source{recording.Printer: recording.Meter, recording.Robot: recording.Arm}[w.header.Kind])
	}
	err = errors.Join(err, w.Flush())
	for _, table := range w.tables {
		err = errors.Join(err, table.file.Close())
	}
	return err
}

func (w *Writer) writeTimeOnly(source recording.Source) error {
	return w.Write(&recording.Sample{Time: w.lastRowTime, Source: source, Watts: math.NaN(), Report: recording.EmptyReport()})
}

// Write stores a whole run as a new recording.
func Write(path string, run recording.Run) error {
	w, err := Create(path, run.Header)
	if err != nil {
		return err
	}
	for i := 0; i < len(run.Samples) && err == nil; i++ {
		err = w.Write(&run.Samples[i])
	}
	return errors.Join(err, w.Close())
}
