package twin_test

import (
	"bufio"
	"compress/gzip"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/printer/twin"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/printsim"
)

func TestABlindMeterIsInconclusive(t *testing.T) {
	for _, name := range []string{"marlin", "bangbang"} {
		r := getTrainedPrinter(t, name)
		clean := r.record(printsim.Config{})
		for _, fault := range []string{"frozen", "reading zero", "silent"} {
			var last float64
			result := checkRun(t, r.model, editSamples(clean.Run, func(s *recording.Sample) bool {
				switch {
				case s.Source != recording.Meter:
				case s.Time < clean.Printing+400:
					last = s.Watts
				case fault == "frozen":
					s.Watts = last
				default:
					s.Watts = 0
					return fault != "silent"
				}
				return true
			}))
			if assertVerdict(t, result, detect.Inconclusive, "gap"); !strings.Contains(strings.Join(result.NotChecked, " "), fault) {
				t.Errorf("%s: the result does not say %q: %v", name, fault, result.NotChecked)
			}
		}
	}
}

func TestRealignsAfterTheHostIsSilent(t *testing.T) {
	r := getTrainedPrinter(t, "marlin")
	clean := r.record(printsim.Config{})
	assertVerdict(t, checkRun(t, r.model, editSamples(clean.Run, func(s *recording.Sample) bool {
		return s.Source != recording.Host || math.Abs(s.Time-clean.Printing-500) > 45
	})), detect.Clean)
}

func TestSaysWhenTheHeatUpWasMissed(t *testing.T) {
	r := getTrainedPrinter(t, "marlin")
	simulated := r.record(printsim.Config{Seed: 1})
	if notes := checkRun(t, r.model, simulated.Run).NotChecked; len(notes) > 0 {
		t.Errorf("a whole recording gives %v", notes)
	}
	late := checkRun(t, r.model, editSamples(simulated.Run, func(s *recording.Sample) bool { return s.Time > simulated.Printing-30 }))
	if notes := strings.Join(late.NotChecked, " "); !strings.Contains(notes, "bed's heat-up") || !strings.Contains(notes, "nozzle's heat-up") {
		t.Errorf("a late start gives %q", notes)
	}
}

func shiftMeter(run recording.Run, seconds float64) recording.Run {
	return editSamples(run, func(s *recording.Sample) bool {
		if s.Source == recording.Meter {
			s.Time += seconds
		}
		return true
	})
}

func TestWrongClocksRaiseNoAlarm(t *testing.T) {
	testenv.SkipUnlessLong(t)
	for _, name := range []string{"marlin", "bangbang", "klipper"} {
		r := getTrainedPrinter(t, name)
		long := r.record(printsim.Config{Part: printsim.Part{Shape: printsim.Cone, Minutes: 100}}).Run
		for _, seconds := range []float64{-7200, -3600, -300, -40, -5, -2, 2, 5, 40, 300, 3600, 7200} {
			result := checkRun(t, r.model, shiftMeter(long, seconds))
			if far := math.Abs(seconds) > 120; result.Verdict == detect.Tampered || far && result.Verdict == detect.Clean {
				t.Errorf("%s with the meter %+.0f s off is %s: %+v %+v", name, seconds, result.Verdict, result.Alerts, result.Notices)
			}
		}
	}
}

// A computer with no clock of its own starts in 1970, and jumps once it reaches the network.
func TestAJumpOfYearsCostsLittle(t *testing.T) {
	r := getTrainedPrinter(t, "marlin")
	run := r.record(printsim.Config{}).Run
	early := []recording.Sample{{Time: 1, Source: recording.Meter, Watts: 9}, {Time: 2, Source: recording.Meter, Watts: 10}}
	run.Samples = append(early, run.Samples...)
	assertVerdict(t, checkRun(t, r.model, run), detect.Clean)
	assertVerdict(t, checkRun(t, trainModel(t, run), run), detect.Clean)
}

func TestLinePastTheEndIsDropped(t *testing.T) {
	r := getTrainedPrinter(t, "marlin")
	attacked := r.record(printsim.Config{Attack: printsim.Attack{Kind: printsim.BedOffset, At: 400}})
	assertVerdict(t, checkRun(t, r.model, editSamples(attacked.Run, func(s *recording.Sample) bool {
		if math.Abs(s.Time-attacked.Onset-60) < 2 {
			s.Report.Line, s.Report.Bed = 1<<30, math.NaN()
		}
		return true
	})), detect.Tampered, "malformed")
}

func TestTrainingNamesWhatIsWrong(t *testing.T) {
	good := getTrainedPrinter(t, "marlin").runs[0]
	for expected, bad := range map[string]recording.Run{
		"too little training data": editSamples(good, func(s *recording.Sample) bool { return s.Time < good.Samples[0].Time+200 }),
		"no power":                 editSamples(good, func(s *recording.Sample) bool { return s.Source != recording.Meter }),
		"no job":                   withoutJob(meterOnly(good)),
		"clock is wrong":           shiftMeter(good, 300),
		"is of a robot":            {Header: recording.Header{Kind: recording.Robot}},
	} {
		_, err := twin.Method{}.Train(t.Context(), []recording.Run{bad}, detect.Options{})
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
	_, err := twin.Method{}.Train(t.Context(), []recording.Run{good, {Header: good.Header}}, detect.Options{})
	if blamed, ok := errors.AsType[*detect.RunError](err); !ok || blamed.Run != 1 {
		t.Errorf("got %v, expected the second run blamed", err)
	}
}

func TestWildSamplesLeaveReadingsFinite(t *testing.T) {
	testenv.SkipUnlessLong(t)
	wild := []float64{0, -1, 1e-300, 1e5, 1e300, math.NaN(), math.Inf(1), math.Inf(-1)}
	for seed := range uint64(12) {
		r, random := getTrainedPrinter(t, []string{"marlin", "bangbang"}[seed%2]), rand.New(rand.NewPCG(seed, 0))
		run, jump := r.runs[0], 0.0
		run = editSamples(run, func(s *recording.Sample) bool {
			if random.IntN(200) == 0 {
				fields := []*float64{&s.Watts, &s.Report.Bed, &s.Report.BedTarget, &s.Report.Nozzle, &s.Report.NozzleTarget}
				*fields[random.IntN(len(fields))] = wild[random.IntN(len(wild))]
				s.State, s.Report.Line = recording.State(random.IntN(6)), random.IntN(s.Report.Line+1)
			}
			if random.IntN(5000) == 0 {
				jump += math.Pow(10, 9*random.Float64())
			}
			s.Time += jump
			return true
		})
		if seed%3 == 0 {
			run = meterOnly(run)
		}
		result := testenv.Must(detect.CheckRun(r.model, run, func(_ float64, step *detect.Step) {
			if r := step.Reading; math.IsNaN((r.Score + r.Expected + r.Measured + r.Progress) * 0) {
				t.Fatalf("seed %d: %+v", seed, r)
			}
		}))
		for _, alert := range result.Alerts {
			if math.IsNaN((alert.Size + alert.Since) * 0) {
				t.Errorf("seed %d: %+v", seed, alert)
			}
		}
	}
}

// loadRealKlipper turns the log of a real printer's start into a run, with the power that its heaters'
// duty stands for. The log has no job.
func loadRealKlipper(t *testing.T, bedWatts float64) recording.Run {
	t.Helper()
	file := testenv.Must(os.Open(testenv.Shared(t, "real-printers", "klipper-heat-up-stats.log.gz")))
	defer file.Close()
	stats := regexp.MustCompile(`^Stats (\S+):.*heater_bed: target=(\S+) temp=(\S+) pwm=(\S+).*extruder: target=(\S+) temp=(\S+) pwm=(\S+)`)
	run := recording.Run{Kind: recording.Printer}
	for lines := bufio.NewScanner(testenv.Must(gzip.NewReader(file))); lines.Scan(); {
		var v []float64
		for i, field := range stats.FindStringSubmatch(lines.Text()) {
			if i > 0 {
				v = append(v, testenv.Must(strconv.ParseFloat(field, 64)))
			}
		}
		if v != nil {
			run.Samples = append(run.Samples,
				recording.Sample{Time: v[0], Source: recording.Meter, Watts: 25 + bedWatts*v[3] + 60*v[6]},
				recording.Sample{Time: v[0], Source: recording.Host, Report: recording.Report{BedTarget: v[1], Bed: v[2], NozzleTarget: v[4], Nozzle: v[5]}})
		}
	}
	return run
}

func TestRealKlipperHeaters(t *testing.T) {
	run := loadRealKlipper(t, 600)
	model := trainModel(t, run)
	start := run.Samples[0].Time
	for name, other := range map[string]recording.Run{
		"itself":       run,
		"a weaker bed": loadRealKlipper(t, 540),
		"a warm start": editSamples(run, func(s *recording.Sample) bool { return s.Time > start+500 }),
	} {
		if result := checkRun(t, model, other); len(result.Alerts) > 0 {
			t.Errorf("%s: %+v", name, result)
		}
	}
	assertVerdict(t, checkRun(t, model, editSamples(run, func(s *recording.Sample) bool {
		if s.Source == recording.Meter && math.Abs(s.Time-start-950) < 4 {
			s.Watts = 640
		}
		return true
	})), detect.Tampered)
}
