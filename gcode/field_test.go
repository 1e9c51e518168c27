package gcode_test

import (
	"errors"
	"io/fs"
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

// The expected values of the Klipper jobs are sums over the moves of Klipper's own planner.
// A zero is not compared.
func TestFieldCases(t *testing.T) {
	config := testenv.Must(gcode.OpenConfig(testenv.Shared(t, "field-cases", "klipper", "printer.cfg")))
	for name, expected := range map[string]struct{ seconds, path, filament float64 }{
		"gcode/mk3-g90-after-m83":                {filament: 24},
		"gcode/bambu-spiral-hop":                 {path: 48.064},
		"klipper/control":                        {seconds: 2.825},
		"klipper/accel-to-decel":                 {seconds: 1.513},
		"klipper/accel-to-decel-after-ratio":     {seconds: 2.211},
		"klipper/slicer-xy-caps":                 {seconds: 3.029},
		"klipper/restore-by-name":                {seconds: 1.285, path: 93},
		"klipper/restore-factors":                {seconds: 2.632, filament: 8},
		"klipper/restore-move":                   {seconds: 7.878, path: 480},
		"klipper/retraction-defaults":            {seconds: 3.383},
		"klipper/retraction-unset":               {seconds: 1.590},
		"klipper/retraction-m207":                {seconds: 2.403},
		"klipper/retraction-extra-length":        {seconds: 2.470, filament: 4.5},
		"klipper/retraction-m220":                {seconds: 5.958},
		"klipper/retraction-set-while-retracted": {seconds: 0.504, filament: 3},
		"klipper/spiral-hops":                    {seconds: 3.133},
		"klipper/spiral-hops-rounded":            {seconds: 2.767, path: 129.4},
	} {
		variants := []gcode.Options{{}}
		if strings.HasPrefix(name, "klipper") {
			variants = append(variants, gcode.Options{Config: config})
		}
		for _, options := range variants {
			info := testenv.Must(gcode.Open(testenv.Shared(t, "field-cases", name+".gcode"), options)).Info()
			differs := func(actual, expected float64) bool { return expected != 0 && math.Abs(actual/expected-1) > 0.001 }
			if differs(info.Seconds, expected.seconds) || differs(info.Path, expected.path) || differs(info.Filament, expected.filament) {
				t.Errorf("%s: %.3f s, path %.3f mm, filament %.3f mm; expected %+v", name, info.Seconds, info.Path, info.Filament, expected)
			}
		}
	}
}

// measurePrintingSeconds returns the planned and the recorded duration of a real print, between two
// reports near the start and the end of its printing phase.
func measurePrintingSeconds(t *testing.T, directory string, job *gcode.Job, limits gcode.Limits) (planned, recorded float64) {
	t.Helper()
	info := job.Info()
	margin := (info.LastLine - info.FirstLine) / 50
	var firstLine, lastLine int
	var start float64
	for _, row := range readCSV(t, filepath.Join(directory, "printer.csv.gz")) {
		timestamp, _ := strconv.ParseFloat(row[0], 64)
		if line, _ := strconv.Atoi(row[1]); line > max(lastLine, info.FirstLine+margin) && line < info.LastLine-margin {
			if firstLine == 0 {
				firstLine, start = line, timestamp
			}
			lastLine, recorded = line, timestamp-start
		}
	}
	for _, timing := range plan(t, job, limits) {
		if timing.Line > firstLine && timing.Line <= lastLine {
			planned += timing.Seconds
		}
	}
	return planned, recorded
}

func TestPlannerMatchesRealKlipperPrints(t *testing.T) {
	testenv.SkipUnlessLong(t)
	for _, printer := range []string{"ender3-a", "ender3s1-a", "tronxy-x5sa", "vzbot"} {
		root := testenv.Shared(t, "real-printers", "klipper", printer)
		for _, run := range readCSV(t, filepath.Join(root, "runs.csv")) {
			directory := filepath.Join(root, run[0])
			job, err := gcode.Open(filepath.Join(directory, "job.gcode.gz"), gcode.Options{})
			if run[1] != "clean" || errors.Is(err, fs.ErrNotExist) {
				continue
			}
			testenv.Check(t, err)
			config := testenv.Must(gcode.OpenConfig(filepath.Join(directory, "printer.cfg")))
			limits, tolerance := config.Limits(), 0.02
			switch printer {
			case "ender3s1-a":
				// Its configuration omits the setting, and its times match the default of Klipper before March 2024.
				limits.AccelToDecel = limits.Accel / 2
			case "vzbot":
				// Three of its prints are faster than their limits allow; the start macro's body is not published.
				tolerance = 0.06
			}
			planned, recorded := measurePrintingSeconds(t, directory, job.WithConfig(config), limits)
			relativeError := planned/recorded - 1
			t.Logf("%s %s: %.0f s, planned %+.2f %%", printer, run[0], recorded, 100*relativeError)
			if !(math.Abs(relativeError) < tolerance) {
				t.Errorf("%s %s: the error exceeds %g", printer, run[0], tolerance)
			}
		}
	}
}
