package capture

import (
	"math"
	"sync"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/recording"
)

const (
	microsecond = 1e-6
	// inboxSize holds a minute of a robot at 500 Hz while the handler is busy.
	inboxSize = 30_000
)

// item is a sample in flight to a run, or an event that must keep its position among the samples.
type item struct {
	sample  recording.Sample
	arrival float64
	// printer goes with a Host sample, and layout with an Arm sample.
	printer *device.Printer
	layout  *recording.Layout

	status     *DeviceStatus
	inputEnded bool
}

// inbox is where the devices' goroutines leave items for Run's. It stamps them under its lock, so
// that their order of arrival is their order in time.
type inbox struct {
	clock  func() float64
	filled chan struct{}

	mu    sync.Mutex
	items []item
	now   float64
}

func newInbox(clock func() float64) *inbox {
	return &inbox{clock: clock, filled: make(chan struct{}, 1)}
}

func roundTime(seconds float64) float64 { return math.Round(seconds*1e6) / 1e6 }

// put adds what fill makes of the time of arrival, and returns that time.
func (in *inbox) put(fill func(items []item, arrival float64) []item) float64 {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.now = roundTime(max(in.clock(), in.now+microsecond))
	in.items = fill(in.items, in.now)
	select {
	case in.filled <- struct{}{}:
	default:
	}
	return in.now
}

func (in *inbox) putEvent(event item) {
	in.put(func(items []item, _ float64) []item { return append(items, event) })
}

func (in *inbox) isFull() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.items) >= inboxSize
}

// drain swaps the items for a spare slice. Whatever arrives afterwards is later than now.
func (in *inbox) drain(spare []item) (items []item, now float64) {
	clear(spare)
	in.mu.Lock()
	defer in.mu.Unlock()
	in.now = roundTime(max(in.clock(), in.now))
	items, in.items = in.items, spare[:0]
	return items, in.now
}
