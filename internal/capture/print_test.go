package capture

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/recording"
)

var (
	cube       = part("my cube.gcode", 20)
	cold, warm = device.Power{Watts: 8.5}, device.Power{Watts: 120.25}
)

func report(target float64) device.Printer {
	reading := device.NewPrinter()
	reading.Nozzle, reading.NozzleTarget, reading.Bed, reading.BedTarget = 25, target, 24, target/4
	return reading
}

func idleHost(target float64) device.Printer {
	reading := report(target)
	reading.Idle = true
	return reading
}

func at(job *fake.Job, line int, state recording.State) device.Printer {
	reading := report(200)
	if state == recording.Finished {
		reading = report(0)
	}
	reading.State, reading.File, reading.Size, reading.Offset = state, "gcodes/"+strings.ReplaceAll(job.Name, " ", "_"), int64(len(job.Text)), int64(job.Offset(line))
	return reading
}

func (s *script) print(job *fake.Job, from, to int) {
	for line := from; line <= to; line += 10 {
		s.advance(1, warm, at(job, line, recording.Running))
	}
}

func printerScript(t *testing.T, parts ...*fake.Job) *script {
	return newScript(t, Config{Devices: stubs(recording.Meter, recording.Host), Jobs: newStore(t, parts...)})
}

func lines(run *captured) (all []int) {
	for _, sample := range run.from(recording.Host) {
		if sample.Report.Line > 0 {
			all = append(all, sample.Report.Line)
		}
	}
	return slices.Compact(all)
}

func TestEachPrintProducesOneRun(t *testing.T) {
	other := part("other.gcode", 30)
	s := printerScript(t, cube, other)
	s.repeat(300, cold, at(other, other.Lines(), recording.Finished))
	s.print(cube, 10, 500)
	s.repeat(60, warm, at(cube, 500, recording.Paused))
	s.print(cube, 510, 1020)
	s.repeat(100, cold, at(cube, cube.Lines(), recording.Finished))
	s.print(other, 10, 200)
	s.repeat(100, cold, at(other, 0, recording.Stopped))
	runs := s.stop(Finished, Cancelled)

	if got, expected := runs[0].states(), []recording.State{recording.Running, recording.Paused, recording.Running, recording.Finished}; !slices.Equal(got, expected) {
		t.Errorf("states %v, expected %v", got, expected)
	}
	if got := lines(runs[0]); got[0] != 10 || got[len(got)-1] != cube.Lines() || !slices.IsSorted(got) {
		t.Errorf("lines %v", got)
	}
	if runs[0].JobName != cube.Name || runs[1].JobName != other.Name || !slices.IsSorted(lines(runs[1])) {
		t.Errorf("jobs %q and %q, lines %v", runs[0].JobName, runs[1].JobName, lines(runs[1]))
	}
	if lead, length := epoch+301-runs[0].Start, runs[0].end.Time-runs[0].Start; lead > 10 || lead < 9 || length < 230 || length > 245 {
		t.Errorf("the first run starts %.1f s early and lasts %.1f s", lead, length)
	}
}

func TestManualHeatUpIsIncludedInTheRun(t *testing.T) {
	s := printerScript(t, cube)
	s.repeat(100, cold, idleHost(0))
	s.repeat(240, warm, idleHost(200))
	s.print(cube, 10, 100)
	if start := s.stop("")[0].Start - epoch; start < 90 || start > 95 {
		t.Errorf("the run starts at %.1f s", start)
	}
}

func TestUnannouncedEndIsClassifiedByProgress(t *testing.T) {
	for line, expected := range map[int]Reason{1020: Finished, 600: Cancelled} {
		s := printerScript(t, cube)
		s.print(cube, 10, line)
		s.repeat(75, cold, idleHost(0))
		s.stop(expected)
	}
}

func TestAnOutageIsAGapWithTicks(t *testing.T) {
	s := printerScript(t, cube)
	s.print(cube, 10, 100)
	s.repeat(100)
	s.print(cube, 500, 590)
	s.repeat(hostTimeoutSeconds + 5)
	run := s.stop(Lost)[0]
	if meter, ticks := len(run.from(recording.Meter)), len(run.from(recording.Tick)); meter != 20 || ticks < 900 {
		t.Errorf("%d meter samples and %d ticks", meter, ticks)
	}
}

func TestANewPrintEndsOneWhoseEndWasMissed(t *testing.T) {
	s := printerScript(t, cube)
	s.print(cube, 10, 500)
	s.advance(300)
	s.print(cube, 10, 100)
	s.print(part("unknown.gcode", 5), 10, 100)
	last := s.stop(Replaced, Replaced, "")[2]
	if last.Header.Job != nil || len(lines(last)) > 0 || !strings.Contains(fmt.Sprint(last.notices), "No trusted job matches") {
		t.Errorf("a print with no trusted job gave %+v, %q", last.Run, last.notices)
	}
}

func TestOffsetsCountInTheHostsCopy(t *testing.T) {
	labelled := fake.NewJob(cube.Name, []byte("; preprocessed\r\nEXCLUDE_OBJECT_DEFINE NAME=a\r\n"+strings.ReplaceAll(string(cube.Text), "\n", "\r\n")))
	host := device.New("stub", recording.Host, hostWithCopy{text: string(labelled.Text)})
	s := newScript(t, Config{Devices: append(stubs(recording.Meter), host), Jobs: newStore(t, cube)})
	s.print(labelled, 22, 42)
	run := s.stop("")[0]
	if got := lines(run); !slices.Equal(got, []int{20, 30, 40}) || run.Header.HostJob.SHA256() == run.Header.Job.SHA256() {
		t.Errorf("lines %v", got)
	}
}

func TestResumedPrintEmitsNoBegin(t *testing.T) {
	store := newStore(t, cube)
	first := newScript(t, Config{Devices: stubs(recording.Meter, recording.Host), Jobs: store})
	first.print(cube, 10, 300)
	begun := first.stop("")[0].Run
	begun.Header.Job = nil

	// The system's clock has been set back meanwhile.
	resume := &Resume{Run: begun, Last: first.last.Time, Line: 300}
	second := newScript(t, Config{Devices: stubs(recording.Meter, recording.Host), Jobs: store, Resume: resume})
	second.last = first.last
	second.print(cube, 400, 1020)
	second.repeat(75, cold, at(cube, cube.Lines(), recording.Finished))
	if got := lines(second.stop(Finished)[0]); got[0] != 400 {
		t.Errorf("lines %v", got)
	}
}

func TestMeterOnlyPrintsAreDetectedByPower(t *testing.T) {
	store := newStore(t, cube)
	s := newScript(t, Config{Devices: stubs(recording.Meter), Jobs: store})
	trusted, err := store.Find(cube.Name)
	if err != nil {
		t.Fatal(err)
	}
	for _, id := range []string{trusted.ID, ""} {
		s.machine.config.NextJobID = func() string { return id }
		s.repeat(100, cold)
		s.repeat(100, warm)
		s.repeat(60, cold)
		s.repeat(100, warm)
		s.repeat(130, cold)
	}
	runs := s.stop(Idle, Idle)
	if !runs[0].Header.MeterOnly || runs[0].Header.Job == nil || runs[1].Header.Job != nil {
		t.Errorf("runs %+v and %+v", runs[0].Run, runs[1].Run)
	}
}

func acknowledged(command string) device.Printer {
	reading := device.NewPrinter()
	reading.Command = command
	return reading
}

// stream sends a job's lines as a serial host does, with its polls in between.
func (s *script) stream(job *fake.Job, from, to int) (sent []int) {
	for line := from; line <= to; line++ {
		if command := job.Command(line); command != "" {
			s.advance(0.2, acknowledged(fmt.Sprintf("N%d %s*7", line, command)))
			sent = append(sent, line)
		}
		if line%10 == 0 {
			s.advance(0.01, warm, acknowledged("M105"), report(200))
		}
	}
	return sent
}

func TestSerialPrintIsIdentifiedByItsCommands(t *testing.T) {
	s := printerScript(t, part("wide.gcode", 90), cube, part("narrow.gcode", 5))
	s.advance(1, cold, acknowledged("G28"), acknowledged("G92 E0"))
	sent := s.stream(cube, 1, cube.Lines())
	s.repeat(30, cold, report(0))
	s.stream(cube, 1, 600)
	s.repeat(85, cold, report(0))
	runs := s.stop(Finished, Cancelled)
	if got := lines(runs[0]); runs[0].JobName != cube.Name || !slices.Equal(got, sent) || len(runs[0].notices) > 0 {
		t.Errorf("job %q, notices %q, lines %v", runs[0].JobName, runs[0].notices, got)
	}
}

func TestAnAlteredCommandIsMarked(t *testing.T) {
	s := printerScript(t, cube)
	sent := s.stream(fake.NewJob("", []byte(strings.Replace(string(cube.Text), "E700 ", "E699 ", 1))), 1, 900)
	run := s.stop("")[0]
	if !slices.Equal(lines(run), sent) || len(run.notices) != 1 || !strings.Contains(run.notices[0], "E699") ||
		!slices.Equal(run.states(), []recording.State{recording.Running, recording.Altered}) {
		t.Errorf("notices %q, states %v, lines %v", run.notices, run.states(), lines(run))
	}
}

func TestAHostThatRewritesNumbersHasNotAlteredTheJob(t *testing.T) {
	store := newStore(t, cube)
	trusted, err := store.Find(cube.Name)
	if err != nil {
		t.Fatal(err)
	}
	s := newScript(t, Config{Devices: stubs(recording.Meter, recording.Host), Job: trusted})
	sent := s.stream(fake.NewJob("", []byte(strings.ReplaceAll(string(cube.Text), " F1200", ".0001 F1200"))), 1, 900)
	if run := s.stop("")[0]; !slices.Equal(lines(run), sent) || !slices.Equal(run.states(), []recording.State{recording.Running}) {
		t.Errorf("states %v, lines %v", run.states(), lines(run))
	}
}

var starved = func() device.Printer {
	reading := device.NewPrinter()
	reading.Starved = true
	return reading
}()

func TestASerialCancelIsNeitherAnEndNorAnAlteredJob(t *testing.T) {
	wide := part("wide.gcode", 90)
	s := printerScript(t, cube, wide)
	s.stream(cube, 1, 400)
	s.advance(3, starved)
	s.advance(10, acknowledged("M110 N0"))
	s.stream(wide, 1, 400)
	s.advance(1, acknowledged("M104 S0"), acknowledged("M140 S0"), acknowledged("M84"))
	s.repeat(85, cold, report(0))
	runs := s.stop(Cancelled, Cancelled)
	if runs[1].JobName != wide.Name || slices.Max(lines(runs[1])) != 400 || len(runs[0].notices)+len(runs[1].notices) > 0 {
		t.Errorf("%+v with notices %q, then %+v with %q", runs[0].Run, runs[0].notices, runs[1].Run, runs[1].notices)
	}
}

func TestAPauseInASerialHostIsAnnounced(t *testing.T) {
	s := printerScript(t, cube)
	s.stream(cube, 1, 400)
	s.advance(3, starved)
	s.repeat(60, warm, acknowledged("M105"), report(200))
	s.stream(cube, 401, 450)
	for _, command := range []string{"M400", "G91", "G1 Z5 E-2", "G90", "G1 X0 Y0", "G1 X20 Y0 E5", "G92 E0", "G1 X50 Y50"} {
		s.advance(1, acknowledged(command))
	}
	s.stream(cube, 451, cube.Lines())
	s.repeat(75, cold, report(0))
	run := s.stop(Finished)[0]
	running, paused := recording.Running, recording.Paused
	if expected := []recording.State{running, paused, running, paused, running, recording.Finished}; !slices.Equal(run.states(), expected) || !slices.IsSorted(lines(run)) || len(run.notices) > 0 {
		t.Errorf("states %v, notices %q, lines %v", run.states(), run.notices, lines(run))
	}
}
