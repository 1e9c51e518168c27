package capture

import (
	"cmp"
	"context"

	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/recording"
)

const (
	// maxLeadSeconds and maxLeadItems bound how much of a heat-up before a print is kept with it.
	maxLeadSeconds, maxLeadItems = 1800, 100_000
	// A printer that names no file is known by its first hintMoveCount moves that extrude, or by those of
	// its first hintSeconds.
	hintMoveCount, hintSeconds = 300, 120
)

// printSplitter cuts a printer's samples into prints. It buffers samples while the printer is idle, and
// from the start of a print until its job is known.
type printSplitter struct {
	ctx     context.Context
	machine *Machine
	out     *output
	// waitsForJob is set if samples can wait for a job to be found, as a log's can.
	waitsForJob bool
	// detectsUnannounced is set if work which the host does not announce gets a run.
	detectsUnannounced bool
	// drafting is set if Config.Starting has received the buffered samples, since the time drafted.
	drafting bool
	drafted  float64

	buffered []item
	// idle watches for the next print.
	idle idlePrinter
	// Once a print has started, either starting or current is set.
	starting *startingPrint
	current  *currentPrint
}

type startingPrint struct {
	since float64
	// line is how far a resumed print had come.
	line int
	// moves counts the hints of a print that came as commands, until there are enough.
	moves             int
	isCollectingHints bool
	// prepared is nil until the job is being looked for.
	prepared chan preparation
}

func newPrintSplitter(ctx context.Context, m *Machine, out *output) *printSplitter {
	busyWatts := cmp.Or(m.config.BusyWatts, DefaultBusyWatts)
	p := &printSplitter{ctx: ctx, machine: m, out: out, detectsUnannounced: !m.header.MeterOnly, idle: idlePrinter{
		always: m.config.Always, meterOnly: m.header.MeterOnly, busyWatts: busyWatts, work: workDetector{idle: busyWatts - workWatts},
	}}
	switch {
	case out.run == nil:
	case out.run.Unannounced:
		p.idle.work.resume(m.Now())
	default:
		p.starting = &startingPrint{since: out.last, line: m.config.Resume.Line}
		p.prepare()
	}
	return p
}

func (p *printSplitter) handleItem(next *item) {
	if !p.machine.header.MeterOnly {
		p.idle.observeSample(&next.sample, p.current != nil && !p.current.hasClaimedEnd() || p.starting != nil)
	}
	p.routeItem(next)
}

// routeItem passes a sample on to the print in progress, or buffers it.
func (p *printSplitter) routeItem(next *item) {
	now := next.sample.Time
	if p.current != nil {
		reason, end := p.current.findEnd(next)
		if reason == "" {
			p.current.forwardSample(next)
			return
		}
		p.out.end(max(p.out.last, roundTime(end)), reason)
		p.current, p.idle.heaters = nil, heaters{}
		clear(p.idle.work.secondsByClaim[:])
	}
	p.buffered = append(p.buffered, *next)
	if p.starting == nil {
		if !p.idle.isPrintStart(next) {
			p.discardBefore(p.idle.keepFrom(now))
			if p.detectsUnannounced {
				p.recordUnannounced(next)
			}
			p.updateDraft(p.out.run == nil && (p.idle.work.since > 0 || p.idle.isPreparing(now) && p.idle.currentClaim(now) != hostSilent))
			return
		}
		p.out.end(p.out.last, Replaced)
		p.discardBefore(p.idle.printFrom(now))
		isCollectingHints := next.printer != nil && next.printer.Command != "" && p.machine.config.Job == nil && p.machine.config.NextJobID() == ""
		p.starting = &startingPrint{since: now, isCollectingHints: isCollectingHints}
	}
	p.updateDraft(true)
	p.waitForJob(next)
}

// updateDraft passes to Config.Starting the newest sample, and those before it that it has not received.
func (p *printSplitter) updateDraft(isNeeded bool) {
	notify, was := p.machine.config.Starting, p.drafting
	p.drafting = isNeeded && len(p.buffered) > 0
	switch {
	case notify == nil:
	case p.drafting && was && p.newest().Time-p.drafted < maxLeadSeconds:
		notify(p.machine.header, p.newest())
	case p.drafting:
		// Heaters may be on for days, so the draft starts again now and then.
		if p.drafted = p.newest().Time; was {
			notify(p.machine.header, nil)
		}
		for i := range p.buffered {
			notify(p.machine.header, &p.buffered[i].sample)
		}
	case was && p.out.run == nil:
		notify(p.machine.header, nil)
	}
}

func (p *printSplitter) newest() *recording.Sample { return &p.buffered[len(p.buffered)-1].sample }

func (p *printSplitter) discardBefore(before float64) {
	for len(p.buffered) > 0 && (p.buffered[0].sample.Time < before || p.buffered[0].sample.Source == recording.Tick || len(p.buffered) > maxLeadItems) {
		p.buffered[0], p.buffered = item{}, p.buffered[1:]
	}
}

func (p *printSplitter) waitForJob(next *item) {
	s := p.starting
	if s.isCollectingHints {
		if next.printer != nil && jobs.Extrudes(next.printer.Command) {
			s.moves++
		}
		if s.isCollectingHints = s.moves < hintMoveCount && next.sample.Time-s.since < hintSeconds; s.isCollectingHints {
			return
		}
	}
	p.prepare()
	if p.waitsForJob || len(s.prepared) > 0 {
		p.begin(<-s.prepared)
	}
}

func (p *printSplitter) flush() {
	for p.starting != nil {
		p.prepare()
		p.begin(<-p.starting.prepared)
	}
	p.updateDraft(false)
}

// prepare looks for the job in the background, since a host may be slow to deliver its copy.
func (p *printSplitter) prepare() {
	if p.starting.prepared != nil {
		return
	}
	prepared := make(chan preparation, 1)
	p.starting.prepared = prepared
	jobHints, resumed := collectJobHints(p.buffered), p.out.run
	go func() { prepared <- p.machine.prepare(p.ctx, jobHints, resumed) }()
}

// begin opens the run, unless it is a resumed one, and plays the held samples into it.
func (p *printSplitter) begin(prepared preparation) {
	buffered, since, line := p.buffered, p.starting.since, p.starting.line
	if p.out.run == nil {
		prepared.run.Start = buffered[0].sample.Time
		p.out.begin(prepared.run)
		for _, message := range prepared.notes {
			p.out.notice(since, "job", message)
		}
	}
	p.buffered, p.starting, p.drafting = nil, nil, false
	p.current = newCurrentPrint(p.out, &p.idle, prepared, since, buffered)
	p.current.line = line
	for i := range buffered {
		p.routeItem(&buffered[i])
	}
}
