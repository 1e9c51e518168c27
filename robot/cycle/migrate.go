package cycle

import (
	"encoding/json/v2"
	"errors"
	"math"
	"slices"
)

// The types of a version 1 model. Its graph has the same form as today's,
// and its control charts ("gauges") are nested in the graph, with a full covariance of six axes.
type (
	modelV1 struct {
		Space    space         `json:"space"`
		Programs []programV1   `json:"programs"`
		Rhythm   *channelHMMV1 `json:"rhythm"`
	}
	channelHMMV1 struct {
		channelHMM
		Gauges []*chartV1 `json:"gauges"`
	}
	programV1 struct {
		Name       string     `json:"name"`
		Step       float64    `json:"step"`
		Extent     float64    `json:"extent"`
		Still      float64    `json:"still"`
		Resolution float64    `json:"resolution"`
		Near       float64    `json:"near"`
		Moves      []moveV1   `json:"moves"`
		Opening    cycleStart `json:"opening"`
		Period     float64    `json:"period"`
		Work       float64    `json:"work"`
		Cycles     int        `json:"cycles"`
		Pace       *chartV1   `json:"pace"`
		Beat       *chartV1   `json:"beat"`
		Drift      float64    `json:"drift"`
		Warming    float64    `json:"warming"`
		Replay     float64    `json:"replay"`
		Pauses     bool       `json:"pauses"`
		OnChange   bool       `json:"on_change"`
		Poses      []vector   `json:"poses"`
	}
	moveV1 struct {
		From     int          `json:"from"`
		To       int          `json:"to"`
		Duration float64      `json:"duration"`
		Knots    [][6]float64 `json:"knots"`
		Sections []struct {
			Tolerance float64    `json:"tolerance"`
			Offset    *chartV1   `json:"offset"`
			Signals   []*chartV1 `json:"signals"`
		} `json:"sections"`
		Stop *struct {
			At       [6]float64 `json:"at"`
			Dwell    float64    `json:"dwell"`
			Longest  float64    `json:"longest"`
			Certain  float64    `json:"certain"`
			Place    *chartV1   `json:"place"`
			Contrast *chartV1   `json:"contrast"`
			Signals  []*chartV1 `json:"signals"`
			Peaks    []*chartV1 `json:"peaks"`
		} `json:"stop"`
		Twin      bool      `json:"twin"`
		Pace      *chartV1  `json:"pace"`
		Surprises []float64 `json:"surprises"`
		Links     []struct {
			Next     int      `json:"next"`
			Interval *chartV1 `json:"interval"`
		} `json:"links"`
		Rule *rule   `json:"rule"`
		Lead float64 `json:"lead"`
	}
	chartV1 struct {
		Mean    [6]float64 `json:"mean"`
		Spread  []float64  `json:"spread"`
		Least   []float64  `json:"least"`
		Limits  [3]float64 `json:"limits"`
		Samples int        `json:"samples"`
		Fewest  int        `json:"fewest"`
	}
)

func migrateVersion1(data []byte) (*model, error) {
	var old modelV1
	if err := json.Unmarshal(data, &old, json.RejectUnknownMembers(true)); err != nil {
		return nil, err
	}
	m := &model{Version: modelVersion, Space: old.Space}
	// Version 1 tracked at most six joints, and always allowed for a singular wrist.
	m.Space.setAxes(min(m.Space.Layout.Joints, 6), true)
	if old.Rhythm != nil {
		channelCount := len(m.Space.Layout.Channels)
		if m.ChannelHMM = &old.Rhythm.channelHMM; channelCount == 0 {
			return nil, errors.New("the model has no channels")
		}
		for i, chart := range old.Rhythm.Gauges {
			m.ChannelHMM.Charts = chart.appendTo(m.ChannelHMM.Charts, chartKey{sectionSignal, 0, i / channelCount, i % channelCount}, 0)
		}
	}
	for _, p := range old.Programs {
		m.Programs = append(m.Programs, p.migrate(m.Space.axisCount()))
	}
	return m, nil
}

func (old *programV1) migrate(axisCount int) *program {
	p := &program{
		Name: old.Name, Scale: scale{max(old.Step, minStep), old.Extent, old.Still, old.Resolution, old.Near}, CycleStart: old.Opening,
		Period: old.Period, MotionTime: old.Work, CycleCount: old.Cycles, TrainingDrift: old.Warming, ReplayCycles: old.Replay,
		OnChange: old.OnChange, Override: [2]float64{100, 100}, RawPoses: old.Poses,
	}
	add := func(chart *chartV1, key chartKey, margin float64) { p.Charts = chart.appendTo(p.Charts, key, margin) }
	addSignals := func(charts []*chartV1, key chartKey) {
		for key.Signal = range charts {
			add(charts[key.Signal], key, 0)
		}
	}
	// Frames are weighted and selected differently now, which shifts the means slightly.
	const paceMargin = 0.002
	// Version 1 did not learn the pauses and jumps that misalignment causes in a slow feed.
	const pauseSteps, jumpSteps = 6, 12
	add(old.Pace, chartKey{Quantity: cyclePace}, paceMargin)
	add(old.Beat, chartKey{Quantity: cycleInterval}, 0)
	for i, oldMove := range old.Moves {
		m := move{From: oldMove.From, To: oldMove.To, Duration: oldMove.Duration, Rule: oldMove.Rule, CycleTime: oldMove.Lead * old.Work / old.Period}
		m.Knots = mapSlice(oldMove.Knots, func(knot [6]float64) vector { return knot[:axisCount] })
		for j, s := range oldMove.Sections {
			m.Sections = append(m.Sections, section{Tolerance: s.Tolerance, MaxDistance: 2 * s.Tolerance, MaxPause: ifElse(old.Pauses, maxPauseSeconds, pauseSteps*old.Step), MaxJump: jumpSteps * old.Step})
			add(s.Offset, chartKey{sectionOffset, i, j, 0}, s.Tolerance/4)
			addSignals(s.Signals, chartKey{sectionSignal, i, j, 0})
		}
		if s := oldMove.Stop; s != nil {
			m.Stop = &stop{Pose: s.At[:axisCount], ShortWait: max(s.Certain, min(s.Dwell, minRestSeconds)), LongWait: s.Longest}
			add(s.Place, chartKey{stopOffset, i, 0, 0}, 0)
			add(s.Contrast, chartKey{stopContrast, i, 0, 0}, 0)
			addSignals(s.Signals, chartKey{stopSignal, i, 0, 0})
			addSignals(s.Peaks, chartKey{stopPeak, i, 0, 0})
		}
		add(oldMove.Pace, chartKey{movePace, i, 0, 0}, paceMargin)
		for _, link := range oldMove.Links {
			add(link.Interval, chartKey{moveInterval, i, link.Next, 0}, 0)
		}
		p.Moves = append(p.Moves, m)
	}
	return p
}

// appendTo appends the chart, if there is one, with limits that are wider by margin. A malformed
// chart becomes one that validation refuses.
func (old *chartV1) appendTo(charts []controlChart, key chartKey, margin float64) []controlChart {
	if old == nil {
		return charts
	}
	chart, axisCount := controlChart{Key: key}, len(old.Least)
	if axisCount > len(old.Mean) || len(old.Spread) != axisCount*axisCount {
		return append(charts, chart)
	}
	chart.Mean = slices.Clone(old.Mean[:axisCount])
	if key.Quantity == sectionOffset || key.Quantity == sectionSignal {
		chart.Weight = min(0.8*float64(old.Samples), ifElse(key.Quantity == sectionOffset, 3.2, maxMagnitude))
	}
	for axis, minChange := range old.Least {
		sigma := math.Sqrt(old.Spread[axis*(axisCount+1)])
		chart.Sigma = append(chart.Sigma, sigma)
		for level, limit := range old.Limits {
			chart.Limits[level] = append(chart.Limits[level], math.Hypot(limit*sigma, minChange)+margin)
		}
	}
	return append(charts, chart)
}
