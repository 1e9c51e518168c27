package fake

import (
	"cmp"
	"context"
	"iter"
	"math"
	"time"

	"github.com/tellwatt/tellwatt/recording"
)

// Player feeds a machine at a steady pace, on one clock that runs on from play to play.
type Player struct {
	machine   *Machine
	speed     float64
	startTime time.Time
	// elapsedSeconds is the machine's seconds since startTime.
	elapsedSeconds float64
}

// NewPlayer starts the clock. A speed of 1 is real time.
func NewPlayer(machine *Machine, speed float64) *Player {
	return &Player{machine: machine, speed: speed, startTime: time.Now()}
}

// Play feeds a run, with its states as Announced gives them.
func (p *Player) Play(ctx context.Context, samples iter.Seq2[*recording.Sample, error]) error {
	from, first := p.elapsedSeconds, math.NaN()
	for sample, err := range Announced(samples) {
		if err != nil {
			return err
		}
		if math.IsNaN(first) {
			first = sample.Time
		}
		if err := p.feed(ctx, from+sample.Time-first, *sample); err != nil {
			return err
		}
	}
	return nil
}

// RepeatSamples feeds the same samples over and over for some seconds, which may be infinite.
func (p *Player) RepeatSamples(ctx context.Context, seconds float64, samples ...recording.Sample) error {
	const step = 0.1
	for end := p.elapsedSeconds + seconds; p.elapsedSeconds < end; p.elapsedSeconds += step {
		for _, sample := range samples {
			if err := p.feed(ctx, p.elapsedSeconds, sample); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Player) feed(ctx context.Context, at float64, sample recording.Sample) error {
	if wait := time.Duration(at/p.speed*float64(time.Second)) - time.Since(p.startTime); wait > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
	p.elapsedSeconds, sample.Time = at, float64(p.startTime.Unix())+at
	p.machine.Feed(&sample)
	return ctx.Err()
}

// Announced adds the states that a printer's host shows, where a recording lacks them: Running from
// its first line, and Finished after its last sample.
func Announced(samples iter.Seq2[*recording.Sample, error]) iter.Seq2[*recording.Sample, error] {
	return func(yield func(*recording.Sample, error) bool) {
		var last recording.Sample
		var state recording.State
		for sample, err := range samples {
			if err != nil {
				yield(nil, err)
				return
			}
			if last = *sample; state == recording.Unannounced && last.Report.Line > 0 {
				last.State = cmp.Or(last.State, recording.Running)
			}
			if last.Source == recording.Host {
				state = cmp.Or(last.State, state)
			}
			if !yield(&last, nil) {
				return
			}
		}
		if state == recording.Running {
			yield(&recording.Sample{Time: last.Time, Source: recording.Host, State: recording.Finished, Report: recording.EmptyReport()}, nil)
		}
	}
}
