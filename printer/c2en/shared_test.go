package c2en_test

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/eval"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/printer/c2en"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

func ender5(t testing.TB) *eval.DataSet {
	t.Helper()
	set, err := eval.ReadDataSet(testenv.Shared(t, "printers", "ender5"), fileio.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// The baseline's figure is the mean over prints, which counts short prints for more than eval's
// mean over all commands does.
func TestErrorMatchesNumPyBaseline(t *testing.T) {
	testenv.SkipUnlessLong(t)
	const baselineMAE = 4.1
	set := ender5(t)
	runs, err := set.LoadTraining(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	model, err := c2en.Method{}.Train(t.Context(), runs, detect.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var perPrint []float64
	for _, name := range cleanPrintsOfTrainedParts(t, set.Dir) {
		perPrint = append(perPrint, meanError(t, model, filepath.Join(set.Dir, name)))
	}
	mae := stat.Mean(perPrint, nil)
	t.Logf("MAE %.2f J over %d prints", mae, len(perPrint))
	if !(mae > 0 && mae <= 1.1*baselineMAE) {
		t.Errorf("that is not within 10 %% of the baseline's %g J", baselineMAE)
	}
}

func cleanPrintsOfTrainedParts(t *testing.T, dir string) (names []string) {
	t.Helper()
	labels, err := os.ReadFile(filepath.Join(dir, "runs.csv"))
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(`(?m)^(test/\d+),(stack|cube|dome),clean,`).FindAllSubmatch(labels, -1) {
		names = append(names, string(match[1]))
	}
	return names
}

func meanError(t *testing.T, model detect.Model, path string) float64 {
	t.Helper()
	run, err := fileio.Load(path, fileio.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var absoluteErrors []float64
	result, err := detect.CheckRun(model, run, func(_ float64, step *detect.Step) {
		for _, command := range step.Commands {
			absoluteErrors = append(absoluteErrors, math.Abs(command.Predicted-command.Measured))
		}
	})
	if err != nil || result.Coverage < detect.MinCoverage {
		t.Errorf("%s: coverage %g, %v", path, result.Coverage, err)
	}
	return stat.Mean(absoluteErrors, nil)
}

const benchmarkEpochs = 10

// BenchmarkEpoch times training on the nine prints of ender5, with the measuring that precedes it.
func BenchmarkEpoch(b *testing.B) {
	runs, err := ender5(b).LoadTraining(b.Context())
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if _, err := (c2en.Method{Epochs: benchmarkEpochs}).Train(b.Context(), runs, detect.Options{}); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N*benchmarkEpochs), "s/epoch")
}

// BenchmarkEpochNumPy runs the baseline on as many threads.
func BenchmarkEpochNumPy(b *testing.B) {
	python, script := testenv.Python(b, "numpy"), testenv.Shared(b, "baselines", "c2en_numpy.py")
	var seconds float64
	for b.Loop() {
		cmd := exec.CommandContext(b.Context(), python, script, ender5(b).Dir, "14", fmt.Sprint(benchmarkEpochs))
		cmd.Env = append(cmd.Environ(), fmt.Sprint("OPENBLAS_NUM_THREADS=", runtime.GOMAXPROCS(0)))
		out, err := cmd.Output()
		if err == nil {
			_, err = fmt.Sscan(string(out), &seconds)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(seconds, "s/epoch")
}
