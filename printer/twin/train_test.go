package twin_test

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/detect/detecttest"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/printer/twin"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/printsim"
)

func TestContract(t *testing.T) {
	for name, attack := range map[string]printsim.AttackKind{"marlin": printsim.NozzleOffset, "bangbang": printsim.BedOffset, "klipper": printsim.Speed} {
		if testing.Short() && name != "bangbang" {
			continue
		}
		r := getTrainedPrinter(t, name)
		run := r.record(printsim.Config{Attack: printsim.Attack{Kind: attack, At: 400}}).Run
		detecttest.Contract(t, twin.Method{}, r.runs[:2], run)
		if name == "marlin" {
			detecttest.Contract(t, twin.Method{}, r.runs[:2], meterOnly(run))
			detecttest.Contract(t, twin.Method{}, mapRuns(r.runs[:2], withoutJob), withoutJob(r.record(printsim.Config{Attack: printsim.Attack{Kind: printsim.BedOffset, At: 400}}).Run))
		}
	}
}

func TestAPrintThatDisagreesIsNamed(t *testing.T) {
	testenv.SkipUnlessLong(t)
	r := getTrainedPrinter(t, "marlin")
	for _, kind := range []printsim.AttackKind{printsim.BedOffset, printsim.Speed, printsim.SkipLayer} {
		bad := r.record(printsim.Config{Attack: printsim.Attack{Kind: kind, At: 400}}).Run
		model := trainModel(t, slices.Insert(slices.Clone(r.runs[:3]), 1, bad)...)
		if left := model.Describe().LeftOut; len(left) != 1 || left[0].Run != 1 {
			t.Errorf("%s: left out %+v, expected the second print", kind, left)
		}
		assertVerdict(t, checkRun(t, model, bad), detect.Tampered)
	}
	bad := r.record(printsim.Config{Attack: printsim.Attack{Kind: printsim.BedOffset, At: 400}}).Run
	if left := trainModel(t, r.runs[0], bad).Describe().LeftOut; len(left) != 1 || left[0].Run != 1 {
		t.Errorf("of two prints, left out %+v", left)
	}
	if left := r.model.Describe().LeftOut; len(left) > 0 {
		t.Errorf("of clean prints, left out %+v", left)
	}
}

func TestAdaptsToAnotherPrinter(t *testing.T) {
	from := getTrainedPrinter(t, "marlin").model
	before := testenv.Must(json.Marshal(from))
	for _, name := range []string{"polled", "bangbang", "klipper"} {
		other := &testPrinter{setup: testenv.Must(printsim.NewSetup(name, 2))}
		short := other.record(printsim.Config{Part: printsim.Part{Shape: printsim.Box, Minutes: 6}}).Run
		model := testenv.Must(twin.Method{}.Train(t.Context(), []recording.Run{short}, detect.Options{From: from}))
		assertVerdict(t, checkRun(t, model, other.record(printsim.Config{}).Run), detect.Clean)
		assertVerdict(t, checkRun(t, model, other.record(printsim.Config{Attack: printsim.Attack{Kind: printsim.BedOffset, At: 400}}).Run), detect.Tampered)
	}
	if !slices.Equal(before, testenv.Must(json.Marshal(from))) {
		t.Error("adapting changed the model that it started from")
	}
}

// The simulator's attacks are made in its own physics, so they check the claims independently.
func TestSensitivitiesHoldForRealAttacks(t *testing.T) {
	testenv.SkipUnlessLong(t)
	r, random := getTrainedPrinter(t, "marlin"), rand.New(rand.NewPCG(1, 1))
	attacks := map[string]printsim.AttackKind{"bed temperature": printsim.BedOffset, "nozzle temperature": printsim.NozzleOffset, "speed": printsim.Speed, "pause": printsim.Dwell}
	for _, claim := range r.model.Describe().Sensitivities {
		t.Log(claim)
		if claim.Size == 0 {
			t.Errorf("no change of %s is caught", claim.Change)
		}
		if kind, ok := attacks[claim.Change]; ok {
			caughtCount := 0
			for seed := range uint64(10) {
				attack := printsim.Attack{Kind: kind, Size: claim.Size, At: 120 + 700*random.Float64()}
				if checkRun(t, r.model, r.record(printsim.Config{Seed: seed, Attack: attack}).Run).Verdict == detect.Tampered {
					caughtCount++
				}
			}
			if t.Log(caughtCount); caughtCount < 9 {
				t.Errorf("%+v holds for %d of 10 attacks", claim, caughtCount)
			}
		}
	}
	fast, slow := r.model.Describe().Sensitivities[0], trainModel(t, mapRuns(r.runs, decimateMeter(60))...).Describe().Sensitivities[0]
	if slow.Size != 0 && slow.Size <= fast.Size {
		t.Errorf("a slow meter claims %+v, and a fast one %+v", slow, fast)
	}
}

func TestDecodeRejectsInvalidValues(t *testing.T) {
	stored := string(testenv.Must(json.Marshal(getTrainedPrinter(t, "marlin").model)))
	for field, value := range map[string]float64{"version": 3, "max_blocks": 1e6, "bed_watts": -1, "arc_chord": 1e-9, "threshold": 0, "rate_error": 0} {
		before, after, _ := strings.Cut(stored, strconv.Quote(field)+":")
		damaged := before + strconv.Quote(field) + ":" + strconv.FormatFloat(value, 'f', -1, 64) + after[strings.IndexAny(after, ",}"):]
		if _, err := (twin.Method{}).Decode([]byte(damaged)); err == nil {
			t.Errorf("a model with %s %v was taken", field, value)
		}
	}
}

func TestSavedStateStaysSmall(t *testing.T) {
	r := getTrainedPrinter(t, "marlin")
	run := r.record(printsim.Config{Part: printsim.Part{Shape: printsim.Cylinder, Minutes: 120}}).Run
	monitor, largest := testenv.Must(detect.NewMonitor(r.model, "", run.Header)), 0
	for i := range run.Samples {
		if testenv.Must(monitor.Observe(&run.Samples[i])); i%1000 == 0 {
			largest = max(largest, len(testenv.Must(monitor.Save())))
		}
	}
	if t.Logf("the state takes up to %d bytes", largest); largest > 20<<10 {
		t.Error("that is too large")
	}
}
