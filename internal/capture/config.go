package capture

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/recording"
)

// Config describes one machine. A printer has a meter and may have a host; a robot has one feed.
type Config struct {
	// Devices come from OpenDevices, or from device.New.
	Devices []*device.Device

	// Jobs holds the trusted jobs. It may be nil.
	Jobs *jobs.Store
	// AwaitJobs, if set, waits for jobs that are in flight into Jobs, until ctx ends.
	AwaitJobs func(ctx context.Context)
	// Job, if set, is the trusted job of every print, whatever the host calls it.
	Job *jobs.Trusted
	// NextJobID, if set, returns the ID in Jobs of the job that a user has named for the next print, or "".
	NextJobID func() string
	// BusyWatts is the power above which a printer with no host is at work. Zero means 30.
	BusyWatts float64
	// Interval is the greatest length of a robot's run. Zero means an hour.
	Interval time.Duration
	// Always records a robot, or a printer with no host, from the first sample on, at work or not.
	Always bool

	// Starting, if set, receives the samples that are buffered, without lines, from the first sign of a
	// heat-up until the job is known. They come again after a Begin, or a nil sample withdraws them.
	Starting func(header recording.Header, sample *recording.Sample)
	// HeatUp is what Starting had received when the last process stopped, if no run had begun.
	HeatUp []recording.Sample
	// ListenOnly takes any set of devices and makes no runs. It is for Status and Observe.
	ListenOnly bool

	Resume *Resume
	// Clock gives Unix seconds and never steps back. Nil is the system's monotonic clock.
	Clock func() float64
}

// The defaults of a Config.
const (
	DefaultBusyWatts = 30
	DefaultInterval  = time.Hour
)

// OpenDevices checks URLs without connecting to them.
func OpenDevices(urls []string) ([]*device.Device, error) {
	devices := make([]*device.Device, len(urls))
	for i, url := range urls {
		var err error
		if devices[i], err = device.Open(url); err != nil {
			return nil, err
		}
	}
	return devices, nil
}

var sourceNames = map[recording.Source]string{recording.Meter: "meter", recording.Host: "printer host", recording.Arm: "robot feed"}

// SourceName returns the display name of a source.
func SourceName(source recording.Source) string { return sourceNames[source] }

// header checks that the sources make one machine, and returns what all its runs share.
func (c *Config) header() (recording.Header, error) {
	header := recording.Header{Kind: recording.Printer}
	var sources []recording.Source
	for _, d := range c.Devices {
		sources = append(sources, d.Source())
		header.Independent = d.Independent()
	}
	slices.Sort(sources)
	for i, source := range sources {
		if i > 0 && source == sources[i-1] {
			return header, fmt.Errorf("a machine can have only one %s", SourceName(source))
		}
	}
	switch robot := slices.Contains(sources, recording.Arm); {
	case len(sources) == 0:
		return header, errors.New("a machine needs a device")
	case robot && len(sources) > 1:
		return header, errors.New("a robot has one feed, and no meter or printer host")
	case robot:
		header.Kind = recording.Robot
	case sources[0] != recording.Meter:
		return header, errors.New("a printer needs a power meter, since its host's word is only a claim")
	default:
		header.MeterOnly = len(sources) == 1
	}
	return header, nil
}

// clock returns the machine's clock, moved on if need be to come after a resumed run's past.
func (c *Config) clock() func() float64 {
	clock := c.Clock
	if clock == nil {
		start := time.Now()
		clock = func() float64 { return float64(start.UnixMicro())/1e6 + time.Since(start).Seconds() }
	}
	if c.Resume == nil {
		return clock
	}
	behind := max(0, c.Resume.Last+microsecond-clock())
	return func() float64 { return clock() + behind }
}
