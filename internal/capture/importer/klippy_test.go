package importer_test

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/internal/capture/importer"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

const (
	startLine    = "Start printer at Sun Mar  1 10:00:00 2026 (1772355600.0 1000.0)\n"
	rolloverLine = "=============== Log rollover at Sun Mar  1 10:00:00 2026 ===============\n"
)

// buildVaryingDuty returns Stats lines from an uptime of 30 s, and a meter that shows their duty from delay seconds after baseTime.
func buildVaryingDuty(delay int) (statsLines, meterTable string) {
	random := rand.New(rand.NewPCG(1, 2))
	var log, meter strings.Builder
	meter.WriteString("time,watts\n")
	for second := range delay + 300 {
		duty := 0.0
		if second >= delay {
			duty = random.Float64()
			fmt.Fprintf(&log, "Stats %d.0: sd_pos=%d heater_bed: target=60 temp=60.1 pwm=%.3f extruder: target=210 temp=209.8 pwm=0.4\n", 30+second-delay, second, duty)
		}
		fmt.Fprintf(&meter, "%d,%.1f\n", baseTime+second, 20+200*duty)
	}
	return log.String(), meter.String()
}

func TestMeterInAnotherZoneIsRejected(t *testing.T) {
	log, meter := buildVaryingDuty(3600)
	paths := writeFiles(t, rolloverLine+log, meter)
	if _, err := importer.Import(t.Context(), paths, filepath.Join(t.TempDir(), "out"), importer.Options{Format: loadBerlinFormat(t)}); err == nil || !strings.Contains(err.Error(), "+1 h") {
		t.Errorf("got %v, expected an error about +1 h", err)
	}
}

func TestKlippyClockIsAlignedWithTheMeter(t *testing.T) {
	const delay = 1234
	log, meter := buildVaryingDuty(delay)
	for name, head := range map[string]string{
		"a rollover long before the print": rolloverLine + "webhooks client 1: New connection\n",
		"a clock that was not yet set":     "Start printer at Sun Mar  1 10:00:00 2026 (1772355600.0 30.0)\n",
	} {
		runs, notes := importRuns(t, importer.Options{Format: loadBerlinFormat(t)}, writeFiles(t, head+log, meter)...)
		if start := filterSamples(runs[0], recording.Host)[0].Time - baseTime; math.Abs(start-delay) > 1 || !strings.Contains(notes, "was moved") {
			t.Errorf("%s: the print starts at %g s, expected %d: %s", name, start, delay, notes)
		}
	}
}

func TestPrintAcrossTwoKlippyLogs(t *testing.T) {
	before := "Start printer at Sun Mar  1 09:59:00 2026 (1772355540.0 1000.0)\n" + buildStatsLines(1010, 1060, 0)
	after := rolloverLine + buildStatsLines(1060, 1110, 1000) + "Finished SD card print\nExiting SD card print (position 2000)\n"
	runs, _ := importRuns(t, importer.Options{Format: loadBerlinFormat(t)}, writeFiles(t, after, before, buildConstantMeter(baseTime-60, 120))...)
	if count := len(filterSamples(runs[0], recording.Host)); len(runs) != 1 || formatStates(runs[0]) != "running finished" || count != 101 {
		t.Errorf("got %d recordings, %s, %d reports; expected one finished print with 101", len(runs), formatStates(runs[0]), count)
	}
}

func TestFinalPositionIdentifiesTheJob(t *testing.T) {
	// The last Stats line is far from the end, and the jobs differ by one line.
	log := startLine + buildStatsLines(1010, 1020, 0) + "Finished SD card print\nExiting SD card print (position 4000)\n"
	runs, notes := importRuns(t, importer.Options{}, writeFiles(t, log, buildJob(201, 10), buildJob(200, 10), buildJob(200, 10))...)
	if runs[0].Job == nil || runs[0].Job.Info().Bytes != 4000 {
		t.Errorf("the print did not get the job of 4000 bytes: %s", notes)
	}
}

// formatKlippyLog writes the log from which a recording could have been made.
func formatKlippyLog(run recording.Run) string {
	lineEnds := []int{0}
	for line := range strings.Lines(string(testenv.Must(io.ReadAll(run.Job.Text())))) {
		lineEnds = append(lineEnds, lineEnds[len(lineEnds)-1]+len(line))
	}
	reports := filterSamples(run, recording.Host)
	var log strings.Builder
	fmt.Fprintf(&log, "Start printer at x (%.1f 1000.0)\n===== Config file =====\n%s\n=======================\n", reports[0].Time, run.Config.Text())
	for _, sample := range reports {
		r, position := sample.Report, ""
		if r.Line > 0 {
			position = fmt.Sprintf("sd_pos=%d", lineEnds[r.Line])
		}
		if r.Claims != nil {
			fmt.Fprintf(&log, "Stats %.1f: %s heater_bed: target=%g temp=%g pwm=%g extruder: target=%g temp=%g pwm=%g\n",
				1000+sample.Time-reports[0].Time, position, r.BedTarget, r.Bed, r.Claims.BedDuty, r.NozzleTarget, r.Nozzle, r.Claims.NozzleDuty)
		}
		// Even a cancelled print must find its job.
		if sample.State == recording.Finished {
			log.WriteString("Exiting SD card print (position 0)\n")
		}
	}
	return log.String()
}

func TestKlippyLogRoundTrip(t *testing.T) {
	directories := testenv.Must(filepath.Glob(testenv.Shared(t, "real-printers", "klipper", "vzbot", "train") + "/*"))
	original := testenv.Must(fileio.Load(directories[0], fileio.Options{}))
	runs, notes := importRuns(t, importer.Options{}, writeFiles(t, formatKlippyLog(original))[0],
		directories[0]+"/power.csv.gz", directories[0]+"/job.gcode.gz", directories[1]+"/job.gcode.gz")
	run := runs[0]
	if len(runs) != 1 || run.Job == nil || run.Job.SHA256() != original.Job.SHA256() || !reflect.DeepEqual(run.Config, original.Config) {
		t.Fatalf("got %d recordings and the configuration %+v: %s", len(runs), run.Config, notes)
	}
	const comparedCount = 900
	got, expected := filterSamples(run, recording.Host)[:comparedCount], filterSamples(original, recording.Host)[:comparedCount]
	if formatSamples(recording.Run{Samples: got}) != formatSamples(recording.Run{Samples: expected}) {
		t.Errorf("the reports differ: the last is %+v, expected %+v", got[comparedCount-1], expected[comparedCount-1])
	}
}
