package gcode_test

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

var benchmarkJobs = []string{"prusaslicer-benchy", "orcaslicer-klipper-calicat", "cura-reprap-relative", "bambustudio-p1s-four-colours"}

// writePlainCopy unpacks a shared job into a temporary file.
func writePlainCopy(t testing.TB, name string) (path string, text []byte) {
	t.Helper()
	text, err := io.ReadAll(openShared(t, name).Text())
	if err != nil {
		t.Fatal(err)
	}
	path = filepath.Join(t.TempDir(), "job.gcode")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return path, text
}

func openShared(t testing.TB, name string) *gcode.Job {
	t.Helper()
	job, err := gcode.Open(testenv.Shared(t, "gcode", name), gcode.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return job
}

// BenchmarkOpen reads, indexes, interprets and times a plain file.
func BenchmarkOpen(b *testing.B) {
	for _, name := range benchmarkJobs {
		b.Run(name, func(b *testing.B) {
			path, text := writePlainCopy(b, name+".gcode.gz")
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				if _, err := gcode.Open(path, gcode.Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkPrintrun times Printrun's gcoder on the same files, excluding Python's start-up.
func BenchmarkPrintrun(b *testing.B) {
	const script = `
import sys, time
from printrun import gcoder
start = time.process_time()
gcoder.LightGCode(open(sys.argv[1])).estimate_duration()
print(time.process_time() - start)`
	python := testenv.Python(b, "printrun.gcoder")
	// It fails on the last job's T1000.
	for _, name := range benchmarkJobs[:3] {
		b.Run(name, func(b *testing.B) {
			path, text := writePlainCopy(b, name+".gcode.gz")
			total := 0.0
			for b.Loop() {
				out, err := exec.CommandContext(b.Context(), python, "-c", script, path).Output()
				if err != nil {
					b.Fatal(err)
				}
				seconds, err := strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
				if err != nil {
					b.Fatal(err)
				}
				total += seconds
			}
			b.ReportMetric(total/float64(b.N)*1e9, "ns/op")
			b.ReportMetric(float64(b.N*len(text))/total/1e6, "MB/s")
		})
	}
}
