package report

import (
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/detect"
)

const (
	maxBuckets = 900
	// closeUpBefore and closeUpAfter are how many readings a close-up of an alert holds.
	closeUpBefore, closeUpAfter = 900, 300
	// maxDrawnAlerts is how many alerts get plots. The rest are listed.
	maxDrawnAlerts = 5
)

// Trace keeps what a report draws of a run, in bounded memory: an overview that coarsens as the
// run grows, and the readings around the first alerts. Pass its Watch to a check.
type Trace struct {
	buckets []bucket
	// width is the time that one bucket spans.
	width float64
	// recent is a ring of the latest readings at work, whose oldest is at next.
	recent   []TimedReading
	next     int
	closeUps []closeUp
}

// TimedReading is a reading with its time.
type TimedReading struct {
	Time float64
	detect.Reading
}

type closeUp struct {
	readings  []TimedReading
	remaining int
}

type bucket struct {
	start, end                float64
	readings, compared, blind int
	expected, measured, peak  float64
	// deviations holds, for each of deviationPlots, the measurement that came nearest to its limit.
	deviations [len(deviationPlots)]detect.Deviation
}

// Watch is a detect.Watcher.
func (t *Trace) Watch(time float64, step *detect.Step) {
	now := TimedReading{time, step.Reading}
	t.addToOverview(now)
	for i := range t.closeUps {
		if c := &t.closeUps[i]; c.remaining > 0 {
			c.readings, c.remaining = append(c.readings, now), c.remaining-1
		}
	}
	if now.Status != detect.Idle || now.Compared || len(step.Alerts) > 0 {
		if len(t.recent) < closeUpBefore {
			t.recent = append(t.recent, now)
		} else {
			t.recent[t.next], t.next = now, (t.next+1)%closeUpBefore
		}
	}
	for range min(len(step.Alerts), maxDrawnAlerts-len(t.closeUps)) {
		t.closeUps = append(t.closeUps, closeUp{t.latest(), closeUpAfter})
	}
}

func (t *Trace) latest() []TimedReading { return slices.Concat(t.recent[t.next:], t.recent[:t.next]) }

func (m TimedReading) bucket() bucket {
	b := bucket{start: m.Time, end: m.Time, readings: 1, peak: m.Score}
	if m.Compared {
		b.compared, b.expected, b.measured = 1, m.Expected, m.Measured
	}
	if m.Status == detect.Watching {
		d := &m.Deviations
		b.deviations = [...]detect.Deviation{d.Path, d.Speed, d.Pause, d.Channel}
	}
	if m.Status == detect.Blind {
		b.blind = 1
	}
	return b
}

func toBuckets(readings []TimedReading) []bucket {
	buckets := make([]bucket, len(readings))
	for i, m := range readings {
		buckets[i] = m.bucket()
	}
	return buckets
}

func (t *Trace) addToOverview(now TimedReading) {
	t.buckets = mergeOrAppend(t.buckets, now.bucket(), t.width)
	for len(t.buckets) > maxBuckets {
		t.width = max(2*t.width, 1e-3)
		fine := t.buckets
		t.buckets = t.buckets[:0]
		for _, b := range fine {
			t.buckets = mergeOrAppend(t.buckets, b, t.width)
		}
	}
}

func mergeOrAppend(buckets []bucket, b bucket, width float64) []bucket {
	if len(buckets) == 0 || b.end-buckets[len(buckets)-1].start > width {
		return append(buckets, b)
	}
	last := &buckets[len(buckets)-1]
	last.end, last.peak = b.end, max(last.peak, b.peak)
	last.readings, last.compared, last.blind = last.readings+b.readings, last.compared+b.compared, last.blind+b.blind
	last.expected, last.measured = last.expected+b.expected, last.measured+b.measured
	for i, next := range b.deviations {
		if kept := &last.deviations[i]; next.Limit > 0 && next.Measured*kept.Limit >= kept.Measured*next.Limit {
			*kept = next
		}
	}
	return buckets
}

// means returns NaN where nothing was compared, which breaks a chart's line.
func (b bucket) means() (expected, measured float64) {
	if b.compared == 0 {
		return math.NaN(), math.NaN()
	}
	return b.expected / float64(b.compared), b.measured / float64(b.compared)
}
