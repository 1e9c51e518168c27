package importer_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/internal/capture/importer"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

func formatReadings(run recording.Run, origin float64) string {
	var readings []string
	for _, sample := range filterSamples(run, recording.Meter) {
		readings = append(readings, fmt.Sprintf("%g:%g", sample.Time-origin, sample.Watts))
	}
	return strings.Join(readings, " ")
}

// readBothWays returns a meter's file as import and as check read it.
func readBothWays(t *testing.T, path string, options importer.Options) []recording.Run {
	t.Helper()
	options.Whole = true
	runs, _ := importRuns(t, options, path)
	directory := t.TempDir()
	testenv.Check(t, os.WriteFile(filepath.Join(directory, "power"+filepath.Ext(path)), testenv.Must(os.ReadFile(path)), 0o600))
	direct, err := fileio.Load(directory, fileio.Options{Zone: options.Zone, Unit: options.Unit})
	testenv.Check(t, err)
	return append(runs, direct)
}

func TestFieldMeterFiles(t *testing.T) {
	const origin, reference = 1773478800, "0:8 5:8 10:310 15:310 20:1250 25:1250 30:140 35:95 40:140 45:95 50:8 55:8"
	repeatedHour := ""
	for i := range 16 {
		repeatedHour += fmt.Sprintf(" %d:%d", 600*i, 100+10*i)
	}
	local := importer.Options{Format: loadBerlinFormat(t)}
	for _, c := range []struct {
		name     string
		options  importer.Options
		origin   float64
		expected string
	}{
		{"reference.csv", importer.Options{}, origin, reference},
		{"repeated-hour/power.csv", local, 1792885200, repeatedHour[1:]},
		{"grafana-units.csv", importer.Options{}, origin, reference},
		{"grafana-series.csv", importer.Options{}, origin, reference},
		{"influxdb-annotated.csv", importer.Options{}, origin, reference},
		{"nan-cells/power.csv", importer.Options{}, origin, strings.NewReplacer(" 15:310", "", " 35:95", "").Replace(reference)},
		{"na-cell/power.csv", importer.Options{}, origin, strings.Replace(reference, " 30:140", "", 1)},
		{"excel-na-cell.csv", importer.Options{}, origin, strings.Replace(reference, " 30:140", "", 1)},
		{"total-row/power.csv", importer.Options{}, origin, reference},
		{"tapo.csv", local, origin, reference},
		{"tapo.csv", importer.Options{Format: local.Format, Unit: "mW"}, origin, reference},
		{"date-and-time.xlsx", importer.Options{}, origin, reference},
		{"date-and-time-serial.csv", importer.Options{}, origin, reference},
		{"date-with-midnight.csv", importer.Options{}, origin, reference},
		{"pzem-cumulative.csv", importer.Options{}, 0, reference},
		{"kw-heading/power.csv", importer.Options{}, origin, reference},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, run := range readBothWays(t, testenv.Shared(t, "field-cases", "files", c.name), c.options) {
				if got := formatReadings(run, c.origin); got != c.expected {
					t.Errorf("got %s, expected %s", got, c.expected)
				}
			}
		})
	}
}

func TestFieldCounterBlips(t *testing.T) {
	for name, expectedCount := range map[string]int{"counter-blip.csv": 21, "counter-blip-history.csv": 19} {
		for _, run := range readBothWays(t, testenv.Shared(t, "field-cases", "files", name), importer.Options{}) {
			if got := formatReadings(run, 1773478800) + " "; strings.Count(got, ":144 ") != expectedCount || strings.Count(got, ":") != expectedCount {
				t.Errorf("%s: got %s, expected %d readings of 144 W", name, got, expectedCount)
			}
		}
	}
}

func TestFieldRolloverBeforeAPrint(t *testing.T) {
	directory := testenv.Shared(t, "field-cases", "files")
	runs, _ := importRuns(t, importer.Options{Format: loadBerlinFormat(t)}, directory+"/reference.csv", directory+"/klippy-rollover.log")
	if start := filterSamples(runs[0], recording.Host)[0].Time; len(runs) != 1 || formatStates(runs[0]) != "running finished" || math.Abs(start-1773478800.5) > 1 {
		t.Errorf("got %d recordings, %s from %.1f; expected one finished print from 1773478800.5", len(runs), formatStates(runs[0]), start)
	}
}

func TestMeasuredMetersImport(t *testing.T) {
	paths := testenv.Must(filepath.Glob(testenv.Shared(t, "real-printers", "measured") + "/*/*.csv.gz"))
	if len(paths) == 0 {
		t.Fatal("there are no files")
	}
	for _, path := range paths {
		runs, _ := importRuns(t, importer.Options{Whole: true}, path)
		var readings []fileio.Reading
		peak := 0.0
		for _, sample := range filterSamples(runs[0], recording.Meter) {
			readings, peak = append(readings, fileio.Reading{Time: sample.Time}), max(peak, sample.Watts)
		}
		if step := fileio.StepQuantile(readings, 0.5); peak < 50 || peak > 400 || step < 1 || step > 2.2 || len(readings) < 1000 {
			t.Errorf("%s: got %d readings, %g s apart, up to %g W", path, len(readings), step, peak)
		}
	}
}
