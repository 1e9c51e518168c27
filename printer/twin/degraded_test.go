package twin_test

import (
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/printsim"
)

// roughFeeds are what real meters and hosts do to a recording.
var roughFeeds = map[string]func(recording.Run) recording.Run{
	"as simulated":    unchanged,
	"no job":          withoutJob,
	"whole watts":     changeWatts(func(_, watts float64) float64 { return math.Round(watts) }),
	"gain wander":     changeWatts(func(time, watts float64) float64 { return watts * (1 + 0.03*math.Sin(time/40)*math.Sin(time/170)) }),
	"dead band":       applyDeadBand(true),
	"sent on change":  applyDeadBand(false),
	"every 5 s":       decimateMeter(5),
	"tenths, jitter":  quantizeReports(0.1, 1),
	"degrees, seldom": quantizeReports(1, 3),
}

func changeWatts(change func(time, watts float64) float64) func(recording.Run) recording.Run {
	return func(run recording.Run) recording.Run {
		return editSamples(run, func(s *recording.Sample) bool {
			if s.Source == recording.Meter {
				s.Watts = change(s.Time, s.Watts)
			}
			return true
		})
	}
}

// applyDeadBand shows a new value only once it differs by 5 %. Until then the meter repeats itself, or is silent.
func applyDeadBand(repeats bool) func(recording.Run) recording.Run {
	return func(run recording.Run) recording.Run {
		shown := 0.0
		return editSamples(run, func(s *recording.Sample) bool {
			if s.Source != recording.Meter {
				return true
			}
			changed := math.Abs(s.Watts-shown) > 0.05*shown
			if changed {
				shown = s.Watts
			}
			s.Watts = shown
			return changed || repeats
		})
	}
}

// quantizeReports rounds the temperatures, keeps one report in so many, and delays each by up to 0.6 s.
func quantizeReports(step float64, every int) func(recording.Run) recording.Run {
	return func(run recording.Run) recording.Run {
		random, count := rand.New(rand.NewPCG(uint64(len(run.Samples)), 0)), 0
		return editSamples(run, func(s *recording.Sample) bool {
			r := &s.Report
			if s.Source != recording.Host || math.IsNaN(r.Bed) {
				return true
			}
			r.Bed, r.Nozzle = step*math.Round(r.Bed/step), step*math.Round(r.Nozzle/step)
			s.Time, count = s.Time+0.6*random.Float64(), count+1
			return count%every == 0
		})
	}
}

// checkDegradedFeed trains on three PLA parts, and checks clean prints in any material through a rough feed.
func checkDegradedFeed(t testing.TB, name string, build uint64, feed string, prints int) (faults []string) {
	t.Helper()
	r := trainPrinter(t, name, build, trainingSets["three parts"], roughFeeds[feed])
	shapes, materials := printsim.Shapes(), []printsim.Material{printsim.PLA, printsim.PETG, printsim.ABS}
	for i := range prints {
		part := printsim.Part{Shape: shapes[i%len(shapes)], Material: materials[i%len(materials)], Minutes: float64(15 + 25*(i%4)), Speed: float64(40 + 25*(i%7))}
		simulated := testenv.Must(printsim.Record(printsim.Config{Setup: r.setup, Part: part, Seed: 1000*build + 100 + uint64(i)}))
		result := checkRun(t, r.model, roughFeeds[feed](simulated.Run))
		if fault := describeFailure(result); fault != "" && (feed != "no job" || result.Verdict == detect.Tampered) {
			faults = append(faults, fmt.Sprintf("%s %d, %s, print %d of %s: %s", name, build, feed, i, part.Material, fault))
		}
	}
	return faults
}

func TestDegradedFeedsRaiseNoAlarm(t *testing.T) {
	testenv.SkipUnlessLong(t)
	for feed, name := range map[string]string{"no job": "thickbed", "degrees, seldom": "klipper", "sent on change": "polled"} {
		if faults := checkDegradedFeed(t, name, 6, feed, 3); len(faults) > 0 {
			t.Error(faults)
		}
	}
}

func TestABedThatTheJobSwitchesOff(t *testing.T) {
	for _, name := range []string{"marlin", "bangbang"} {
		r := getTrainedPrinter(t, name)
		sliced := testenv.Must(printsim.Part{Shape: printsim.Cone, Minutes: 20}.Job(r.setup))
		lines := strings.SplitAfter(string(testenv.Must(io.ReadAll(sliced.Text()))), "\n")
		lines = slices.Insert(lines, sliced.LineAtLayer(8), "M140 S0\n")
		config := printsim.Config{Job: testenv.Must(gcode.FromBytes([]byte(strings.Join(lines, "")), gcode.Options{}))}
		clean := r.record(config).Run
		assertVerdict(t, checkRun(t, r.model, clean), detect.Clean)
		if alerts := checkRun(t, r.model, meterOnly(clean)).Alerts; len(alerts) > 0 {
			t.Errorf("%s with the meter alone: %+v", name, alerts)
		}
		config.Attack = printsim.Attack{Kind: printsim.NozzleOffset, At: 800}
		assertVerdict(t, checkRun(t, r.model, r.record(config).Run), detect.Tampered)
	}
}

// BenchmarkDegradedFeeds checks twelve prints on a new printer of three kinds for each rough feed.
func BenchmarkDegradedFeeds(b *testing.B) {
	const each = 12
	var prints, faults float64
	for build := uint64(1100); b.Loop(); {
		for _, feed := range slices.Sorted(maps.Keys(roughFeeds)) {
			for _, name := range []string{"polled", "klipper", "thickbed"} {
				build, prints = build+1, prints+each
				for _, fault := range checkDegradedFeed(b, name, build, feed, each) {
					fmt.Println(fault)
					faults++
				}
			}
		}
	}
	b.ReportMetric(prints, "prints")
	b.ReportMetric(faults, "faults")
}
