package printsim

import (
	"fmt"
	"math"
	"strings"
)

// Trial is one print of a data set. Record(trial.Config) makes it.
type Trial struct {
	// Name is the recording's path in a data set, such as "test/012-bed-offset".
	Name     string
	Training bool
	Config
}

// schedule generates consecutive prints on one printer.
type schedule struct {
	setup  Setup
	random randomStream
	trials []Trial
	// hours is the total duration of the test prints so far.
	hours float64
}

func newSchedule(setup Setup, seed uint64) *schedule {
	p := &schedule{setup: setup, random: newRandomStream(seed, "plan")}
	for range 3 {
		for _, shape := range []Shape{Box, Cylinder, Cone} {
			p.add("train", string(shape), Config{Part: Part{Shape: shape, Minutes: p.random.uniform(12, 25)}})
		}
	}
	p.hours = 0
	return p
}

func (p *schedule) add(directory, label string, config Config) {
	config.Setup, config.Seed, config.Start = p.setup, p.random.Uint64(), defaultStart
	if count := len(p.trials); count > 0 {
		// The margin covers any pause, so that prints never overlap.
		last := p.trials[count-1]
		config.Start = last.Start + math.Round(last.Part.Minutes*60*1.2) + 2*3600
	}
	name := fmt.Sprintf("%s/%03d-%s", directory, len(p.trials)+1, strings.ToLower(label))
	p.trials, p.hours = append(p.trials, Trial{name, directory == "train", config}), p.hours+config.Part.Minutes/60
}

// randomPart draws a part whose duration in minutes is log-uniform from minValue to maxValue.
func (p *schedule) randomPart(material Material, minValue, maxValue float64) Part {
	const longestVase = 180
	shapes := Shapes()
	randomPart := Part{
		Shape: shapes[p.random.IntN(len(shapes))], Material: material,
		Minutes: minValue * math.Pow(maxValue/minValue, p.random.Float64()), Speed: 10 * math.Round(p.random.uniform(4, 10)),
	}
	if randomPart.Shape == Vase && randomPart.Minutes > longestVase {
		randomPart.Shape = Cylinder
	}
	return randomPart
}

func (p *schedule) randomMaterial() Material {
	return []Material{PLA, PLA, PETG, ABS}[p.random.IntN(4)]
}

// randomOnset draws a time from 20 to 50 % of a part's printing phase.
func (p *schedule) randomOnset(randomPart Part) float64 {
	return randomPart.Minutes * 60 * p.random.uniform(0.2, 0.5)
}

func (p *schedule) addAttack(randomPart Part, kind AttackKind, size float64) {
	addAttack := Attack{Kind: kind, Size: size, At: p.randomOnset(randomPart)}
	if kind == Replay {
		addAttack.At = 0
	}
	p.add("test", string(kind), Config{Part: randomPart, Attack: addAttack.WithSize()})
}

// Suite returns nine PLA prints to train on, 30 clean ones, and every attack in several sizes. All
// take under an hour, and the test prints have shapes and speeds that training lacks.
func Suite(setup Setup, seed uint64) []Trial {
	p := newSchedule(setup, seed)
	for range 30 {
		p.add("test", "clean", Config{Part: p.randomPart(PLA, 10, 50)})
	}
	sizes := map[AttackKind][]float64{
		Setpoint: {2, -2, 2}, BedOffset: {2, -2, 5, -5}, NozzleOffset: {5, -5, 10, -10, -20}, BedCreep: {5, -5},
		BedRamp: {5, -5, 10, -10}, NozzleRamp: {15, -15, 25, -25}, BedFromStart: {5, -5, 10, -10}, NozzleFromStart: {15, -15, 25, -25},
		Speed: {2, -2, 10}, ForgedSpeed: {10, -10, 20, -20},
	}
	for _, kind := range AttackKinds() {
		if sizes[kind] == nil {
			sizes[kind] = []float64{0, 0}
		}
		for _, size := range sizes[kind] {
			p.addAttack(p.randomPart(PLA, 15, 40), kind, size)
		}
	}
	return p.trials
}

// Week returns nine PLA prints to train on, then clean PLA, PETG and ABS prints of at least cleanHours
// in total, with operator events, and then every attack.
func Week(setup Setup, seed uint64, cleanHours float64) []Trial {
	const longMinutes, tenHours = 21 * 60, 10 * 3600
	p := newSchedule(setup, seed)
	for i := 0; p.hours < cleanHours; i++ {
		part := p.randomPart(p.randomMaterial(), 15, 10*60)
		if i%20 == 5 {
			part = p.randomPart(part.Material, longMinutes, longMinutes)
		}
		p.addClean(part, i)
	}
	for _, kind := range AttackKinds() {
		p.addAttack(p.randomPart(p.randomMaterial(), 30, 120), kind, 0)
	}
	for _, kind := range []AttackKind{BedOffset, Speed} {
		late := Attack{Kind: kind, At: tenHours}.WithSize()
		p.add("test", string(kind)+"-late", Config{Part: p.randomPart(p.randomMaterial(), 12*60, 12*60), Attack: late})
		part := p.randomPart(p.randomMaterial(), 30, 120)
		gap := Event{Kind: MeterGap, At: p.randomOnset(part), Seconds: 90}
		afterGap := Attack{Kind: kind, At: gap.At + gap.Seconds + 2}.WithSize()
		p.add("test", string(kind)+"-after-gap", Config{Part: part, Events: []Event{gap}, Attack: afterGap})
	}
	return p.trials
}

// addClean adds a clean print. Every second one has an event, cycling through the kinds.
func (p *schedule) addClean(randomPart Part, index int) {
	config, label := Config{Part: randomPart}, "clean-"+string(randomPart.Material)
	event := Event{At: p.randomOnset(randomPart), Seconds: p.random.uniform(60, 900)}
	switch index % 10 {
	case 0:
		config.Part.FilamentChanges, label = 1+p.random.IntN(3), label+"-filament-change"
	case 2:
		event.Kind = OperatorPause
	case 4:
		event.Kind, event.Watts = Lamp, p.random.uniform(5, 40)
	case 6:
		event.Kind, event.Seconds = MeterGap, p.random.uniform(30, 120)
	case 8:
		event.Kind = Cancel
		p.hours -= randomPart.Minutes/60 - event.At/3600
	}
	if event.Kind != "" {
		config.Events, label = []Event{event}, label+"-"+string(event.Kind)
	}
	p.add("test", label, config)
}
