package gcode_test

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

// readCSV returns the rows after the header of a file, which may be gzipped.
func readCSV(t *testing.T, path string) [][]string {
	t.Helper()
	var text io.Reader = bytes.NewReader(testenv.Must(os.ReadFile(path)))
	if strings.HasSuffix(path, ".gz") {
		text = testenv.Must(gzip.NewReader(text))
	}
	return testenv.Must(csv.NewReader(text).ReadAll())[1:]
}

// readMeasuredSeconds returns the duration of each line's moves in the firmware.
func readMeasuredSeconds(t *testing.T, path string) map[int]float64 {
	t.Helper()
	seconds := map[int]float64{}
	for _, row := range readCSV(t, path) {
		line, _ := strconv.Atoi(row[0])
		start, _ := strconv.ParseFloat(row[1], 64)
		end, _ := strconv.ParseFloat(row[2], 64)
		seconds[line] += end - start
	}
	return seconds
}

// The true times are those of Marlin 2.1.2.1 with its Ender-5 Pro configuration.
func TestPlannerMatchesMarlin(t *testing.T) {
	ender5 := gcode.Limits{
		Cornering: gcode.JunctionDeviation, Deviation: 0.08, Accel: 500, TravelAccel: 500, RetractAccel: 500,
		AxisSpeed: gcode.Axes{500, 500, 5, 25}, AxisAccel: gcode.Axes{700, 700, 100, 10000},
		StepsPerMM: gcode.Axes{80, 80, 800, 93},
	}
	withJerk := gcode.Limits{Cornering: gcode.ClassicJerk, Jerk: gcode.Axes{10, 10, 0.3, 5}}.Or(ender5)
	for set, limits := range map[string]gcode.Limits{"ender5": ender5, "bangbang": withJerk, "polled": ender5} {
		for _, part := range []string{"stack-1", "cube-1", "dome-1"} {
			job, err := gcode.Open(testenv.Shared(t, "printers", set, "train", part, "job.gcode.gz"), gcode.Options{})
			if err != nil {
				t.Fatal(err)
			}
			truth := readMeasuredSeconds(t, testenv.Shared(t, "printers", set, "motion", part+".csv.gz"))
			totalError, median := compareTimes(t, job, limits, truth)
			t.Logf("%s %s: whole print %+.3f %%, median move %.3f %%", set, part, 100*totalError, 100*median)
			if math.Abs(totalError) > 0.002 || median > 0.01 {
				t.Errorf("%s %s is off by more than 0.2 %% in all, or 1 %% in the median move", set, part)
			}
		}
	}
}

// compareTimes returns the relative errors of the printing phase and of its median move.
func compareTimes(t *testing.T, job *gcode.Job, limits gcode.Limits, truth map[int]float64) (totalError, median float64) {
	t.Helper()
	planned := map[int]float64{}
	for _, timing := range plan(t, job, limits) {
		planned[timing.Line] = timing.Seconds
	}
	var actual, expected float64
	var errs []float64
	for line := job.Info().FirstLine; line <= job.Info().LastLine; line++ {
		actual, expected = actual+planned[line], expected+truth[line]
		if truth[line] > 0 {
			errs = append(errs, math.Abs(planned[line]/truth[line]-1))
		}
	}
	slices.Sort(errs)
	return actual/expected - 1, errs[len(errs)/2]
}

func plan(t testing.TB, job *gcode.Job, limits gcode.Limits) []gcode.Timing {
	t.Helper()
	var timings []gcode.Timing
	planner := gcode.NewPlanner(limits, func(timing gcode.Timing) { timings = append(timings, timing) })
	for c, err := range job.Commands() {
		if err != nil {
			t.Fatal(err)
		}
		planner.Add(c)
	}
	planner.Flush()
	return timings
}
