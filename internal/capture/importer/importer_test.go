package importer_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/internal/capture/importer"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

// writeFiles writes each text to a file whose name does not reveal its format.
func writeFiles(t *testing.T, texts ...string) (paths []string) {
	t.Helper()
	directory := t.TempDir()
	for i, text := range texts {
		paths = append(paths, filepath.Join(directory, fmt.Sprint("file", i)))
		if err := os.WriteFile(paths[i], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return paths
}

// importRuns imports the files and reads the recordings back.
func importRuns(t *testing.T, options importer.Options, paths ...string) (runs []recording.Run, notes string) {
	t.Helper()
	result, err := importer.Import(t.Context(), paths, filepath.Join(t.TempDir(), "out"), options)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range result.Paths {
		run, err := fileio.Load(path, fileio.Options{})
		if err != nil {
			t.Fatal(err)
		}
		runs = append(runs, run)
	}
	return runs, strings.Join(result.Notes, "\n")
}

func filterSamples(run recording.Run, source recording.Source) []recording.Sample {
	return slices.DeleteFunc(slices.Clone(run.Samples), func(s recording.Sample) bool { return s.Source != source })
}

// formatSamples renders samples by value, so that NaN compares equal and claims are dereferenced.
func formatSamples(run recording.Run) string {
	var text strings.Builder
	for _, sample := range run.Samples {
		claims := sample.Report.Claims
		sample.Report.Claims = nil
		fmt.Fprintln(&text, sample, claims)
	}
	return text.String()
}

func formatStates(run recording.Run) string {
	var words []string
	for _, sample := range run.Samples {
		if sample.State != recording.Unannounced {
			words = append(words, sample.State.String())
		}
	}
	return strings.Join(words, " ")
}

func TestFailedImportLeavesNoOutput(t *testing.T) {
	const history = "entity_id,state,last_changed\n"
	const meter = "time,watts\n1,100\n2,100\n"
	const rtde = "timestamp actual_q_0 actual_q_1\n"
	for expected, texts := range map[string][]string{
		"none of the formats":    {"hello, world\n"},
		"a job alone":            {"G1 X1\n"},
		"convert this bag":       {"SQLite format 3\x00"},
		"this is a second":       {meter, meter},
		"imported by itself":     {meter, rtde + "1 2 3\n"},
		"never shows more":       {"time,watts\n1,5\n2,5\n"},
		"no rows below":          {history},
		"holds no readings":      {"time,watts\n1,\n"},
		"expected 0 to":          {"time,watts\n-5,100\n-4,100\n"},
		"overlaps another log":   {buildStatsLines(1, 9, 0), buildStatsLines(1, 9, 0)},
		"only hourly statistics": {history + "sensor.power,5,2026-03-01T09:00:00.000Z\n"},
		"one series with --pick": {history + "sensor.a_power,5,2026-03-01T09:00:01Z\nsensor.b_power,5,2026-03-01T09:00:01Z\n"},
		"one column with --pick": {"timestamp,a_total_act_energy,b_total_act_energy\n60,1,1\n"},
		"line 2":                 {"time,watts\n1,lots\n2,more\n"},
		"--start":                {meter, "Stats 5.0: sd_pos=1\n"},
		"--timezone, such":       {meter, "2026-03-01 10:00:05,120 - Send: G28\n"},
		"shows no print":         {"Stats 5.0: extruder: target=0 temp=20\n"},
		"no readings during any": {meter, "Start printer at x (1772355600.0 1.0)\nStats 5.0: sd_pos=1\n"},
		"no usable time":         {"Start printer at x (NaN 1.0)\n"},
		"steps back in time":     {rtde + "9 2 3\n10 2 3\n" + strings.Repeat("11 2 3\n", 9) + strings.Repeat("5 2 3\n", 9)},
		"with --joints":          {"%time,field.header.stamp,field.name0,field.position0\n1,1,hip,0\n"},
	} {
		out := filepath.Join(t.TempDir(), "out")
		if _, err := importer.Import(t.Context(), writeFiles(t, texts...), out, importer.Options{}); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
		if _, err := os.Stat(out); err == nil {
			t.Errorf("%q left output", expected)
		}
	}
}

func TestNothingIsOverwritten(t *testing.T) {
	for _, text := range []string{"time,watts\n1,100\n2,100\n", "timestamp actual_q_0 actual_q_1\n1 2 3\n"} {
		paths := writeFiles(t, text)
		for _, out := range []string{paths[0], filepath.Dir(paths[0])} {
			_, err := importer.Import(t.Context(), paths, out, importer.Options{})
			if kept, _ := os.ReadFile(paths[0]); err == nil || string(kept) != text {
				t.Errorf("importing onto %s gave %v and left %q", out, err, kept)
			}
		}
	}
}
