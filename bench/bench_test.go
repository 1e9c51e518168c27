// Package bench times each main feature through the library, the command line and HTTP, on small
// and large inputs. Benchmarks of single packages, with their peers, sit beside those packages.
package bench

import (
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/hub/models"
	"github.com/tellwatt/tellwatt/internal/report"
	"github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
	"github.com/tellwatt/tellwatt/sim/printsim"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

var must = testenv.Check

// input is one clean run, in memory and on disk, with a model that was trained on it.
type input struct {
	recording.Run
	path, modelPath string
	model           *model.File
}

type simulation struct {
	name string
	run  func() (recording.Run, error)
}

func printSimulation(name string, minutes float64) simulation {
	return simulation{"print-" + name, func() (recording.Run, error) {
		recorded, err := printsim.Record(printsim.Config{Part: printsim.Part{Shape: printsim.Cylinder, Minutes: minutes}, Seed: 11})
		return recorded.Run, err
	}}
}

func robotSimulation(name string, cycles int, rate float64) simulation {
	return simulation{"robot-" + name, func() (recording.Run, error) {
		recorded, err := robotsim.Record(robotsim.Script{Seed: 11, Rate: rate, Start: robotsim.DefaultStart, CleanCycles: cycles})
		if err != nil {
			return recording.Run{}, err
		}
		return recorded.Run, nil
	}}
}

var (
	prints         = []simulation{printSimulation("10min", 10), printSimulation("2h", 120), printSimulation("20h", 1200)}
	allSimulations = append([]simulation{robotSimulation("4min-10Hz", 30, 10), robotSimulation("1h-125Hz", 440, 125)}, prints...)
)

func forEachInput(b *testing.B, simulations []simulation, measure func(b *testing.B, in input)) {
	for _, s := range simulations {
		b.Run(s.name, func(b *testing.B) {
			dir := b.TempDir()
			in := input{path: filepath.Join(dir, "run"), modelPath: filepath.Join(dir, "model")}
			var err error
			in.Run, err = s.run()
			must(b, err)
			must(b, fileio.Write(in.path, in.Run))
			in.model, err = model.Train(b.Context(), []recording.Run{in.Run}, model.Settings{})
			must(b, err)
			must(b, in.model.Save(in.modelPath))
			measure(b, in)
		})
	}
}

// buildCommandLine builds the binary, and returns a function that times whole runs of it.
func buildCommandLine(b *testing.B) func(b *testing.B, args ...string) {
	binary := filepath.Join(b.TempDir(), "tellwatt")
	build := exec.CommandContext(b.Context(), "go", "build", "-o", binary, "./cmd/tellwatt")
	build.Dir, build.Stderr = testenv.Root(b), os.Stderr
	must(b, build.Run())
	return func(b *testing.B, args ...string) {
		b.Run("cli", func(b *testing.B) {
			for b.Loop() {
				if output, err := exec.CommandContext(b.Context(), binary, args...).CombinedOutput(); err != nil {
					b.Fatalf("%v: %s", err, output)
				}
			}
		})
	}
}

func benchmarkLibrary(b *testing.B, operation func() error) {
	b.Run("library", func(b *testing.B) {
		for b.Loop() {
			must(b, operation())
		}
	})
}

// benchmarkHTTP times work on a server with one machine, which prepare may set up further.
func benchmarkHTTP(b *testing.B, in input, prepare func(s *servertest.Server) (operation func())) {
	b.Run("http", func(b *testing.B) {
		s := servertest.Start(b, servertest.Config(b))
		s.AddPushed("m", in.Kind)
		file, err := in.model.Marshal()
		must(b, err)
		s.Do("POST /machines/m/arm", servertest.JSON(map[string]string{"model": servertest.Call[store.Model](s.Client, "POST /models", file).ID}))
		operation := prepare(s)
		for b.Loop() {
			operation()
		}
	})
}

func BenchmarkCheck(b *testing.B) {
	cli := buildCommandLine(b)
	forEachInput(b, allSimulations, func(b *testing.B, in input) {
		benchmarkLibrary(b, func() error {
			_, err := detect.CheckRun(in.model, in.Run)
			return err
		})
		cli(b, "check", "--model", in.modelPath, in.path)
		benchmarkHTTP(b, in, func(s *servertest.Server) func() {
			var bodies [][]byte
			for _, part := range servertest.Parts(in.Samples, 5000) {
				bodies = append(bodies, servertest.PushBody(part))
			}
			return func() {
				s.Begin("m", in.Header)
				for _, body := range bodies {
					s.Do("POST /machines/m/samples", body)
				}
				s.End("m")
			}
		})
	})
}

func BenchmarkTrain(b *testing.B) {
	cli := buildCommandLine(b)
	forEachInput(b, allSimulations, func(b *testing.B, in input) {
		benchmarkLibrary(b, func() error {
			_, err := model.Train(b.Context(), []recording.Run{in.Run}, model.Settings{})
			return err
		})
		cli(b, "train", "-o", in.modelPath, in.path)
		benchmarkHTTP(b, in, func(s *servertest.Server) func() {
			s.Do("PATCH /runs/"+s.Record("m", in.Run).ID, servertest.JSON(map[string]bool{"good": true}))
			return func() { s.Train("m", models.TrainingRequest{}) }
		})
	})
}

func BenchmarkReport(b *testing.B) {
	cli := buildCommandLine(b)
	forEachInput(b, allSimulations, func(b *testing.B, in input) {
		benchmarkLibrary(b, func() error {
			source, err := fileio.Open(in.path, fileio.Options{})
			must(b, err)
			checked, err := report.Check(b.Context(), in.model, "run", source)
			must(b, err)
			_, err = checked.HTML()
			return err
		})
		cli(b, "check", "--model", in.modelPath, "--report", in.path+".html", in.path)
		benchmarkHTTP(b, in, func(s *servertest.Server) func() {
			run := s.Record("m", in.Run).ID
			return func() { s.Do("GET /runs/"+run+"/report", nil) }
		})
	})
}

func BenchmarkReadJob(b *testing.B) {
	cli := buildCommandLine(b)
	forEachInput(b, prints, func(b *testing.B, in input) {
		text, err := io.ReadAll(in.Job.Text())
		must(b, err)
		benchmarkLibrary(b, func() error {
			_, err := gcode.FromBytes(text, gcode.Options{})
			return err
		})
		cli(b, "gcode", filepath.Join(in.path, "job.gcode"))
		benchmarkHTTP(b, in, func(s *servertest.Server) func() {
			uploads := 0
			return func() {
				uploads++
				s.Do("POST /jobs?"+url.Values{"name": {fmt.Sprintf("job-%d.gcode", uploads)}}.Encode(), text)
			}
		})
	})
}
