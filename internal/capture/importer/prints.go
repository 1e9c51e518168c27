package importer

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/capture"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

// printerLogs holds the content of one printer's files.
type printerLogs struct {
	meter, host []capture.Logged
	jobs        []*gcode.Job
}

func (m *importer) importPrints(inputs []input, outputPath string) error {
	logs, err := m.readPrinter(inputs)
	if err != nil {
		return err
	}
	prints, err := m.findPrints(logs)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(filepath.Clean(outputPath)), 0o755); err != nil {
		return err
	}
	if err := os.Mkdir(outputPath, 0o755); err != nil {
		return err
	}
	for _, segment := range prints {
		path := outputPath
		if len(prints) > 1 {
			path = filepath.Join(outputPath, segment.name())
		}
		if err := m.writePrint(segment, m.chooseJob(segment, logs.jobs, len(prints)), path); err != nil {
			m.Paths = nil
			return errors.Join(err, os.RemoveAll(outputPath))
		}
		m.Paths = append(m.Paths, path)
	}
	return nil
}

func (m *importer) readPrinter(inputs []input) (logs printerLogs, err error) {
	// The meter comes first, since a log may be dated by it.
	for _, in := range inputs {
		if in.isMeter && logs.meter != nil {
			return logs, fmt.Errorf("%s: an import takes one meter file, and this is a second", in.path)
		} else if in.isMeter {
			if logs.meter, err = m.readMeter(in.path); err != nil {
				return logs, err
			}
		}
	}
	var hostPaths []string
	for _, in := range inputs {
		if in.job != nil && !slices.ContainsFunc(logs.jobs, func(job *gcode.Job) bool {
			return job.Info().Bytes == in.job.Info().Bytes && job.SHA256() == in.job.SHA256()
		}) {
			logs.jobs = append(logs.jobs, in.job)
		} else if in.readHost != nil {
			log, err := in.readHost(m, in.path)
			if err != nil {
				return logs, err
			}
			if sortLog(log); len(log) > 0 && len(sliceByTime(logs.host, log[0].Time+1, log[len(log)-1].Time-1)) > 0 {
				return logs, fmt.Errorf("%s overlaps another log in time; an import takes the logs of one printer, each once", in.path)
			}
			logs.host, hostPaths = append(logs.host, log...), append(hostPaths, in.path)
			sortLog(logs.host)
		}
	}
	switch {
	case len(logs.host) > maxReadings:
		return logs, fmt.Errorf("%s: %w", strings.Join(hostPaths, ", "), errTooManyReadings)
	case hostPaths != nil && logs.host == nil:
		return logs, fmt.Errorf("%s: it holds no readings, so the printer was idle", hostPaths[0])
	case logs.meter == nil && logs.host == nil:
		return logs, errors.New("a job alone is no recording: add a meter's export or a printer's log")
	case logs.meter == nil:
		m.addNote("No meter file was given, so power.csv has no readings, and a check can only be inconclusive.")
	}
	return logs, nil
}

func sortLog(log []capture.Logged) {
	slices.SortStableFunc(log, func(a, b capture.Logged) int { return cmp.Compare(a.Time, b.Time) })
}

// printSegment is the part of the logs that holds one print.
type printSegment struct {
	printerLogs
	start, end float64
}

func (s *printSegment) name() string {
	return time.Unix(int64(s.start), 0).UTC().Format("20060102T150405Z")
}

func formatSpan(log []capture.Logged) string {
	return fileio.FormatSpan(log[0].Time, log[len(log)-1].Time)
}

// sliceByTime returns the entries of a sorted log from start to end, inclusive.
func sliceByTime(log []capture.Logged, start, end float64) []capture.Logged {
	// The times of runs are rounded to microseconds.
	const toleranceSeconds = 1e-6
	findIndex := func(at float64) int { return sort.Search(len(log), func(i int) bool { return log[i].Time > at }) }
	return log[findIndex(start-toleranceSeconds):findIndex(max(start, end)+toleranceSeconds)]
}

// replay segments the logs into prints by the same rules as a live capture.
func (m *importer) replay(logs printerLogs, job *jobs.Trusted, handle func(capture.Event) error) error {
	merged := func(yield func(capture.Logged) bool) {
		for meter, host := logs.meter, logs.host; len(meter)+len(host) > 0; {
			earlier := &host
			if len(host) == 0 || len(meter) > 0 && meter[0].Time <= host[0].Time {
				earlier = &meter
			}
			if !yield((*earlier)[0]) {
				return
			}
			*earlier = (*earlier)[1:]
		}
	}
	return capture.Replay(m.ctx, capture.Config{Job: job, Always: m.Whole}, logs.host == nil, merged, handle)
}

func (m *importer) findPrints(logs printerLogs) (prints []*printSegment, err error) {
	var current *printSegment
	unmeteredCount := 0
	err = m.replay(logs, nil, func(event capture.Event) error {
		if event.Begin != nil {
			current = &printSegment{start: event.Begin.Start}
		} else if event.End != nil {
			current.end = event.End.Time
			current.meter, current.host = sliceByTime(logs.meter, current.start, current.end), sliceByTime(logs.host, current.start, current.end)
			if m.meter != nil && len(current.meter) == 0 {
				unmeteredCount++
			} else {
				prints = append(prints, current)
			}
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case len(prints) > 0 && unmeteredCount > 0:
		m.addNote("Prints that the meter's file does not cover were left out: %d.", unmeteredCount)
	case unmeteredCount > 0:
		return nil, fmt.Errorf("the meter has no readings during any print: it runs %s, and the log %s (check --timezone)", formatSpan(logs.meter), formatSpan(logs.host))
	case len(prints) == 0 && logs.host != nil:
		return nil, errors.New("the printer's log shows no print")
	case len(prints) == 0:
		return nil, fmt.Errorf("the meter never shows more than %d W, so no print was found (--whole keeps all of it)", capture.DefaultBusyWatts)
	}
	return prints, nil
}

func (m *importer) writePrint(segment *printSegment, job *jobs.Trusted, path string) error {
	var writer *fileio.Writer
	err := m.replay(segment.printerLogs, job, func(event capture.Event) (err error) {
		switch {
		case event.Begin != nil && writer == nil:
			writer, err = fileio.Create(path, event.Begin.Header)
		case event.Sample != nil:
			err = writer.Write(event.Sample)
		case event.Notice != nil && job != nil:
			m.addNote("%s: %s", path, event.Notice.Message)
		}
		return err
	})
	if writer == nil {
		return cmp.Or(err, fmt.Errorf("the print at %s could not be followed", segment.name()))
	}
	return errors.Join(err, writer.Close())
}
