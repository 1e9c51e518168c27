package twin_test

import (
	"fmt"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/printsim"
)

// checkCleanWeek checks a simulated farm's clean prints, and returns their hours and what went wrong.
func checkCleanWeek(t testing.TB, name string, build uint64, hours float64) (checked float64, alarms, inconclusive []string) {
	t.Helper()
	var runs []recording.Run
	var model detect.Model
	for _, trial := range printsim.Week(testenv.Must(printsim.NewSetup(name, build)), build, hours) {
		if trial.Attack.Kind != "" {
			continue
		}
		simulated := testenv.Must(printsim.Record(trial.Config))
		if trial.Training {
			runs = append(runs, simulated.Run)
			continue
		}
		if model == nil {
			model = trainModel(t, runs...)
		}
		result, label := checkRun(t, model, simulated.Run), fmt.Sprintf("%s %d %s", name, build, trial.Name)
		checked += (simulated.Samples[len(simulated.Samples)-1].Time - simulated.Samples[0].Time) / 3600
		for _, alert := range result.Alerts {
			alarms = append(alarms, label+": "+alert.Message)
		}
		if len(result.Alerts) == 0 && (result.Verdict == detect.Inconclusive) != simulated.Cancelled {
			inconclusive = append(inconclusive, fmt.Sprint(label, " is ", result.Verdict, result.NotChecked))
		}
	}
	return checked, alarms, inconclusive
}

func TestCleanFarmPrintsRaiseNoAlarm(t *testing.T) {
	testenv.SkipUnlessLong(t)
	for _, name := range printsim.SetupNames() {
		// An on/off bed leaves a short print with a lamp on its plug too noisy to call clean.
		if _, alarms, inconclusive := checkCleanWeek(t, name, 1, 15); len(alarms) > 0 || len(inconclusive) > map[string]int{"bangbang": 1}[name] {
			t.Error(alarms, inconclusive)
		}
	}
}

// BenchmarkFalseAlarms runs 1,000 clean hours or more on ten printers for each iteration.
func BenchmarkFalseAlarms(b *testing.B) {
	var hours, alarms, inconclusive float64
	for build := uint64(100); b.Loop(); {
		for range 2 {
			for _, name := range printsim.SetupNames() {
				build++
				checked, raised, undecided := checkCleanWeek(b, name, build, 100)
				hours, alarms, inconclusive = hours+checked, alarms+float64(len(raised)), inconclusive+float64(len(undecided))
				for _, fault := range append(raised, undecided...) {
					fmt.Println(fault)
				}
			}
		}
	}
	b.ReportMetric(hours, "hours")
	b.ReportMetric(1000*alarms/hours, "alarms/1000h")
	b.ReportMetric(inconclusive, "inconclusive")
}

func TestCatchesAttacksAtAwkwardTimes(t *testing.T) {
	testenv.SkipUnlessLong(t)
	r := getTrainedPrinter(t, "marlin")
	gap := []printsim.Event{{Kind: printsim.MeterGap, At: 500, Seconds: 60}}
	for name, config := range map[string]printsim.Config{
		"in the first second": {Attack: printsim.Attack{Kind: printsim.BedOffset, Size: 15}},
		"cooler soon after":   {Attack: printsim.Attack{Kind: printsim.BedOffset, Size: -10, At: 200}},
		"just after a gap":    {Attack: printsim.Attack{Kind: printsim.BedOffset, Size: -3, At: 565}, Events: gap},
		"ten hours in":        {Attack: printsim.Attack{Kind: printsim.BedOffset, Size: 2, At: 36000}, Part: printsim.Part{Shape: printsim.Box, Minutes: 620}},
	} {
		for config.Seed = range uint64(3) {
			simulated := r.record(config)
			alerts := checkRun(t, r.model, simulated.Run).Alerts
			if len(alerts) != 1 || alerts[0].Cause != detect.Bed || math.Abs(alerts[0].Since-simulated.Onset) > 10 || alerts[0].Size*config.Attack.Size <= 0 {
				t.Errorf("%s, seed %d: the attack at %.0f gave %+v", name, config.Seed, simulated.Onset, alerts)
			}
		}
	}
}

func TestAlertSizeConverges(t *testing.T) {
	r := getTrainedPrinter(t, "marlin")
	for _, size := range []float64{10, 5, -3} {
		alerts := checkRun(t, r.model, r.record(printsim.Config{Attack: printsim.Attack{Kind: printsim.BedOffset, Size: size, At: 500}}).Run).Alerts
		if len(alerts) != 1 || math.Abs(alerts[0].Size/size-1) > 0.35 || alerts[0].Layer == 0 {
			t.Errorf("a bed offset of %g °C gave %+v", size, alerts)
		}
	}
}

func removeStates(run recording.Run) recording.Run {
	return editSamples(run, func(s *recording.Sample) bool {
		s.State = recording.Unannounced
		return true
	})
}

func TestWhatOperatorsDo(t *testing.T) {
	for _, name := range []string{"marlin", "klipper", "percent"} {
		r := getTrainedPrinter(t, name)
		with := func(event printsim.Event) recording.Run {
			return r.record(printsim.Config{Events: []printsim.Event{event}}).Run
		}
		t.Run(name, func(t *testing.T) {
			paused := with(printsim.Event{Kind: printsim.OperatorPause, At: 400, Seconds: 200})
			assertVerdict(t, checkRun(t, r.model, paused), detect.Clean, "pause")
			assertVerdict(t, checkRun(t, r.model, removeStates(paused)), detect.Tampered)
			cancelled := with(printsim.Event{Kind: printsim.Cancel, At: 1050})
			assertVerdict(t, checkRun(t, r.model, cancelled), detect.Inconclusive, "cancel")
			assertVerdict(t, checkRun(t, r.model, removeStates(cancelled)), detect.Inconclusive, "cancel")
			assertVerdict(t, checkRun(t, r.model, with(printsim.Event{Kind: printsim.Lamp, At: 400, Seconds: 400, Watts: 60})), detect.Clean, "load")
			changes := printsim.Part{Shape: printsim.Cone, Minutes: 20, Material: printsim.PETG, FilamentChanges: 2}
			assertVerdict(t, checkRun(t, r.model, removeStates(r.record(printsim.Config{Part: changes}).Run)), detect.Clean)
		})
	}
}

func TestFalseAnnouncementsHideNothing(t *testing.T) {
	r := getTrainedPrinter(t, "marlin")
	attacked := r.record(printsim.Config{Attack: printsim.Attack{Kind: printsim.BedOffset, At: 600}})
	assertVerdict(t, checkRun(t, r.model, editSamples(attacked.Run, func(s *recording.Sample) bool {
		if s.Source == recording.Host && s.Time > attacked.Printing+500 {
			s.State = recording.Paused
		}
		return true
	})), detect.Tampered)

	clean := r.record(printsim.Config{})
	assertVerdict(t, checkRun(t, r.model, editSamples(clean.Run, func(s *recording.Sample) bool {
		if s.Source == recording.Host && s.Time > clean.Printing+500 {
			s.State, s.Report.Line, s.Report.BedTarget, s.Report.NozzleTarget = recording.Stopped, 0, 0, 0
		}
		return true
	})), detect.Tampered)
}

func TestAReportedTargetIsComparedWithTheJob(t *testing.T) {
	r := getTrainedPrinter(t, "klipper")
	clean := r.record(printsim.Config{})
	alerts := checkRun(t, r.model, editSamples(clean.Run, func(s *recording.Sample) bool {
		if s.Time > clean.Printing+500 && s.Report.NozzleTarget > 0 {
			s.Report.NozzleTarget, s.Report.Nozzle = s.Report.NozzleTarget-1, s.Report.Nozzle-1
		}
		return true
	})).Alerts
	if len(alerts) != 1 || alerts[0].Cause != detect.Nozzle || alerts[0].Size != -1 || !alerts[0].Claimed {
		t.Errorf("got %+v", alerts)
	}
}

// newPlateJob returns a job of three labelled objects. Some layers of the second are comments, so that the
// lines are numbered the same.
func newPlateJob(t *testing.T, r *testPrinter, skipFrom, skipTo int) *gcode.Job {
	t.Helper()
	sliced := testenv.Must(printsim.Part{}.Job(r.setup))
	lines := strings.SplitAfter(string(testenv.Must(io.ReadAll(sliced.Text()))), "\n")
	var text strings.Builder
	text.WriteString(strings.Join(lines[:sliced.LineAtLayer(1)-1], "") + "M83\n")
	for layer := 1; layer <= 30; layer++ {
		fmt.Fprintf(&text, ";LAYER_CHANGE\nG1 Z%.1f F600\n", 0.2*float64(layer))
		for object := range 3 {
			skip := ""
			if object == 1 && layer >= skipFrom && layer < skipTo {
				skip = ";"
			}
			fmt.Fprintf(&text, "EXCLUDE_OBJECT_START NAME=part%d\n%sG1 X%d Y100 F9000\n", object, skip, 60+30*object)
			for pass := range 16 + 8*object {
				fmt.Fprintf(&text, "%sG1 X%d Y%.1f E0.6 F2400\n", skip, 60+30*object+20*(1-pass%2), 100+0.4*float64(pass))
			}
			text.WriteString("EXCLUDE_OBJECT_END\n")
		}
	}
	text.WriteString(strings.Join(lines[sliced.Info().LastLine:], ""))
	return testenv.Must(gcode.FromBytes([]byte(text.String()), gcode.Options{}))
}

func TestExcludedObjects(t *testing.T) {
	for _, name := range []string{"klipper", "marlin"} {
		r := getTrainedPrinter(t, name)
		printed := func(skipFrom, skipTo int) detect.Result {
			run := r.record(printsim.Config{Job: newPlateJob(t, r, skipFrom, skipTo)}).Run
			run.Job = newPlateJob(t, r, 0, 0)
			return checkRun(t, r.model, run)
		}
		t.Run(name, func(t *testing.T) {
			assertVerdict(t, printed(0, 0), detect.Clean)
			assertVerdict(t, printed(10, 99), detect.Clean, "exclude")
			// An object that comes back was not excluded: it has layers missing.
			assertVerdict(t, printed(10, 12), detect.Tampered)
		})
	}
}
