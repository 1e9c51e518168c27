package sar

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tellwatt/tellwatt/bench/peers"
	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/detect/detecttest"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/robot"
	"github.com/tellwatt/tellwatt/robot/internal/robottest"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

func TestFitRecoversTheCoefficients(t *testing.T) {
	const period = 12
	random, back := rand.New(rand.NewPCG(1, 2)), newLag(period)
	for _, expected := range []process{{5, 0.6, 0.8}, {-2, -0.4, 0.95}, {0, 0.9, -0.3}} {
		y := make([]float64, 20000)
		for t := period + 1; t < len(y); t++ {
			y[t] = expected.ar*y[t-1] + expected.seasonal*y[t-period] - expected.ar*expected.seasonal*y[t-period-1] + random.NormFloat64()
		}
		for t := range y {
			y[t] += expected.mean
		}
		got := fit(y, &back)
		if math.Abs(got.ar-expected.ar) > 0.02 || math.Abs(got.seasonal-expected.seasonal) > 0.02 {
			t.Errorf("got %+v, expected %+v", got, expected)
		}
		known := len(y)
		y = got.forecast(y, &back, 2*period)
		for at := known; at < len(y); at++ {
			centred := func(back int) float64 { return y[at-back] - got.mean }
			if noise := centred(0) - got.ar*centred(1) - got.seasonal*centred(period) + got.ar*got.seasonal*centred(period+1); math.Abs(noise) > 1e-9 {
				t.Fatalf("the forecast leaves the model by %v", noise)
			}
		}
	}
}

func TestForecastStaysBounded(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for trial := range 500 {
		period := 4 + 100*random.Float64()
		back, growth := newLag(period), random.Float64()*float64(trial%3)
		y := make([]float64, back.reach+1+random.IntN(int(4*period)))
		largest := 0.0
		for i := range y {
			y[i] = math.Exp(growth*float64(i)/period) + float64(trial%2)*random.NormFloat64()
			largest = max(largest, math.Abs(y[i]))
		}
		for _, value := range fit(y, &back).forecast(y, &back, back.reach) {
			if !(math.Abs(value) < 8*largest) {
				t.Fatalf("trial %d: %v from values up to %v", trial, value, largest)
			}
		}
	}
}

func TestContract(t *testing.T) {
	attacked := robottest.RecordAttack(robotsim.Config{}, robotsim.Attack{Kind: robotsim.Offset, Size: 20})
	for _, method := range []Method{{}, {WholeSamples: true, Axes: 2}} {
		detecttest.Contract(t, method, robottest.Clean(robotsim.Config{}, 30), attacked.Run)
	}
}

func TestCatchesThePapersAttacks(t *testing.T) {
	for _, test := range []struct {
		task   robotsim.Task
		attack robotsim.Attack
		within float64
	}{
		{robotsim.PickAndPlace, robotsim.Attack{Kind: robotsim.Offset, Size: 5}, 3},
		{robotsim.PickAndPlace, robotsim.Attack{Kind: robotsim.Speed, Size: 2}, 16},
		{robotsim.Sweeps, robotsim.Attack{Kind: robotsim.Sequence}, 0.4},
	} {
		config := robotsim.Config{Task: test.task}
		robottest.ExpectCaught(t, robottest.Train(t, Method{}, robottest.Clean(config, 60)), robottest.RecordAttack(config, test.attack), test.within)
	}
}

func TestPathAlteredFromTheStartIsNotLearned(t *testing.T) {
	run := testenv.Must(robotsim.Record(robotsim.Script{Attack: robotsim.Attack{Kind: robotsim.Offset, Size: 10}, AttackCycles: 10}))
	robottest.ExpectCaught(t, robottest.Train(t, Method{}, robottest.Clean(robotsim.Config{Seed: 1}, 30)), run, 8)
}

func TestUnpredictableTaskIsNeverClean(t *testing.T) {
	config := robotsim.Config{Task: robotsim.Circles}
	model := robottest.Train(t, Method{}, robottest.Clean(config, 100))
	robottest.ExpectVerdict(t, model, robottest.RecordAttack(config, robotsim.Attack{}).Run, detect.Inconclusive)
}

// BenchmarkRefit fits six axes to five cycles, and forecasts a sixth.
func BenchmarkRefit(b *testing.B) {
	const period = 78
	rows := robottest.Rows(robottest.Clean(robotsim.Config{}, 6)[0].Samples[:paperWindow*period])
	past := robot.Series{Width: 6, Values: slices.Concat(rows...)}
	f := forecaster{task: &robot.Task{Feed: robot.Feed{Joints: 6}}, back: newLag(period)}
	var forecast []float64
	for _, job := range []string{"autoreg", "sarimax"} {
		b.Run(job, func(b *testing.B) {
			work := peers.Case{Job: job, Rows: rows, Settings: map[string]float64{"period": period}}
			peers.Statsmodels.Race(b, work, func() { forecast = f.refit(forecast[:0], past, period) })
		})
	}
}

func Example() {
	training := robottest.Clean(robotsim.Config{}, 60)
	model := testenv.Must(Method{Axes: 2}.Train(context.Background(), training, detect.Options{}))
	run := robottest.RecordAttack(robotsim.Config{}, robotsim.Attack{Kind: robotsim.Offset, Size: 10})
	alert := testenv.Must(detect.CheckRun(model, run.Run)).Alerts[0]
	fmt.Println("cycle", alert.Cycle, alert.Cause)
	// Output: cycle 11 path
}
