package importer_test

import (
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/capture/importer"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

// buildJob returns a job whose lines all have 20 bytes.
func buildJob(moves, x int) string {
	var text strings.Builder
	for i := range moves {
		fmt.Fprintf(&text, "G1 X%03d Y%03d E%05d\n", x+i%2, i, i+1)
	}
	return text.String()
}

func buildConstantMeter(start, seconds int) string {
	var text strings.Builder
	text.WriteString("time,watts\n")
	for second := range seconds {
		fmt.Fprintf(&text, "%d,100\n", start+second)
	}
	return text.String()
}

func buildStatsLines(filterSamples, to, offset int) string {
	var text strings.Builder
	for second := filterSamples; second < to; second++ {
		fmt.Fprintf(&text, "Stats %d.0: gcodein=0 mcu: mcu_awake=0.004 sd_pos=%d heater_bed: target=60 temp=60.1 pwm=0.2 "+
			"chamber: target=0 temp=30 print_time=3.5 extruder: target=210 temp=209.8 pwm=0.4\n", second, offset+20*(second-filterSamples))
	}
	return text.String()
}

func TestKlippyLogWithThreePrints(t *testing.T) {
	const starting, exiting, finished = "Starting SD card print (position %d)\n", "Exiting SD card print (position %d)\n", "Finished SD card print\n"
	log := "Start printer at Sun Mar  1 10:00:00 2026 (1772355600.0 1000.0)\n" +
		fmt.Sprintf(starting, 0) + buildStatsLines(1010, 1060, 0) + fmt.Sprintf(exiting, 1000) +
		fmt.Sprintf(starting, 1000) + buildStatsLines(1100, 1150, 1000) + finished + fmt.Sprintf(exiting, 2000) +
		fmt.Sprintf(starting, 0) + buildStatsLines(1300, 1330, 0) + fmt.Sprintf(exiting, 600) +
		"Start printer at Sun Mar  1 10:10:00 2026 (1772356200.0 20.0)\n" +
		fmt.Sprintf(starting, 0) + buildStatsLines(30, 230, 0) + finished + fmt.Sprintf(exiting, 4000) + "Stats 231.0: extruder: temp=2"
	runs, notes := importRuns(t, importer.Options{}, writeFiles(t, log, buildJob(200, 50), buildConstantMeter(baseTime, 900), buildJob(100, 10))...)
	if len(runs) != 3 {
		t.Fatalf("%d recordings", len(runs))
	}
	for i, expected := range []string{"running paused running finished", "running stopped", "running finished"} {
		if got := formatStates(runs[i]); got != expected {
			t.Errorf("print %d is %q, expected %q", i, got, expected)
		}
	}
	if runs[0].Job.Info().Lines != 100 || runs[1].Job != nil || runs[2].Job.Info().Lines != 200 || !strings.Contains(notes, "matches 2 of the jobs") {
		t.Errorf("the jobs went to the wrong prints: %s", notes)
	}
	expected := recording.Report{Line: 5, Nozzle: 209.8, NozzleTarget: 210, Bed: 60.1, BedTarget: 60}
	got := filterSamples(runs[2], recording.Host)[5]
	if claims := got.Report.Claims; claims == nil || claims.NozzleDuty != 0.4 || claims.BedDuty != 0.2 {
		t.Errorf("got the claims %+v, expected duties of 0.4 and 0.2", claims)
	}
	if got.Report.Claims = nil; got.Time != baseTime+615 || got.Report != expected || len(filterSamples(runs[2], recording.Meter)) < 200 {
		t.Errorf("got %+v", got)
	}
}

func TestKlippyLogIsDatedByItsRollover(t *testing.T) {
	log := "=============== Log rollover at Sun Mar  1 10:00:00 2026 ===============\n" + buildStatsLines(5000, 5010, 400)
	runs, _ := importRuns(t, importer.Options{Format: loadBerlinFormat(t)}, writeFiles(t, log, buildConstantMeter(baseTime, 60))...)
	if got := filterSamples(runs[0], recording.Host)[0].Time; got != baseTime+0.5 {
		t.Errorf("the log starts at %.1f", got)
	}
}

func TestRealKlippyLog(t *testing.T) {
	options := importer.Options{Start: time.Unix(baseTime, 0)}
	runs, _ := importRuns(t, options, testenv.Shared(t, "real-printers", "klipper-heat-up-stats.log.gz"), writeFiles(t, buildConstantMeter(baseTime, 1200))[0])
	reports := filterSamples(runs[0], recording.Host)
	last := reports[len(reports)-1]
	if len(runs) != 1 || formatStates(runs[0]) != "running stopped" || last.Report.NozzleTarget != 255 || last.Report.BedTarget != 75 || math.Abs(last.Time-baseTime-883) > 2 {
		t.Errorf("%d recordings, %s, ending in %+v", len(runs), formatStates(runs[0]), last)
	}
}

// serialLog builds a log in OctoPrint's format.
type serialLog struct {
	strings.Builder
	zone           *time.Location
	sent, received string
	number         int
}

func (l *serialLog) writeLine(at float64, message string) {
	fmt.Fprintf(l, "%s - %s\r\n", time.UnixMilli(int64(math.Round(at*1000))).In(l.zone).Format("2006-01-02 15:04:05,000"), message)
}

func (l *serialLog) writeCommand(at float64, text string) {
	l.number++
	text = fmt.Sprintf("N%d %s", l.number, text)
	var sum byte
	for _, b := range []byte(text) {
		sum ^= b
	}
	l.writeLine(at, fmt.Sprintf("%s %s*%d", l.sent, text, sum))
	if l.number%50 == 0 {
		l.writeLine(at, fmt.Sprintf("%s Resend: %d", l.received, l.number))
		l.writeLine(at, l.received+" ok")
		l.writeLine(at, fmt.Sprintf("%s %s*%d", l.sent, text, sum))
	}
	l.writeLine(at, l.received+" ok")
}

func TestSerialLogAcrossTheEndOfDST(t *testing.T) {
	// 2026-10-25 01:00:00 UTC, when Berlin's clocks go back.
	const change = 1792890000
	log := &serialLog{zone: loadBerlinFormat(t).Zone, sent: ">>>", received: "<<<"}
	jobs, at := []string{buildJob(100, 10), buildJob(100, 50)}, float64(change-50)
	// An upload to the SD card is not a print.
	log.writeLine(at-9, `Changing monitoring state from "Operational" to "Starting to send file to SD"`)
	log.writeLine(at-8, `Changing monitoring state from "Starting to send file to SD" to "Sending file to SD"`)
	log.writeCommand(at-7, "G1 X5 Y5 E1")
	log.writeLine(at-6, `Changing monitoring state from "Sending file to SD" to "Finishing"`)
	log.writeLine(at-5, `Changing monitoring state from "Finishing" to "Operational"`)
	for _, job := range jobs {
		log.writeLine(at, `Changing monitoring state from "Operational" to "Starting"`)
		for line := range strings.Lines(job) {
			at++
			log.writeCommand(at, strings.TrimSpace(line))
		}
		log.writeLine(at, `Changing monitoring state from "Printing" to "Finishing"`)
		at += 100
	}
	runs, notes := importRuns(t, importer.Options{Format: loadBerlinFormat(t)}, writeFiles(t, log.String(), buildConstantMeter(change-100, 500), jobs[1], jobs[0])...)
	for i, run := range runs {
		reports := filterSamples(run, recording.Host)
		last := reports[len(reports)-1]
		if run.Job == nil || run.Job.SHA256() != parseJob(t, jobs[i]).SHA256() || last.Time != float64(change+50+200*i) || formatStates(run) != "running finished" {
			t.Errorf("print %d is %s and ends with %+v: %s", i, formatStates(run), last, notes)
		}
	}
	if len(runs) != 2 {
		t.Errorf("%d recordings", len(runs))
	}
}

func TestSerialLogOfCommandsAlone(t *testing.T) {
	log, job, lines := &serialLog{zone: time.UTC, sent: "Send:", received: "Recv:"}, buildJob(100, 10), 0
	for line := range strings.Lines(job) {
		lines++
		log.writeCommand(1792890000+float64(lines), strings.TrimSpace(line))
	}
	runs, _ := importRuns(t, importer.Options{}, writeFiles(t, log.String(), job)...)
	if reports := filterSamples(runs[0], recording.Host); reports[len(reports)-1].Report.Line != lines {
		t.Errorf("%d of %d commands were kept", len(reports), lines)
	}
}

func parseJob(t *testing.T, text string) *gcode.Job {
	t.Helper()
	job, err := gcode.FromBytes([]byte(text), gcode.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return job
}

func TestSerialLogRoundTrip(t *testing.T) {
	directory := testenv.Shared(t, "printers", "ender5", "train", "cube-1")
	original, err := fileio.Load(directory, fileio.Options{})
	if err != nil {
		t.Fatal(err)
	}
	text, _ := io.ReadAll(original.Job.Text())
	lines := strings.Split(string(text), "\n")
	log, acknowledged := &serialLog{zone: time.UTC, sent: "Send:", received: "Recv:"}, map[int]float64{}
	for _, sample := range filterSamples(original, recording.Host) {
		if r := sample.Report; r.Line > 0 {
			log.writeCommand(sample.Time, string(gcode.Strip([]byte(lines[r.Line-1]))))
			acknowledged[r.Line] = sample.Time
		} else {
			log.writeLine(sample.Time, fmt.Sprintf("Recv:  T:%.2f /%.2f B:%.2f /%.2f @:54 B@:31", r.Nozzle, r.NozzleTarget, r.Bed, r.BedTarget))
		}
	}
	options := importer.Options{
		Zone: time.UTC}
	runs, _ := importRuns(t, options, writeFiles(t, log.String())[0], directory+"/power.csv.gz", directory+"/job.gcode.gz")
	for _, sample := range filterSamples(runs[0], recording.Host) {
		if acknowledged[sample.Report.Line] == sample.Time {
			delete(acknowledged, sample.Report.Line)
		}
	}
	if len(runs) != 1 || len(acknowledged) > 0 || formatStates(runs[0]) != "running finished" {
		t.Errorf("%d recordings, %s; acknowledgements lost: %v", len(runs), formatStates(runs[0]), acknowledged)
	}
}

func TestLineEndingsAndCompressionDoNotMatter(t *testing.T) {
	log := "=== a first line ===\nStart printer at Sun Mar  1 10:00:00 2026 (1772355600.0 1000.0)\n" + buildStatsLines(1010, 1060, 0)
	expected, _ := importRuns(t, importer.Options{}, writeFiles(t, log, buildConstantMeter(baseTime, 90))...)
	for name, text := range map[string]string{
		"CR":   strings.ReplaceAll(log, "\n", "\r"),
		"CRLF": strings.ReplaceAll(log, "\n", "\r\n"),
		"zstd": string(testenv.Must(zstd.NewWriter(nil)).EncodeAll([]byte(log), nil)),
	} {
		got, _ := importRuns(t, importer.Options{}, writeFiles(t, text, buildConstantMeter(baseTime, 90))...)
		if formatSamples(got[0]) != formatSamples(expected[0]) {
			t.Errorf("%s gives other samples", name)
		}
	}
}
