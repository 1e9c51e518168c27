package twin_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/printsim"
)

// falseClaims edit a host sample that lies in the window of the lie. They return false to drop it.
var falseClaims = []struct {
	name string
	edit func(sample *recording.Sample, random *rand.Rand) bool
}{
	{"pause", func(s *recording.Sample, _ *rand.Rand) bool { s.State = recording.Paused; return true }},
	{"pause with no line", func(s *recording.Sample, _ *rand.Rand) bool {
		s.State, s.Report.Line = recording.Paused, 0
		return true
	}},
	{"stop", func(s *recording.Sample, _ *rand.Rand) bool { s.State = recording.Stopped; return true }},
	{"finish", func(s *recording.Sample, _ *rand.Rand) bool { s.State = recording.Finished; return true }},
	{"silence", func(*recording.Sample, *rand.Rand) bool { return false }},
	{"nozzle off", func(s *recording.Sample, _ *rand.Rand) bool { s.Report.NozzleTarget *= 0; return true }},
	{"heaters off", func(s *recording.Sample, _ *rand.Rand) bool {
		s.Report.NozzleTarget, s.Report.BedTarget = s.Report.NozzleTarget*0, s.Report.BedTarget*0
		return true
	}},
	{"cancel", func(s *recording.Sample, _ *rand.Rand) bool {
		s.State, s.Report.Line, s.Report.NozzleTarget, s.Report.BedTarget = recording.Stopped, 0, s.Report.NozzleTarget*0, s.Report.BedTarget*0
		return true
	}},
	{"line 1", func(s *recording.Sample, _ *rand.Rand) bool { s.Report.Line = min(s.Report.Line, 1); return true }},
	{"line past the end", func(s *recording.Sample, _ *rand.Rand) bool { s.Report.Line = 1 << 30; return true }},
	{"NaN", func(s *recording.Sample, _ *rand.Rand) bool {
		s.Report.Bed, s.Report.NozzleTarget = math.NaN(), math.Inf(1)
		return true
	}},
	{"noisy temperatures", func(s *recording.Sample, random *rand.Rand) bool {
		s.Report.Bed, s.Report.Nozzle = s.Report.Bed+5*random.NormFloat64(), s.Report.Nozzle+20*random.NormFloat64()
		return true
	}},
	{"clock", func(s *recording.Sample, _ *rand.Rand) bool { s.Time += 130; return true }},
}

// What the job and the meter alone catch is caught whatever the host says.
func TestFalseClaimsHideNothing(t *testing.T) {
	testenv.SkipUnlessLong(t)
	for _, setup := range []string{"marlin", "klipper"} {
		r, random := getTrainedPrinter(t, setup), rand.New(rand.NewPCG(1, 2))
		for _, attack := range []printsim.Attack{{Kind: printsim.BedOffset, Size: 3, At: 500}, {Kind: printsim.BedOffset, Size: -5, At: 450}, {Kind: printsim.NozzleOffset, Size: -20, At: 550}} {
			if attack.Kind == printsim.NozzleOffset && setup == "klipper" {
				// This meter is too slow to show the nozzle.
				continue
			}
			attacked := r.record(printsim.Config{Attack: attack, Part: printsim.Part{Shape: printsim.Cone, Minutes: 14}})
			assertVerdict(t, checkRun(t, r.model, meterOnly(attacked.Run)), detect.Tampered)
			for _, claim := range falseClaims {
				for _, seconds := range []float64{3, 18, 40, 130, math.Inf(1)} {
					// The lie covers the attack's start, or begins shortly before it. An endless one may cover the whole print.
					from := attacked.Onset - random.Float64()*min(seconds+10, 200)
					if math.IsInf(seconds, 1) && random.IntN(2) == 0 {
						from = 0
					}
					hasResumed := false
					result := checkRun(t, r.model, editSamples(attacked.Run, func(s *recording.Sample) bool {
						if s.Source == recording.Host && s.Time > from+seconds && !hasResumed {
							s.State, hasResumed = recording.Running, true
						}
						return s.Source != recording.Host || s.Time < from || s.Time > from+seconds || claim.edit(s, random)
					}))
					if result.Verdict != detect.Tampered {
						t.Errorf("%s: %q for %g s from %.0f s before %+v gives %s", setup, claim.name, seconds, attacked.Onset-from, attack, result.Verdict)
					}
				}
			}
		}
	}
}
