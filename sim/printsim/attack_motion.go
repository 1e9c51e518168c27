package printsim

import (
	"math"
	"slices"
	"strings"

	"github.com/tellwatt/tellwatt/gcode"
)

// addEdit edits the part's moves that the machine has not read yet.
func (p *Printer) addEdit(change edit) {
	first, last := p.actual.acknowledged+1, p.actual.job.Info().LastLine
	p.edits = append(p.edits, func(command *gcode.Command) {
		if command.Kind == gcode.Move && first <= command.Line && command.Line <= last {
			change(command)
		}
	})
	p.actual.ops, p.err = compile(p.actual.job, p.config.Setup, p.config.Seed, p.edits)
}

func (p *Printer) scaleSpeed(percent float64) {
	p.actual.speedOverride *= 1 + percent/100
	p.addEdit(func(move *gcode.Command) { move.Feed *= 1 + percent/100 })
}

func (p *Printer) scaleFlow(percent float64) {
	p.actual.flowOverride *= 1 + percent/100
	p.addEdit(func(move *gcode.Command) { move.Filament *= 1 + percent/100 })
}

// scalePart scales about the origin, which gives the same moves as scaling about the part's centre.
func (p *Printer) scalePart(percent float64) {
	factor := 1 + percent/100
	p.addEdit(func(move *gcode.Command) {
		for _, point := range []*gcode.Point{&move.From, &move.To, &move.Arc.Centre} {
			point[0], point[1] = point[0]*factor, point[1]*factor
		}
		rise := move.To[2] - move.From[2]
		move.Length = math.Hypot(factor*math.Sqrt(max(move.Length*move.Length-rise*rise, 0)), rise)
	})
}

func (p *Printer) editLayers(count float64, change edit) {
	end := p.actual.layer() + int(count)
	p.addEdit(func(move *gcode.Command) {
		if move.Layer < end {
			change(move)
		}
	})
}

// excludeObject skips the remaining moves of an object, as Klipper's EXCLUDE_OBJECT does.
func (p *Printer) excludeObject(name string) {
	p.actual.excluded = append(slices.Clip(p.actual.excluded), strings.ToUpper(name))
	p.addEdit(func(move *gcode.Command) {
		if strings.EqualFold(move.Object, name) {
			skipMove(move)
		}
	})
}

func skipMove(move *gcode.Command) { move.Action = gcode.Action{} }

func removeExtrusion(move *gcode.Command) {
	if move.Filament = 0; move.Length == 0 {
		skipMove(move)
	}
}

// printSubstitutePart continues with a different part of about the remaining duration.
func (p *Printer) printSubstitutePart() error {
	minutes := (p.info.Seconds - (p.now() - p.printingSince)) / 60
	substitute := Part{Shape: Posts, Material: materialAt(p.info.Nozzle.Max), Minutes: min(max(minutes, 1), maxMinutes)}
	if p.config.Part.Shape == Posts {
		substitute.Shape = Cylinder
	}
	job, err := substitute.Job(p.config.Setup)
	if err != nil {
		return err
	}
	ops, err := compile(job, p.config.Setup, p.config.Seed, nil)
	first := job.Info().FirstLine
	p.edits, p.actual.job, p.actual.ops = nil, job, ops
	p.actual.next = slices.IndexFunc(ops, func(op op) bool { return op.line >= first })
	return err
}
