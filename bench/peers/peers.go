// Package peers runs other implementations beside tellwatt's, for benchmarks and tests of agreement.
// Each script reads a Case as JSON on standard input, and prints its result as JSON.
package peers

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tellwatt/tellwatt/internal/testenv"
)

// Peer is a script in this directory, and the Python module that it needs.
type Peer struct{ script, module string }

// The peers.
var (
	Statsmodels = Peer{"sar_statsmodels.py", "statsmodels"}
	PyTorch     = Peer{"lstm_pytorch.py", "torch"}
	ScikitLearn = Peer{"svm_scikit_learn.py", "sklearn"}
)

// Case is the request to a peer. Each script documents the fields that it reads.
type Case struct {
	// Job names what to do.
	Job string `json:"job"`
	// Rows is the training data, and Probes the points to score.
	Rows   [][]float64 `json:"rows,omitempty"`
	Probes [][]float64 `json:"probes,omitempty"`
	// Settings holds sizes and hyperparameters, by name.
	Settings map[string]float64 `json:"settings"`
}

// Run returns a peer's result, computed on one core. It uses the Python that TELLWATT_PEER_PYTHON
// names, or else the system's, and skips the test if that lacks the module.
func (p Peer) Run(t testing.TB, request Case) []float64 {
	t.Helper()
	python := os.Getenv("TELLWATT_PEER_PYTHON")
	if python == "" || exec.CommandContext(t.Context(), python, "-c", "import "+p.module).Run() != nil {
		python = testenv.Python(t, p.module)
	}
	input, err := json.Marshal(request)
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), python, "-B", filepath.Join(testenv.Root(t), "bench", "peers", p.script))
	cmd.Env = append(os.Environ(), "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "MKL_NUM_THREADS=1")
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &stderr
	output, err := cmd.Output()
	var numbers []float64
	if err == nil {
		err = json.Unmarshal(output, &numbers)
	}
	if err != nil {
		t.Fatalf("%s: %v\n%s", p.script, err, &stderr)
	}
	return numbers
}

// Race benchmarks operation, and then the peer's equivalent job, which returns its duration. The
// second result line gives the ratio, and is skipped without the peer.
func (p Peer) Race(b *testing.B, request Case, operation func()) {
	var ownSeconds float64
	b.Run("tellwatt", func(b *testing.B) {
		for b.Loop() {
			operation()
		}
		ownSeconds = b.Elapsed().Seconds() / float64(b.N)
	})
	b.Run(p.module, func(b *testing.B) {
		seconds := p.Run(b, request)[0]
		b.ReportMetric(seconds*1e9, "ns/op")
		if ownSeconds > 0 {
			b.ReportMetric(seconds/ownSeconds, "times-slower")
		}
	})
}
