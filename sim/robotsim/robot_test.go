package robotsim

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/tellwatt/tellwatt/robot/kinematics"
)

const negligibleNoise = 1e-9

func record(t *testing.T, script Script) *Recording {
	t.Helper()
	run, err := Record(script)
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func TestMotionRespectsLimits(t *testing.T) {
	const rate = 100
	arm, err := kinematics.Load(ArmName)
	if err != nil {
		t.Fatal(err)
	}
	for _, task := range []Task{PickAndPlace, Sweeps, Circles} {
		run := record(t, Script{Task: task, Feed: Both, Rate: rate, Noise: negligibleNoise, CleanCycles: 3})
		var maxSpeed, last float64
		for i, sample := range run.Samples[1:] {
			before, now := run.Samples[i].Values, sample.Values
			speed := floats.Distance(before[6:9], now[6:9], 2) * rate
			if change := math.Abs(speed-last) * rate; i > 0 && change > acceleration*1.01 {
				t.Fatalf("%s accelerates by %v at %v s", task, change, sample.Time)
			}
			if rotation := floats.Distance(before[:6], now[:6], math.Inf(1)) * rate; rotation > 1 {
				t.Fatalf("%s turns a joint at %v rad/s", task, rotation)
			}
			if tool := arm.Position(now); floats.Distance(tool[:], now[6:9], 2) > 0.001 {
				t.Fatalf("the joints put the tool at %v, not %v", tool, now[6:9])
			}
			maxSpeed, last = max(maxSpeed, speed), speed
		}
		samples := (run.Cycles[0].End - run.Cycles[0].Start) * 10
		if math.Abs(maxSpeed-BaseSpeed) > 0.1 || math.Abs(samples-math.Round(samples)) < 0.1 {
			t.Errorf("%s reaches %v mm/s, and takes %v samples at 10 Hz", task, maxSpeed, samples)
		}
	}
}

func TestNoiseHasTheStatedSize(t *testing.T) {
	run := record(t, Script{Feed: Position, Noise: 3, CleanCycles: 400})
	var within, between, lengths []float64
	for _, cycle := range run.Cycles[1:] {
		resting := int(cycle.Start*10) + 2
		first, second := run.Samples[resting].Values[0], run.Samples[resting+1].Values[0]
		within, between = append(within, (first-second)/math.Sqrt2), append(between, first)
		lengths = append(lengths, (cycle.End-cycle.Start)/(run.Cycles[0].End-run.Cycles[0].Start))
	}
	for expected, values := range map[float64][]float64{0.06: within, math.Hypot(0.06, 0.09): between, 0.0015: lengths} {
		if actual := stat.StdDev(values, nil); math.Abs(actual/expected-1) > 0.12 {
			t.Errorf("the deviation is %v, expected %v", actual, expected)
		}
	}
}

func TestDriftSettlesAtItsSize(t *testing.T) {
	config := Config{Feed: Position}
	cold := record(t, Script{Config: config, CleanCycles: 250}).Samples
	config.Drift = 0.1
	warm := record(t, Script{Config: config, CleanCycles: 250}).Samples
	if actual := floats.Distance(cold[len(cold)-1].Values, warm[len(warm)-1].Values, 2); math.Abs(actual-0.1) > 0.001 {
		t.Errorf("drifted by %v mm", actual)
	}
}

func TestAttacksBeginAtLabelledOnset(t *testing.T) {
	for task, attacks := range map[Task][]Attack{
		PickAndPlace: {{Kind: Offset, Size: 2, Axis: 1}, {Kind: Creep, Size: 0.1}, {Kind: Speed, Size: -5}, {Kind: Current, Size: 10}, {Kind: Replay}},
		Sweeps:       {{Kind: Sequence}, {Kind: Offset, Size: maxOffset}},
		Circles:      {{Kind: Logic, Size: 30}, {Kind: Offset, Size: -maxOffset, Axis: 2}},
	} {
		for _, attack := range attacks {
			script := Script{Task: task, Feed: Both, Channel: true, Noise: negligibleNoise, CleanCycles: 2, AttackCycles: 2}
			clean := record(t, script)
			script.Attack = attack
			run, first := record(t, script), 0
			for reflect.DeepEqual(run.Samples[first], clean.Samples[first]) {
				first++
			}
			if delay := run.Samples[first].Time - run.Intervals[0].Start; delay < 0 || delay > 0.6 || !run.Altered(run.Samples[first].Time) {
				t.Errorf("%s %v first differs %v s after its onset", task, attack, delay)
			}
			if len(clean.Intervals) > 0 || run.Cycles[1].Altered || !run.Cycles[2].Altered {
				t.Errorf("%s %v has the cycles %v", task, attack, run.Cycles)
			}
		}
	}
}

func TestSabotageCanBeStartedAndStopped(t *testing.T) {
	robot, err := New(Config{})
	if err != nil {
		t.Fatal(err)
	}
	for _, attack := range []Attack{{}, {Kind: Replay}, {}, {Kind: Speed, Size: 1}} {
		if err := robot.Sabotage(attack); err != nil {
			t.Fatal(err)
		}
		var seen []float64
		for range 300 {
			seen = append(seen, robot.Next().Values[0]+robot.sample.Values[1]*math.Pi)
		}
		if repeats := slices.Index(seen, seen[299]) < 299; robot.Altered() != (attack.Kind != "") || repeats != (attack.Kind == Replay) {
			t.Errorf("under %v: altered %v, repeats %v", attack, robot.Altered(), repeats)
		}
	}
}

func TestInvalidScriptsAreRejected(t *testing.T) {
	for _, script := range []Script{
		{},
		{CleanCycles: 1 << 30},
		{CleanCycles: 1, Task: "weld"},
		{CleanCycles: 1, Rate: math.NaN()},
		{CleanCycles: 1, Noise: -1},
		{CleanCycles: 1, Attack: Attack{Kind: Sequence}},
		{CleanCycles: 1, Attack: Attack{Kind: Offset, Size: 500}},
		{CleanCycles: 1, Attack: Attack{Kind: Offset, Size: 1, Axis: 3}},
		{CleanCycles: 1, Attack: Attack{Kind: Current, Size: 5}},
		{CleanCycles: 1, Attack: Attack{Kind: "melt"}},
	} {
		if _, err := Record(script); err == nil {
			t.Errorf("%+v was accepted", script)
		}
	}
}

func BenchmarkNext(b *testing.B) {
	robot, err := New(Config{})
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		robot.Next()
	}
}

func Example() {
	run, err := Record(Script{CleanCycles: 20, Attack: Attack{Kind: Creep, Size: 0.1}, AttackCycles: 10})
	if err != nil {
		panic(err)
	}
	fmt.Printf("%d samples; altered from %.0f s, in the end by %.1f mm/s\n", len(run.Samples), run.Intervals[0].Start, run.Cycles[29].SpeedChange)
	// Output: 2348 samples; altered from 156 s, in the end by 0.2 mm/s
}
