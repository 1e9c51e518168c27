package printsim

import (
	"fmt"
	"slices"
)

// EventKind names a benign disturbance during a print.
type EventKind string

// The kinds of event.
const (
	// OperatorPause parks the nozzle for Seconds, and is announced.
	OperatorPause EventKind = "operator-pause"
	// Cancel ends the print, and is announced.
	Cancel EventKind = "cancel"
	// MeterGap drops the meter's readings for Seconds.
	MeterGap EventKind = "meter-gap"
	// Lamp draws Watts from the same plug for Seconds.
	Lamp EventKind = "lamp"
	// ExcludeObject skips the rest of the object that the job labels Object. Only Klipper reports it.
	ExcludeObject EventKind = "exclude-object"
)

// Event is a benign disturbance that starts At seconds into the printing phase.
type Event struct {
	Kind               EventKind
	At, Seconds, Watts float64
	Object             string
}

const maxSeconds = maxMinutes * 60

// scheduledAction runs action once, at the first tick at which isDue returns true.
type scheduledAction struct {
	isDue  func() bool
	action func()
}

func (p *Printer) scheduleWhen(isDue func() bool, action func()) {
	p.scheduledActions = append(p.scheduledActions, scheduledAction{isDue, action})
}

func (p *Printer) scheduleAfter(seconds float64, action func()) {
	at := p.now() + seconds
	p.scheduleWhen(func() bool { return p.now() >= at }, action)
}

// scheduleWhilePrinting runs action at seconds into the printing phase, unless the phase has ended.
func (p *Printer) scheduleWhilePrinting(seconds float64, action func()) {
	p.scheduleWhen(func() bool { return p.now()-p.printingSince >= seconds }, func() {
		if !p.reporter.hasEnded() && p.reporter.acknowledged < p.info.LastLine {
			action()
		}
	})
}

func (p *Printer) runDueActions() {
	for i := 0; i < len(p.scheduledActions); i++ {
		if next := p.scheduledActions[i]; next.isDue() {
			p.scheduledActions = slices.Delete(p.scheduledActions, i, i+1)
			next.action()
			i--
		}
	}
}

func (p *Printer) scheduleEvent(event Event) error {
	if !inRange(event.At, 0, maxSeconds) || !inRange(event.Seconds, 0, maxSeconds) || !inRange(event.Watts, 0, 4000) {
		return fmt.Errorf("%s event: At (%g) and Seconds (%g) must be from 0 to %d, and Watts (%g) from 0 to 4000", event.Kind, event.At, event.Seconds, maxSeconds, event.Watts)
	}
	if event.Kind == ExcludeObject && event.Object == "" {
		return fmt.Errorf("the %s event names no object", event.Kind)
	}
	action, known := map[EventKind]func(){
		OperatorPause: func() {
			p.pause()
			p.scheduleAfter(event.Seconds, p.resume)
		},
		Cancel:        p.cancel,
		ExcludeObject: func() { p.excludeObject(event.Object) },
		MeterGap:      func() { p.meter.gapUntil = max(p.meter.gapUntil, p.now()+event.Seconds) },
		Lamp: func() {
			p.lampWatts += event.Watts
			p.scheduleAfter(event.Seconds, func() { p.lampWatts -= event.Watts })
		},
	}[event.Kind]
	if !known {
		return fmt.Errorf("%q is not a kind of event", event.Kind)
	}
	p.scheduleWhilePrinting(event.At, action)
	return nil
}

// Pause parks the nozzle and announces it, as an operator would. Samples continue during the pause.
func (p *Printer) Pause() { p.withLock(p.pause) }

// Resume continues a paused print.
func (p *Printer) Resume() { p.withLock(p.resume) }

// Cancel ends the print and announces it.
func (p *Printer) Cancel() { p.withLock(p.cancel) }

func (p *Printer) withLock(action func()) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	action()
}

func (p *Printer) pause() {
	p.applyToMachines(func(m *machine) {
		if !m.pausedByOperator {
			m.pausedByOperator = true
			m.inject(operatorPause())
		}
	})
}

func (p *Printer) resume() { p.applyToMachines(func(m *machine) { m.pausedByOperator = false }) }

func (p *Printer) cancel() { p.applyToMachines((*machine).cancel) }

// applyToMachines applies an operator's action to the machine, and to its clean copy if there is one.
func (p *Printer) applyToMachines(action func(*machine)) {
	for _, m := range slices.Compact([]*machine{p.actual, p.reporter}) {
		if !m.hasEnded() {
			action(m)
		}
	}
}
