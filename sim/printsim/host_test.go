package printsim

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

// claimsAt returns the last claims up to a time in the printing phase, or nil.
func (r Recording) claimsAt(printDuration float64) (claims *recording.Claims) {
	for _, sample := range r.Samples {
		if sample.Report.Claims != nil && sample.Time-r.Printing <= printDuration {
			claims = sample.Report.Claims
		}
	}
	return claims
}

func TestKlipperClaimsFollowTheAttack(t *testing.T) {
	config := Config{Setup: testenv.Must(NewSetup("klipper", 0)), Part: Part{Minutes: 5}}
	clean := testenv.Must(Record(config))
	const purgeLength = 25
	if actual, expected := clean.claimsAt(math.Inf(1)).Filament, clean.Job.Info().Filament+purgeLength; math.Abs(actual-expected) > 0.01 {
		t.Errorf("filament is %g mm, expected %g", actual, expected)
	}
	if accel, _ := clean.Config.Number("printer.max_accel"); accel != newFirmware(config.Setup).limits.Accel {
		t.Errorf("max_accel is %g, which the planner does not use", accel)
	}
	for kind, expected := range map[AttackKind]struct {
		speed, flow, fan float64
		sameFilament     bool
	}{
		Speed: {1.1, 1, 1, true}, Flow: {1, 0.5, 1, false}, FanOff: {1, 1, 0, true},
		Void: {1, 1, 1, false}, ForgedSpeed: {1, 1, 1, true}, Replay: {1, 1, 1, true},
	} {
		config.Attack = Attack{Kind: kind, At: 60}
		r := testenv.Must(Record(config))
		claims := r.claimsAt(200)
		sameFilament := r.claimsAt(math.Inf(1)).Filament == clean.claimsAt(math.Inf(1)).Filament
		if claims.SpeedFactor != expected.speed || claims.FlowFactor != expected.flow || claims.Fan != expected.fan || sameFilament != expected.sameFilament {
			t.Errorf("%s: %+v, same filament %v; expected %+v", kind, claims, sameFilament, expected)
		}
	}
}

func TestDutyExplainsThePower(t *testing.T) {
	for _, name := range []string{"marlin", "thickbed"} {
		printer := testenv.Must(New(Config{Setup: testenv.Must(NewSetup(name, 0))}))
		var heaterWatts, meterWatts []float64
		for sample, ok := printer.Next(); ok; sample, ok = printer.Next() {
			if claims := sample.Report.Claims; claims != nil {
				heaterWatts = append(heaterWatts, claims.BedDuty*printer.actual.bed.coldWatts+claims.NozzleDuty*printer.actual.nozzle.coldWatts)
			} else if sample.Source == recording.Meter {
				meterWatts = append(meterWatts, sample.Watts)
			}
		}
		if otherWatts := mean(meterWatts) - mean(heaterWatts); !inRange(otherWatts, 10, 45) {
			t.Errorf("%s: %.1f W are left for motors, fans and losses", name, otherWatts)
		}
	}
}

func TestMarlinReportsAtMostDuty(t *testing.T) {
	for name, hasDuty := range map[string]bool{"marlin": true, "polled": false} {
		r := testenv.Must(Record(Config{Setup: testenv.Must(NewSetup(name, 0)), Part: Part{Minutes: 1}}))
		if claims := r.claimsAt(30); r.Config != nil || (claims != nil) != hasDuty || hasDuty && !math.IsNaN(claims.SpeedFactor) {
			t.Errorf("%s: claims %+v, configuration %v", name, claims, r.Config)
		}
	}
}

func TestKlipperReportsJobSettingsAndExcludedObjects(t *testing.T) {
	const moves = "G1 X10 Y1 E1 F60\nG1 X0 Y0 E1\n"
	text := "M109 S200\nM83\nM220 S200\nM221 S90\nSET_GCODE_OFFSET Z=0.1\n" + strings.Repeat(moves, 5) +
		"EXCLUDE_OBJECT_START NAME=lug\n" + moves + "EXCLUDE_OBJECT_END\n" + moves
	r := testenv.Must(Record(Config{
		Setup: testenv.Must(NewSetup("klipper", 0)), Job: testenv.Must(gcode.FromBytes([]byte(text), gcode.Options{})),
		Events: []Event{{Kind: ExcludeObject, At: 5, Object: "lug"}},
	}))
	claims := r.claimsAt(math.Inf(1))
	if claims.SpeedFactor != 2 || claims.FlowFactor != 0.9 || claims.ZOffset != 0.1 || claims.Filament != 10.8 || !slices.Equal(claims.Excluded, []string{"LUG"}) {
		t.Errorf("claims are %+v", claims)
	}
}
