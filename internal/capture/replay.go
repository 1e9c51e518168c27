package capture

import (
	"cmp"
	"context"
	"iter"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/recording"
)

// Logged is a reading from a log, with its time in Unix seconds.
type Logged struct {
	Time    float64
	Reading device.Reading
}

// Replay cuts a printer's logged readings into prints, as Run does with live ones. They must be in
// order of time and then source. The configuration has no devices.
func Replay(ctx context.Context, config Config, meterOnly bool, log iter.Seq[Logged], handle func(Event) error) error {
	config.NextJobID = func() string { return "" }
	m := &Machine{config: config, header: recording.Header{Kind: recording.Printer, MeterOnly: meterOnly}}
	out := &output{handle: handle, statusTracker: &statusTracker{}}
	split := newPrintSplitter(ctx, m, out)
	// A meter's export may reach beyond the log, so work that the log lacks means nothing.
	split.waitsForJob, split.detectsUnannounced = true, false
	last := 0.0
	for logged := range log {
		if next, isSample := toItem(logged.Reading); isSample {
			last = roundTime(logged.Time)
			next.sample.Time = last
			split.handleItem(&next)
		}
		if err := cmp.Or(out.err, ctx.Err()); err != nil {
			return err
		}
	}
	split.flush()
	// Commands with no job to locate them in leave no sample, yet belong to the run.
	out.end(max(out.last, last), InputEnded)
	return out.err
}
