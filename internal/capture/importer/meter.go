package importer

import (
	"fmt"
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/internal/capture"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

// readMeter sets m.meter, and returns the same readings as log entries.
func (m *importer) readMeter(path string) ([]capture.Logged, error) {
	meter, err := fileio.ReadMeter(path, m.meterOptions())
	if err != nil {
		return nil, err
	}
	for _, notice := range meter.Notices {
		m.Notes = append(m.Notes, notice.Message)
	}
	m.meter = slices.DeleteFunc(meter.Readings, func(reading fileio.Reading) bool { return math.IsNaN(reading.Value) })
	switch {
	case len(m.meter) == 0:
		return nil, fmt.Errorf("%s: it holds no readings of a possible power", path)
	case len(m.meter) > maxReadings:
		return nil, fmt.Errorf("%s: %w", path, errTooManyReadings)
	case !isValidTime(m.meter[0].Time) || !isValidTime(m.meter[len(m.meter)-1].Time):
		return nil, fmt.Errorf("%s: its times range from %g to %g s, expected 0 to %g", path, m.meter[0].Time, m.meter[len(m.meter)-1].Time, maxUnixSeconds)
	}
	const maxSegmentationPeriod = 10
	if period := fileio.StepQuantile(m.meter, 0.5); period > maxSegmentationPeriod {
		m.addNote("%s has a reading only every %.0f s, so only large or lasting changes will show, and it cannot tell prints apart by itself.", path, period)
		m.Whole = true
	}
	log := make([]capture.Logged, len(m.meter))
	for i, reading := range m.meter {
		log[i] = capture.Logged{Time: reading.Time, Reading: device.Power{Watts: math.Round(reading.Value*1e6) / 1e6}}
	}
	return log, nil
}

// maxUnixSeconds is the time above which the table reader assumes milliseconds.
const maxUnixSeconds = 1e11

func isValidTime(seconds float64) bool { return seconds >= 0 && seconds < maxUnixSeconds }
