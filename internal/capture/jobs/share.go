package jobs

import (
	"runtime"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/syncutil"
)

var (
	inUse syncutil.WeakMap[Entry, gcode.Job]
	// reading admits a few jobs at a time. Hundreds at once would starve the devices and the link to NATS.
	reading = make(chan struct{}, runtime.GOMAXPROCS(0))
)

// read returns the same job if it is in memory already, so that a farm reads and holds one copy of each.
func (s *Store) read(entry Entry) (*Trusted, error) {
	reading <- struct{}{}
	defer func() { <-reading }()
	job, err := inUse.Get(entry, func() (*gcode.Job, error) { return Read(entry.path, CaptureOptions) })
	if err != nil {
		return nil, err
	}
	return &Trusted{entry, job}, nil
}
