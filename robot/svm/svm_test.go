package svm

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
	"github.com/tellwatt/tellwatt/robot/kinematics"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

func series(rows [][]float64) robot.Series {
	return robot.Series{Width: len(rows[0]), Values: slices.Concat(rows...)}
}

func randomPoints(seed uint64, points int) [][]float64 {
	random, rows := rand.New(rand.NewPCG(seed, 0)), make([][]float64, points)
	for i := range rows {
		rows[i] = []float64{random.NormFloat64() + float64(3*(i%2)), random.NormFloat64(), random.Float64()}
	}
	return rows
}

func TestAgreesWithScikitLearn(t *testing.T) {
	testenv.SkipUnlessLong(t)
	rows, probes := randomPoints(1, 203), randomPoints(2, 100)
	for _, test := range []struct{ gamma, nu float64 }{{0.5, 0.1}, {3, 0.002}} {
		settings := map[string]float64{"gamma": test.gamma, "nu": test.nu, "tol": 1e-8}
		expected := peers.ScikitLearn.Run(t, peers.Case{Job: "decide", Rows: rows, Probes: probes, Settings: settings})
		m := solve(series(rows), test.gamma, test.nu, 1e-8)
		for i, probe := range probes {
			if got := m.sum(probe) - m.Rho; math.Abs(got-expected[i]) > 1e-5 {
				t.Fatalf("%+v: the decision at %v is %v, expected %v", test, probe, got, expected[i])
			}
		}
	}
}

func TestNuBoundsOutliersAndSupportVectors(t *testing.T) {
	const points = 200
	for seed := range uint64(20) {
		rows, fraction := randomPoints(seed, points), 0.02+0.04*float64(seed)
		m, outliers := solve(series(rows), 0.7, fraction, 1e-6), 0.0
		for _, row := range rows {
			if m.sum(row) < m.Rho-1e-4 {
				outliers++
			}
		}
		if outliers > fraction*points+1e-9 || float64(len(m.Weights)) < fraction*points-1e-9 {
			t.Errorf("nu %v: %v outliers and %d support vectors", fraction, outliers, len(m.Weights))
		}
	}
}

func TestContract(t *testing.T) {
	attacked := robottest.RecordAttack(robotsim.Config{}, robotsim.Attack{Kind: robotsim.Offset, Size: 5})
	detecttest.Contract(t, Method{}, robottest.Clean(robotsim.Config{}, 30), attacked.Run)
}

func TestDetectsPositionButNotSpeed(t *testing.T) {
	testenv.SkipUnlessLong(t)
	method := Method{Arm: testenv.Must(kinematics.Load(robotsim.ArmName))}
	model := robottest.Train(t, method, robottest.Clean(robotsim.Config{}, 100))
	for _, config := range []robotsim.Config{{}, {Feed: robotsim.Position, Rate: 4}} {
		robottest.ExpectCaught(t, model, robottest.RecordAttack(config, robotsim.Attack{Kind: robotsim.Offset, Size: 1}), 3)
		robottest.ExpectVerdict(t, model, robottest.RecordAttack(config, robotsim.Attack{Kind: robotsim.Speed, Size: 50}).Run, detect.Clean)
	}
}

func BenchmarkMachine(b *testing.B) {
	const gamma = 1 / (0.02 * 0.02)
	all := robottest.Rows(robottest.Clean(robotsim.Config{}, 70)[0].Samples)
	rows, probes := all[:maxPoints], all[maxPoints:][:1000]
	points, tol := series(rows), tolerance*nu*maxPoints
	work := peers.Case{Rows: rows, Probes: probes, Settings: map[string]float64{"gamma": gamma, "nu": nu, "tol": tol}}
	b.Run("fit", func(b *testing.B) {
		work.Job = "fit"
		peers.ScikitLearn.Race(b, work, func() { solve(points, gamma, nu, tol) })
	})
	b.Run("score1000", func(b *testing.B) {
		work.Job = "score"
		m := solve(points, gamma, nu, tol)
		peers.ScikitLearn.Race(b, work, func() {
			for _, probe := range probes {
				m.sum(probe)
			}
		})
	})
}

func Example() {
	model := testenv.Must(Method{}.Train(context.Background(), robottest.Clean(robotsim.Config{}, 30), detect.Options{}))
	run := robottest.RecordAttack(robotsim.Config{}, robotsim.Attack{Kind: robotsim.Offset, Size: 5})
	fmt.Println(testenv.Must(detect.CheckRun(model, run.Run)).Verdict)
	// Output: tampered
}
