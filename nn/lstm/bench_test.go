package lstm

import (
	"math/rand/v2"
	"testing"

	"github.com/tellwatt/tellwatt/bench/peers"
)

// The sizes are those of the paper's fourth experiment: six axes and one signal.
const benchInputs, benchUnits, benchWindow, benchBatch = 7, 32, 20, 64

func benchCase(job string) peers.Case {
	return peers.Case{Job: job, Settings: map[string]float64{"inputs": benchInputs, "units": benchUnits, "window": benchWindow}}
}

func BenchmarkPredict(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	pass, window := newNetwork(b, benchInputs, benchUnits, random).NewPass(benchWindow), randomNormals(random, benchInputs*benchWindow)
	peers.PyTorch.Race(b, benchCase("predict"), func() { pass.Predict(window) })
}

func BenchmarkTrainBatch(b *testing.B) {
	random, work := rand.New(rand.NewPCG(1, 2)), benchCase("train")
	work.Settings["batch"] = benchBatch
	trainer := newNetwork(b, benchInputs, benchUnits, random).NewTrainer(benchWindow)
	windows, targets := randomNormals(random, benchBatch*benchInputs*benchWindow), randomNormals(random, benchBatch)
	peers.PyTorch.Race(b, work, func() {
		for i, target := range targets {
			trainer.Add(row(windows, i, benchInputs*benchWindow), target)
		}
		trainer.Update(1e-3)
	})
}
