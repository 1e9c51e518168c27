package twin_test

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/printsim"
)

var realJobs sync.Map

// openRealJob opens a real slicer's job once for all tests.
func openRealJob(t testing.TB, name string) *gcode.Job {
	t.Helper()
	if _, ok := realJobs.Load(name); !ok {
		realJobs.Store(name, testenv.Must(gcode.Open(testenv.Shared(t, "gcode", name), gcode.Options{})))
	}
	job, _ := realJobs.Load(name)
	return job.(*gcode.Job)
}

func listRealJobs(t testing.TB) (names []string) {
	t.Helper()
	for _, path := range testenv.Must(filepath.Glob(testenv.Shared(t, "gcode") + "/*gcode*")) {
		names = append(names, filepath.Base(path))
	}
	return names
}

// trainingSets lists what a printer may be trained on: generated parts, or real slicers' jobs.
var trainingSets = map[string][]string{
	"three parts": {"box", "cylinder", "cone"},
	"one part":    {"cone"},
	"real jobs":   {"cura-reprap-relative.gcode.gz", "orcaslicer-klipper-calicat.gcode.gz", "prusaslicer-2.8-cube.gcode.gz"},
}

// trainPrinter trains another printer on one of trainingSets. Each recording is first changed by through.
func trainPrinter(t testing.TB, name string, build uint64, jobNames []string, transform func(recording.Run) recording.Run) *testPrinter {
	t.Helper()
	r := &testPrinter{setup: testenv.Must(printsim.NewSetup(name, build))}
	for i, jobName := range jobNames {
		config := printsim.Config{Setup: r.setup, Seed: 1000*build + uint64(i)}
		if strings.Contains(jobName, ".") {
			config.Job = openRealJob(t, jobName)
		} else {
			config.Part = printsim.Part{Shape: printsim.Shape(jobName), Minutes: 15}
		}
		r.runs = append(r.runs, transform(testenv.Must(printsim.Record(config)).Run))
	}
	r.model = trainModel(t, r.runs...)
	return r
}

func unchanged(run recording.Run) recording.Run { return run }

// describeFailure says what is wrong with the result of a clean print, or nothing.
func describeFailure(result detect.Result) string {
	switch {
	case len(result.Alerts) > 0:
		return fmt.Sprintf("alarm at line %d: %s", result.Alerts[0].Line, result.Alerts[0].Message)
	case result.Verdict == detect.Inconclusive && !strings.Contains(result.NotChecked[0], "second nozzle"):
		return fmt.Sprint("inconclusive: ", result.NotChecked)
	}
	return ""
}

func TestRealSlicersJobs(t *testing.T) {
	testenv.SkipUnlessLong(t)
	for _, name := range []string{"marlin", "klipper"} {
		r := getTrainedPrinter(t, name)
		// Between them: arcs at 1.4 mm/s, no stated limits, no temperatures, and a bed that goes off early.
		for _, job := range []string{"slic3r-pe-absolute-arcs-benchy", "kisslicer-1.6", "cura-ultigcode-dual", "cura-reprap-relative", "prusaslicer-firmware-retraction"} {
			config := printsim.Config{Job: openRealJob(t, job+".gcode.gz")}
			// This job runs at Marlin's own acceleration, which every training job overrides.
			isUncertain := name == "marlin" && job == "cura-reprap-relative"
			if result := checkRun(t, r.model, r.record(config).Run); result.Verdict == detect.Tampered || result.Verdict != detect.Clean && !isUncertain {
				t.Errorf("%s on %s: %s", job, name, describeFailure(result))
			}
		}
		for _, attack := range []printsim.Attack{{Kind: printsim.BedOffset, At: 300}, {Kind: printsim.Dwell, Size: 20, At: 300}, {Kind: printsim.SkipLayer, Size: 3, At: 300}} {
			assertVerdict(t, checkRun(t, r.model, r.record(printsim.Config{Job: openRealJob(t, "ideamaker.gcode.gz"), Attack: attack}).Run), detect.Tampered)
		}
	}
}

func TestAMacroAtEachLayer(t *testing.T) {
	testenv.SkipUnlessLong(t)
	r := getTrainedPrinter(t, "klipper")
	printed := func(seconds float64, every int, attack printsim.Attack) detect.Result {
		config := printsim.Config{Setup: r.setup, Job: openRealJob(t, "orcaslicer-klipper-calicat.gcode.gz"), Attack: attack}
		config.Setup.FrameSeconds, config.Setup.FrameEvery = seconds, every
		return checkRun(t, r.model, testenv.Must(printsim.Record(config)).Run)
	}
	for _, attack := range []printsim.Attack{{Kind: printsim.Dwell, Size: 20, At: 600}, {Kind: printsim.Speed, Size: -20, At: 600}} {
		assertVerdict(t, printed(0, 0, attack), detect.Tampered)
	}
	for _, macro := range []struct {
		seconds float64
		every   int
		hides   bool
	}{{0, 0, false}, {5, 1, true}, {8, 10, false}} {
		result := printed(macro.seconds, macro.every, printsim.Attack{})
		assertVerdict(t, result, map[bool]detect.Verdict{false: detect.Clean, true: detect.Inconclusive}[macro.hides])
		if strings.Contains(strings.Join(result.NotChecked, " "), "next to the job's macros") != macro.hides {
			t.Errorf("%+v gives %v", macro, result.NotChecked)
		}
	}
}

// BenchmarkRealJobs prints each real slicer's job on a new printer of each kind for each training set,
// clean and with one attack.
func BenchmarkRealJobs(b *testing.B) {
	attacks := []printsim.Attack{
		{Kind: printsim.BedOffset, Size: 5}, {Kind: printsim.Dwell, Size: 20}, {Kind: printsim.Speed, Size: -20},
		{Kind: printsim.SkipLayer, Size: 3}, {Kind: printsim.NozzleOffset, Size: -20},
	}
	counts := map[string]float64{}
	for build := uint64(900); b.Loop(); {
		for _, name := range printsim.SetupNames() {
			for _, jobNames := range slices.Sorted(maps.Keys(trainingSets)) {
				build++
				r := trainPrinter(b, name, build, trainingSets[jobNames], unchanged)
				for i, job := range listRealJobs(b) {
					config := printsim.Config{Setup: r.setup, Job: openRealJob(b, job), Seed: 1000*build + 100 + uint64(i)}
					result := checkRun(b, r.model, testenv.Must(printsim.Record(config)).Run)
					if counts[string(result.Verdict)]++; describeFailure(result) != "" {
						fmt.Println(name, build, jobNames, job, describeFailure(result))
					}
					config.Attack = attacks[(i+int(build))%len(attacks)]
					config.Attack.At = config.Job.Info().Seconds / 4
					if config.Attack.Kind == printsim.BedOffset && config.Job.Info().Bed.Max == 0 {
						continue
					}
					counts[string(config.Attack.Kind)]++
					if checkRun(b, r.model, testenv.Must(printsim.Record(config)).Run).Verdict == detect.Tampered {
						counts[string(config.Attack.Kind)+"-caught"]++
					}
				}
			}
		}
	}
	for unit, count := range counts {
		b.ReportMetric(count, unit)
	}
}

// Slicers change the bed's target after the first layer, which saturates its heater for a minute.
func TestBedChangeTimedToTheJobsOwnIsCaught(t *testing.T) {
	testenv.SkipUnlessLong(t)
	for _, name := range []string{"marlin", "klipper"} {
		r := getTrainedPrinter(t, name)
		// These lower the bed by 5 and 10 °C, and raise it by 5 °C.
		for _, job := range []string{"orcaslicer-klipper-calicat", "prusaslicer-benchy", "prusaslicer-2.6-cube"} {
			config := printsim.Config{Job: openRealJob(t, job+".gcode.gz")}
			run := r.record(config).Run
			if result := checkRun(t, r.model, run); len(result.Alerts) > 0 {
				t.Errorf("%s on %s: %s", job, name, describeFailure(result))
			}
			start := slices.IndexFunc(run.Samples, func(s recording.Sample) bool { return s.Report.Line >= run.Job.Info().FirstLine })
			var firstTarget float64
			change := slices.IndexFunc(run.Samples[start:], func(s recording.Sample) bool {
				if !(s.Report.BedTarget > 0) {
					return false
				}
				firstTarget = cmp.Or(firstTarget, s.Report.BedTarget)
				return s.Report.BedTarget != firstTarget
			})
			for _, size := range []float64{20, -20} {
				config.Attack = printsim.Attack{Kind: printsim.BedOffset, Size: size, At: run.Samples[start+change].Time - run.Samples[start].Time + 3}
				if alerts := checkRun(t, r.model, r.record(config).Run).Alerts; len(alerts) == 0 || alerts[0].Cause != detect.Bed || alerts[0].Size*size <= 0 {
					t.Errorf("%s on %s, %+g °C: got %+v", job, name, size, alerts)
				}
			}
		}
	}
}

// These jobs probe and heat in stages for minutes longer than those of training.
func TestOtherStartCodeRaisesNoAlertWithTheMeterAlone(t *testing.T) {
	testenv.SkipUnlessLong(t)
	for _, name := range []string{"marlin", "bangbang"} {
		r := getTrainedPrinter(t, name)
		for _, job := range []string{"prusaslicer-2.8-cube", "kirimoto", "superslicer-klipper", "cura-reprap-relative"} {
			if result := checkRun(t, r.model, meterOnly(r.record(printsim.Config{Job: openRealJob(t, job+".gcode.gz")}).Run)); len(result.Alerts) > 0 {
				t.Errorf("%s on %s: %s", job, name, describeFailure(result))
			}
		}
	}
}

// BenchmarkRealJobsByMeter prints each real slicer's job clean on a printer of each kind, which was
// trained on generated parts, and checks it with the meter alone.
func BenchmarkRealJobsByMeter(b *testing.B) {
	counts := map[detect.Verdict]float64{}
	for build := uint64(900); b.Loop(); {
		for _, name := range printsim.SetupNames() {
			build += 3
			r := trainPrinter(b, name, build, trainingSets["three parts"], unchanged)
			for i, job := range listRealJobs(b) {
				counts[checkRun(b, r.model, meterOnly(r.record(printsim.Config{Job: openRealJob(b, job), Seed: 1000*build + 100 + uint64(i)}).Run)).Verdict]++
			}
		}
	}
	for verdict, count := range counts {
		b.ReportMetric(count, string(verdict))
	}
}
