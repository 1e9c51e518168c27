package capture

import (
	"math"

	"github.com/tellwatt/tellwatt/recording"
)

const (
	// mergeDelaySeconds is how far the ticks stay behind, in seconds, and so how late a sample may come.
	mergeDelaySeconds = 2
	tickSeconds       = 1
)

// merge keeps the samples in order and fills silence with ticks. A printer's samples are stamped as
// they arrive, so none waits for another. Only one with a robot's own timestamp can be late.
type merge struct {
	release func(*item)
	late    func()
	// last is the time of the last sample or tick that was released.
	last float64
	// skew is the last sample's time less its arrival. It carries a robot's clock through silence.
	skew float64
}

func newMerge(resume *Resume, release func(*item), late func()) *merge {
	m := &merge{release: release, late: late, last: math.Inf(-1)}
	if resume != nil {
		m.last = resume.Last + microsecond/2
	}
	return m
}

func (m *merge) add(next *item) {
	if next.sample.Time < m.last {
		m.late()
		return
	}
	m.last, m.skew = next.sample.Time, next.sample.Time-next.arrival
	m.release(next)
}

func (m *merge) advance(now float64) {
	if tick := roundTime(now + m.skew - mergeDelaySeconds); tick >= m.last+tickSeconds {
		m.last = tick
		m.release(&item{sample: recording.Sample{Time: tick}})
	}
}
