package cycle

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/stats"
	"github.com/tellwatt/tellwatt/recording"
)

// channelDetector checks a feed of channels alone.
type channelDetector struct {
	channelDetectorState
	hmm    *channelHMM
	reader *frameReader
}

type channelDetectorState struct {
	Feed       feedState
	Binner     binner
	Filter     forwardFilter
	Charts     []chartState
	Aggregator alertAggregator
	Seconds    coverageCounter
}

func newChannelDetector(hmm *channelHMM, r *frameReader) (*channelDetector, error) {
	if !slices.ContainsFunc(r.channelIndices, func(index int) bool { return index >= 0 }) {
		return nil, errors.New("the model was trained on channels alone, and the recording has none of them")
	}
	return &channelDetector{Charts: make([]chartState, len(hmm.Charts)), Aggregator: alertAggregator{CycleLength: hmm.period()}, hmm: hmm, reader: r}, nil
}

// Observe implements detect.Detector.
func (d *channelDetector) Observe(sample *recording.Sample, step *detect.Step) error {
	previousTime, untimed := d.Feed.Last.Time, d.reader.feed.NoClock || d.reader.Layout.NoClock
	if !d.Feed.advance(sample, d.reader, max(gapTimeout(d.hmm.Step), 3*d.hmm.BinSeconds), ifElse(untimed, d.hmm.Step, 0), step) {
		return nil
	}
	f := &d.Feed.Last
	if f.AfterGap || !isRunning(f.State) {
		d.Binner, d.Filter = binner{}, forwardFilter{}
		return nil
	}
	elapsed := max(f.Time-previousTime, minStep)
	if b, ok := d.Binner.add(f, elapsed, d.hmm.BinSeconds); ok {
		d.addBin(&b, step)
	}
	counter := &d.Seconds
	counter.Checked += ifElse(step.Reading.Status == detect.Watching, elapsed, 0)
	counter.Unlocated += ifElse(step.Reading.Status == detect.Blind, elapsed, 0)
	d.Aggregator.deliver(step, "")
	return nil
}

func (d *channelDetector) addBin(b *bin, step *detect.Step) {
	hmm, filter, aggregator, reading := d.hmm, &d.Filter, &d.Aggregator, &step.Reading
	wasIdle, previousState := filter.isIdle(hmm), filter.State
	for _, visit := range filter.add(hmm, b) {
		d.checkVisit(&visit)
	}
	if reading.Status, reading.Compared = detect.Idle, false; filter.isIdle(hmm) {
		if !wasIdle && aggregator.Checked > 0 {
			message := fmt.Sprintf("The channels have stayed level for %s s, so the robot stands idle.", formatNumber(float64(filter.LevelBins)*hmm.BinSeconds))
			step.Notices = append(step.Notices, detect.Notice{Time: b.timestamp, Kind: "idle", Message: message})
		}
		return
	}
	aggregator.advance(b.timestamp, b.elapsed, filter.isSettled(hmm))
	if reading.Status = detect.Blind; filter.isSettled(hmm) {
		reading.Status, reading.Progress = detect.Watching, float64(filter.State)/float64(len(hmm.Means))
		if reading.Compared = !math.IsNaN(b.values[0]); reading.Compared {
			reading.Expected, reading.Measured = hmm.Means[filter.State][0], b.values[0]
		}
		if previousState-filter.State > len(hmm.Means)/2 && aggregator.Cycle.Motion > hmm.period()/2 {
			aggregator.closeCycle(b.timestamp)
		}
	}
	reading.Score = aggregator.score()
}

func (d *channelDetector) checkVisit(visit *sectionVisit) {
	for i := range d.hmm.Charts {
		chart, state := &d.hmm.Charts[i], &d.Charts[i]
		deviations := visit.Deviations[chart.Key.Signal]
		if chart.Key.Index != visit.Section || len(deviations) == 0 {
			continue
		}
		change := stats.Median(deviations) - chart.Mean[0]
		// With no path to locate the state by, a visit or two may be misaligned. So only the averages count.
		state.LastScore = 0
		score := chart.observe(state, vector{change * chart.confidence(float64(len(deviations)))}, maxMagnitude, onset{visit.Since, d.Aggregator.CycleNumber})
		if d.Aggregator.addEvidence(detect.Channel, score, math.Abs(change)) {
			d.Aggregator.raise(detect.Alert{
				Since: state.Onset.Timestamp, Cycle: state.Onset.Cycle, Cause: detect.Channel, Size: roundSize(math.Abs(change)),
				Message: fmt.Sprintf("The channel %q read %s too %s, %.0f %% of the way through the cycle, since cycle %d.", d.reader.Layout.Channels[chart.Key.Signal],
					formatNumber(math.Abs(change)), ifElse(change > 0, "high", "low"), 100*(float64(visit.Section)+0.5)/float64(d.hmm.sectionCount()), state.Onset.Cycle),
			})
		}
	}
}

// Finish implements detect.Detector.
func (d *channelDetector) Finish(step *detect.Step) error {
	d.Aggregator.closeCycle(d.Feed.Last.Timestamp)
	d.Aggregator.deliver(step, "")
	return nil
}

// Coverage implements detect.Detector.
func (d *channelDetector) Coverage() detect.Coverage {
	coverage := d.Seconds.summarize(d.Feed.Silence, d.Aggregator.Checked >= d.hmm.period(), d.reader)
	coverage.NotChecked = append(coverage.NotChecked, "The model knows channels alone, so the machine's path and speed were not checked.")
	return coverage
}

// MarshalBinary implements detect.Detector.
func (d *channelDetector) MarshalBinary() ([]byte, error) {
	return detect.EncodeState(checkpointVersion, &d.channelDetectorState)
}

// UnmarshalBinary implements detect.Detector.
func (d *channelDetector) UnmarshalBinary(data []byte) error {
	state, err := detect.DecodeState[channelDetectorState](checkpointVersion, data)
	if err != nil || len(state.Charts) != len(d.Charts) {
		return ifElse(err != nil, err, errForeignCheckpoint)
	}
	d.channelDetectorState = *state
	return nil
}

func (h *channelHMM) describe(channels []string) detect.Description {
	const passCount = 3
	d := detect.Description{Quantity: channels[0], Learned: []string{
		fmt.Sprintf("The channels repeat every %s s; training had about %d cycles.", formatNumber(h.period()), h.Cycles),
		"There are no joints or tool position, so only the channels' levels are checked.",
	}}
	for channel, name := range channels {
		charts := filterSlice(h.Charts, func(c controlChart) bool { return c.Key.Signal == channel })
		d.Sensitivities = appendSensitivity(d.Sensitivities, fmt.Sprintf("channel %q", name), "", passCount, mapSlice(charts, func(c controlChart) float64 { return c.detectableSizes(passCount)[0] }))
	}
	return d
}
