package twin

import (
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/printer/twin/internal/timing"
)

// getStartDelays returns bounds on the seconds from the end of the heat-up to printing, for each
// print that shows them: by its progress, or else by when its heaters went off.
func getStartDelays(prints []*trainingRun) (delays []float64) {
	for _, run := range prints {
		switch d, p := run.detector, &run.detector.Position; {
		case p.HeatUpEnd == 0 || d.Clock.Mismatch:
		case p.StartTime != 0:
			delays = append(delays, p.StartTime-p.HeatUpEnd)
		case d.timeline != nil && d.Thermal.Shutdown.OffSeconds > 0:
			delay := d.getSecondsToShutdown() - (d.timeline.End - d.timeline.Anchor)
			late, early := d.timing.Tolerance(d.timeline, d.timeline.Anchor, d.timeline.End)
			delays = append(delays, max(0, delay-late), max(0, delay+early))
		}
	}
	return delays
}

func (d *detector) getSecondsToShutdown() float64 {
	return d.LastTime - d.Thermal.Shutdown.OffSeconds - d.Position.HeatUpEnd
}

// fitStartDelay learns how long after the heat-up printing begins, for prints with no reported progress.
func (m *model) fitStartDelay(prints []*trainingRun) {
	// A warm start is sooner and a cold room later than any in training, by this fraction plus marginSeconds.
	const marginFraction, marginSeconds = 0.2, 12
	if delays := getStartDelays(prints); len(delays) > 0 {
		low, high := slices.Min(delays), slices.Max(delays)
		m.StartDelay = [2]float64{low - 2*marginFraction*math.Abs(low) - marginSeconds, high + marginFraction*math.Abs(high) + marginSeconds}
		m.StartCodes = nil
		for _, run := range prints {
			if timeline := run.detector.timeline; timeline != nil && !slices.Contains(m.StartCodes, timeline.StartCode) {
				m.StartCodes = append(m.StartCodes, timeline.StartCode)
			}
		}
	}
}

// priorStartDelay allows for start code that probes the bed and soaks it for twenty minutes.
var priorStartDelay = [2]float64{-30, 1200}

// getStartDelay returns the trained delay if the job starts as one of training did. Other start code
// probes, soaks and heats in another order, which takes minutes more or less.
func (m *model) getStartDelay(timeline *timing.Timeline) [2]float64 {
	if timeline == nil || m.StartCodes == nil || slices.Contains(m.StartCodes, timeline.StartCode) {
		return m.StartDelay
	}
	return priorStartDelay
}

// fitByDuration finds the acceleration of a printer that reports no progress: the one under which
// different jobs all start equally long after their heat-ups.
func (m *model) fitByDuration(prints []*trainingRun) error {
	prints = slices.DeleteFunc(slices.Clone(prints), func(run *trainingRun) bool {
		return run.detector.timeline == nil || run.detector.Thermal.Shutdown.OffSeconds == 0 || timing.StatesLimits(run.Config)
	})
	if m.Timing != nil || !slices.ContainsFunc(prints, func(run *trainingRun) bool { return run.Job.SHA256() != prints[0].Job.SHA256() }) {
		return nil
	}
	const minAccel, maxAccel, accelStep = 350, 6000, 1.4
	bestSpread := math.Inf(1)
	for accel := float64(minAccel); accel < maxAccel; accel *= accelStep {
		candidate := timing.NewFromAccel(prints[0].Job.Info(), accel, accelStep)
		var delays []float64
		for _, run := range prints {
			timeline, err := getTimeline(candidate, run.Header)
			if err != nil {
				return err
			}
			delays = append(delays, run.detector.getSecondsToShutdown()-(timeline.End-timeline.Anchor))
		}
		if spread := slices.Max(delays) - slices.Min(delays); spread < bestSpread && slices.Min(delays) > -endSeconds {
			m.Timing, bestSpread = &candidate, spread
		}
	}
	return nil
}
