package robotsim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"sync/atomic"

	"gonum.org/v1/gonum/spatial/r3"

	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/robot/kinematics"
)

// Robot repeats its task indefinitely. Only Sabotage is safe for concurrent use.
type Robot struct {
	config          Config
	arm             *kinematics.Arm
	random          *rand.Rand
	requestedAttack atomic.Pointer[Attack]

	// attack has been active for attackAge cycles.
	attack    *Attack
	attackAge int
	program   program
	move      int
	cycle     Cycle
	input     int
	// onCyclePlanned, if set, is called before each cycle runs.
	onCyclePlanned func(Cycle, []move)

	samples      int64
	joints       [6]float64
	sample       recording.Sample
	replayBuffer replayBuffer
}

// Cycle is the ground truth of one repetition of the task.
type Cycle struct {
	Interval
	Altered bool
	// SpeedChange is the mm/s added to BaseSpeed.
	SpeedChange float64
}

// Interval is a time interval, in Unix seconds.
type Interval struct{ Start, End float64 }

// New returns a robot at the start of its task.
func New(config Config) (*Robot, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	arm, err := kinematics.Load(ArmName)
	if err != nil {
		return nil, err
	}
	r := &Robot{config: config, arm: arm, random: rand.New(rand.NewPCG(config.Seed, 140)), joints: [6]float64{4: 1}}
	r.requestedAttack.Store(&Attack{})
	// The program and the sampling do not start together.
	startTime := -r.random.Float64() / config.Rate
	r.program = program{position: home, moves: []move{{start: math.Inf(-1), end: startTime, from: home, to: home}}}
	return r, nil
}

// Header describes the robot's samples.
func (r *Robot) Header() recording.Header {
	return recording.Header{Kind: recording.Robot, Layout: r.config.layout()}
}

// Sabotage applies attack from the next cycle on. The zero Attack ends it.
func (r *Robot) Sabotage(attack Attack) error {
	if err := attack.validate(r.config); err != nil {
		return err
	}
	r.requestedAttack.Store(&attack)
	return nil
}

// Altered reports whether the last sample was of altered work.
func (r *Robot) Altered() bool { return r.program.moves[r.move].altered }

// Next returns the next sample, which is valid until the next call.
func (r *Robot) Next() *recording.Sample {
	timestamp := float64(r.samples) / r.config.Rate
	r.samples++
	// Measurements keep their order, so at a high rate they jitter less.
	jitter := min(sampleJitter*r.config.Noise, 0.2/r.config.Rate) * r.random.NormFloat64()
	time := timestamp + min(max(jitter, -0.5/r.config.Rate), 0.5/r.config.Rate)
	for time >= r.program.moves[r.move].end {
		if r.move++; r.move == len(r.program.moves) {
			r.planCycle()
		}
	}
	r.sample.Time, r.sample.Source = r.config.Start+quantize(timestamp, 1e6), recording.Arm
	if r.replayBuffer.playing {
		r.sample.Values = r.replayBuffer.play(r.sample.Values)
	} else {
		r.sample.Values = r.measure(r.sample.Values[:0], time)
		r.replayBuffer.record(r.sample.Values)
	}
	return &r.sample
}

func (r *Robot) planCycle() {
	if r.attackAge++; r.requestedAttack.Load() != r.attack {
		r.attack, r.attackAge = r.requestedAttack.Load(), 0
	}
	attack, time := *r.attack, r.program.moves[len(r.program.moves)-1].end
	r.replayBuffer.startCycle(attack.Kind == Replay)
	r.input = r.random.IntN(2)
	invertInput := r.random.Float64()*100 < attack.Size || r.attackAge == 0
	r.move, r.program = 0, program{moves: r.program.moves[:0], position: r.program.position, offset: r.noise(cycleNoise)}
	r.program.write(r.config.Task, variation{
		shift: attack.shift(), resequence: attack.Kind == Sequence, input: r.input, invertInput: invertInput && attack.Kind == Logic,
	})

	r.cycle = Cycle{Start: r.config.Start + time, SpeedChange: attack.speedChange(r.attackAge)}
	durationFactor := 1 + cycleJitter*r.config.Noise*r.random.NormFloat64()
	for i := range r.program.moves {
		m := &r.program.moves[i]
		seconds, _ := m.profile(BaseSpeed + r.cycle.SpeedChange)
		m.start, m.end = time, time+seconds*durationFactor
		m.altered = m.altered || r.cycle.SpeedChange != 0 || r.replayBuffer.playing || m.working && attack.Kind == Current
		time, r.cycle.Altered = m.end, r.cycle.Altered || m.altered
	}
	r.cycle.End = r.config.Start + time
	if r.onCyclePlanned != nil {
		r.onCyclePlanned(r.cycle, r.program.moves)
	}
}

// measure appends what the sensors read at a time within the current move.
func (r *Robot) measure(values []float64, time float64) []float64 {
	m := &r.program.moves[r.move]
	drift := r3.Scale(-r.config.Drift*math.Expm1(-time/warmUpSeconds), r3.Vec{X: 0.64, Y: 0.48, Z: 0.6})
	position := r3.Add(r3.Add(m.positionAt(time, BaseSpeed+r.cycle.SpeedChange), drift), r.noise(toolNoise))
	rotation := r.noise(orientationNoise)
	if r.config.Feed != Position {
		// The tool is tilted, so that all six joints move.
		pose := kinematics.At([3]float64{position.X, position.Y, position.Z}, rotation.X, 0.9*math.Pi+rotation.Y, rotation.Z)
		if err := r.arm.Inverse(r.joints[:], pose); err != nil {
			panic(fmt.Sprintf("robotsim: the limits on attacks and noise let the tool go to %v: %v", position, err))
		}
		for _, joint := range r.joints {
			values = append(values, quantize(joint, 1e7))
		}
	}
	if r.config.Feed != Joints {
		values = append(values, quantize(position.X, 1e4), quantize(position.Y, 1e4), quantize(position.Z, 1e4))
	}
	if r.config.Task == Circles {
		values = append(values, float64(r.input))
	}
	if r.config.Channel {
		values = append(values, quantize(r.current(m), 1e3))
	}
	return values
}

func (r *Robot) current(m *move) float64 {
	amperes := idleCurrent
	if m.working {
		amperes = workingCurrent
		if r.attack.Kind == Current {
			amperes *= 1 + r.attack.Size/100
		}
	}
	return amperes + currentNoise*r.config.Noise*r.random.NormFloat64()
}

func (r *Robot) noise(deviation float64) r3.Vec {
	return r3.Scale(deviation*r.config.Noise, r3.Vec{X: r.random.NormFloat64(), Y: r.random.NormFloat64(), Z: r.random.NormFloat64()})
}

// quantize gives a value the resolution of a sensor, which also keeps files short.
func quantize(value, stepsPerUnit float64) float64 {
	return math.Round(value*stepsPerUnit) / stepsPerUnit
}

// replayBuffer holds the values of the latest cycle, for a Replay.
type replayBuffer struct {
	values  []float64
	playing bool
	index   int
}

// startCycle selects whether the next cycle is played from the buffer or recorded into it.
func (t *replayBuffer) startCycle(play bool) {
	if t.playing = play && len(t.values) > 0; !t.playing {
		t.values, t.index = t.values[:0], 0
	}
}

func (t *replayBuffer) record(values []float64) { t.values = append(t.values, values...) }

func (t *replayBuffer) play(values []float64) []float64 {
	t.index = (t.index + copy(values, t.values[t.index:])) % len(t.values)
	return values
}
