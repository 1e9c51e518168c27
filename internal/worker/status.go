package worker

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/recording"
)

const (
	// Seconds between the points of a plot.
	printerPointStep = 1
	robotPointStep   = 0.2
	// plotSpacing is the minimum number of seconds between two stored plots.
	plotSpacing = 20
	// silenceTimeout is how long a machine at work may send nothing before it counts as blind.
	silenceTimeout = 20 * time.Second
	// maxTickInterval is the longest that a collector goes without sending a sample or a tick of a run.
	maxTickInterval = 4 * time.Second
)

// statusTracker holds what the pages show of a session. It never affects a finding.
type statusTracker struct {
	// These belong to the session's goroutine.
	reading       detect.Reading
	plot          []domain.Point
	newPointCount int
	peakScore     float64
	plottedAt     float64

	mu       sync.Mutex
	live     bus.MonitorStatus
	received time.Time
}

// addReading takes a reading, and keeps some as points. A point has the highest score since the last.
func (t *statusTracker) addReading(sample *recording.Sample, reading *detect.Reading) {
	if t.reading, t.peakScore = *reading, max(t.peakScore, reading.Score); sample.Source == recording.Tick {
		return
	}
	step := float64(printerPointStep)
	if sample.Source == recording.Arm {
		step = robotPointStep
	}
	if len(t.plot) > 0 && math.Floor(sample.Time/step) == math.Floor(t.plot[len(t.plot)-1].Time/step) {
		return
	}
	point := domain.Point{Time: sample.Time, Score: toFloat32(t.peakScore), Compared: reading.Compared, Placed: reading.Placed}
	if reading.Compared {
		point.Expected, point.Measured = toFloat32(reading.Expected), toFloat32(reading.Measured)
	}
	if at := reading.Position; reading.Placed {
		point.Position = [3]float32{toFloat32(at[0]), toFloat32(at[1]), toFloat32(at[2])}
	}
	all := reading.Deviations
	for i, deviation := range [...]detect.Deviation{all.Path, all.Speed, all.Pause, all.Channel} {
		if !math.IsNaN(deviation.Measured + deviation.Limit) {
			point.Deviations[i] = [2]float32{toFloat32(deviation.Measured), toFloat32(deviation.Limit)}
		}
	}
	t.plot, t.newPointCount, t.peakScore = bus.AppendPoints(t.plot, point), t.newPointCount+1, 0
}

// toFloat32 keeps a number finite.
func toFloat32(value float64) float32 {
	return float32(min(max(value, -math.MaxFloat32), math.MaxFloat32))
}

func (t *statusTracker) takeAlertPlot() []domain.Point {
	if len(t.plot) == 0 || t.plot[len(t.plot)-1].Time < t.plottedAt+plotSpacing {
		return nil
	}
	t.plottedAt = t.plot[len(t.plot)-1].Time
	return slices.Clone(t.plot)
}

// update makes the state after a batch ready for the next report.
func (t *statusTracker) update(current *run, released time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.received = time.Now()
	live := bus.MonitorStatus{Saved: t.live.Saved, Lag: max(0, t.received.Sub(released).Seconds())}
	if current == nil {
		t.reading, t.plottedAt = detect.Reading{}, 0
		if len(t.plot) > 0 && !t.plot[len(t.plot)-1].Placed {
			t.plot = nil
		}
	} else {
		r := t.reading
		live.Run, live.Model, live.Problem, live.Cycles = current.ID, current.Model, current.Problem, current.CycleCount
		live.Alerted = current.Alerted
		live.Status, live.Progress, live.Line, live.Layer = r.Status, r.Progress, r.Line, r.Layer
		live.Points = bus.AppendPoints(t.live.Points, t.plot[max(0, len(t.plot)-t.newPointCount):]...)
	}
	t.live, t.newPointCount = live, 0
}

// reset forgets the readings, before a run is checked again.
func (t *statusTracker) reset() { t.plot, t.newPointCount, t.plottedAt = nil, 0, 0 }

func (t *statusTracker) setSavedSequence(sequence uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.live.Saved = sequence
}

// takeReport returns the next report. A machine that is ticked sends batches throughout a run, so if none arrives its
// batches are delayed.
func (t *statusTracker) takeReport(ticked bool) bus.MonitorStatus {
	t.mu.Lock()
	defer t.mu.Unlock()
	live := t.live
	t.live.Points = nil
	silence := time.Since(t.received)
	if live.Silent = live.Run != "" && silence > silenceTimeout; live.Silent || live.Run == "" {
		live.Lag = 0
	} else if ticked && silence > maxTickInterval {
		live.Lag += silence.Seconds()
	}
	return live
}
