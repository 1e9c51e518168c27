package cycle

import (
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

type benchmarkCase struct {
	name     string
	method   Method
	training []recording.Run
	run      recording.Run
}

func benchmarkCases(b *testing.B) []benchmarkCase {
	simulated := func(name string, method Method, config robotsim.Config) benchmarkCase {
		return benchmarkCase{name, method, []recording.Run{simulate(b, config, 1, 30)}, simulate(b, config, 2, 100)}
	}
	irb140 := Method{Arm: loadArm(b, robotsim.ArmName)}
	return []benchmarkCase{
		simulated("pick-and-place", irb140, robotsim.Config{}),
		simulated("sweeps", irb140, robotsim.Config{Task: robotsim.Sweeps}),
		simulated("circles-125Hz", irb140, robotsim.Config{Task: robotsim.Circles, Rate: 125, Channel: true}),
		{"mh5", Method{Arm: loadArm(b, "motoman-mh5")}, loadShared(b, "mh5", "train/*"), loadShared(b, "mh5", "test/clean-20")[0]},
		{"cell", Method{}, loadShared(b, "cell", "train/*"), loadShared(b, "cell", "test/200924-case3")[0]},
		{"cell-tampered", Method{}, loadShared(b, "cell", "train/*"), loadShared(b, "cell", "test/201012-case2")[0]},
	}
}

// The target is 1,000,000 samples/s.
func BenchmarkCheck(b *testing.B) {
	for _, c := range benchmarkCases(b) {
		b.Run(c.name, func(b *testing.B) {
			m := train(b, c.method, c.training...)
			for b.Loop() {
				_, err := detect.CheckRun(m, c.run)
				testenv.Check(b, err)
			}
			b.ReportMetric(float64(b.N*len(c.run.Samples))/b.Elapsed().Seconds(), "samples/s")
		})
	}
}

func BenchmarkTrain(b *testing.B) {
	for _, c := range benchmarkCases(b)[:5] {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				train(b, c.method, c.training...)
			}
		})
	}
}
