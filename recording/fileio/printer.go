package fileio

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/tellwatt/tellwatt/internal/textfile/table"
	"github.com/tellwatt/tellwatt/recording"
)

// printerReader holds the meter's readings in memory, and streams the host's reports on each pass.
type printerReader struct {
	meter MeterLog
	// hostPath is empty if there are no usable reports.
	hostPath string
	options  Options
}

func openPrinter(path string, options Options) (*Recording, error) {
	files := directoryIndex{path: path}
	files.entries, files.err = os.ReadDir(path)
	meterPath := files.findFile(powerStem, tableExtensions)
	if meterPath == "" && files.err == nil {
		return nil, fmt.Errorf("%s: a printer's recording is a directory with power.csv in it, and this has none", path)
	}
	p := &printerReader{hostPath: files.findFile(printerStem, tableExtensions), options: options}
	header := recording.Header{Kind: recording.Printer, Job: files.openJob(jobStem), HostJob: files.openJob(hostJobStem)}
	header.Tolerances = files.readTolerances()
	config, configErr := files.readConfig()
	if files.err != nil {
		return nil, files.err
	}
	var err error
	if p.meter, err = ReadMeter(meterPath, options); err != nil {
		return nil, err
	}
	if configErr != nil {
		p.addNotice("malformed", fmt.Sprintf("%s%s: %v. The file was left out.", printerStem, configExtension, configErr))
	}
	if p.hostPath != "" {
		if err := p.compareClocks(meterPath); err != nil {
			return nil, err
		}
	}
	header.Config, header.MeterOnly = config, p.hostPath == ""
	return &Recording{Header: header, path: path, read: p.read}, nil
}

func (p *printerReader) addNotice(kind, message string) {
	p.meter.Notices = append(p.meter.Notices, recording.Notice{Time: p.meter.Readings[0].Time, Kind: kind, Message: message})
}

// read merges the meter's readings and the host's reports by time, then source.
func (p *printerReader) read(yield func(*recording.Sample) bool) ([]recording.Notice, error) {
	// A forged time must not exceed the range that a monitor accepts.
	const maxHostOverrunSeconds = 30 * 24 * 3600
	host, hasReport := &stream{}, false
	if p.hostPath != "" {
		var err error
		if host, err = openHostStream(p.hostPath, p.options); err != nil {
			return nil, err
		}
		defer host.rows.Close()
		hasReport = host.next()
	}
	readings := p.meter.Readings
	var sample recording.Sample
	for i, reading := range readings {
		for ; hasReport && host.sample.Time < reading.Time; hasReport = host.next() {
			if !yield(&host.sample) {
				return nil, nil
			}
		}
		if sample = (recording.Sample{Time: reading.Time}); !math.IsNaN(reading.Value) {
			sample.Source, sample.Watts = recording.Meter, reading.Value
		}
		// A last row without a value becomes a tick, which marks the end of the run.
		if (sample.Source == recording.Meter || i == len(readings)-1) && !yield(&sample) {
			return nil, nil
		}
	}
	for ; hasReport; hasReport = host.next() {
		if host.sample.Time > sample.Time+maxHostOverrunSeconds {
			host.drop(wholeRow, host.rows.LineError(errors.New("the time is over 30 days after the meter's last reading")))
		} else if !yield(&host.sample) {
			return nil, nil
		}
	}
	if p.hostPath == "" {
		return p.meter.Notices, nil
	}
	notices, err := host.finish()
	// An ambiguity that prevents reading any row stays an error, since a flag resolves it.
	if err != nil && (host.rowCount > 0 || !errors.Is(err, table.ErrAmbiguous)) {
		notices, err = append(notices, recording.Notice{Time: host.lastTime, Kind: "malformed", Message: describeError(p.hostPath, err) + ". The check went on without further reports."}), nil
	}
	for i := range notices {
		notices[i].Time = max(notices[i].Time, readings[0].Time)
	}
	return slices.Concat(p.meter.Notices, notices), err
}
