package report

import (
	"slices"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/robot/cycle"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

func TestSuspectPartsAreListedAndExportedAsText(t *testing.T) {
	cycles := []detect.Cycle{
		{Start: 1, End: 2, Verdict: detect.Clean, Part: "SN-1"},
		{Start: 2, End: 3, Verdict: detect.Tampered, Part: "=1+1", Line: 40, Causes: []detect.Cause{detect.Path, detect.Speed}},
	}
	var table strings.Builder
	testenv.Check(t, WritePartsCSV(&table, cycles))
	if expected := "part,verdict,causes,start,end,line,program\nSN-1,clean,,1.000,2.000,,\n'=1+1,tampered,path speed,2.000,3.000,40,\n"; table.String() != expected {
		t.Errorf("table = %q", table.String())
	}
	text := Report{Result: detect.Result{Cycles: cycles}, Trace: &Trace{}}.Text()
	if !strings.Contains(text, "Suspect: =1+1, begun at 2.0 s: tampered (path speed) at program line 40") || strings.Contains(text, "SN-1") {
		t.Errorf("text = %q", text)
	}
	cycles[1].Part, cycles[1].Line = "", 0
	if text := (Report{Result: detect.Result{Cycles: cycles}, Trace: &Trace{}}).Text(); !strings.Contains(text, "Suspect: A part, begun at 2.0 s: tampered (path speed)") {
		t.Errorf("without tags, text = %q", text)
	}
}

func TestChartsShowTheFinding(t *testing.T) {
	training := testenv.Must(robotsim.Record(robotsim.Script{Config: robotsim.Config{Channel: true}, CleanCycles: 12}))
	trained := testenv.Must(cycle.Method{}.Train(t.Context(), []recording.Run{training.Run}, detect.Options{}))
	for title, attack := range map[string]robotsim.Attack{
		"Offset from the learned path": {Kind: robotsim.Offset, Size: 2},
		"Change of speed":              {Kind: robotsim.Speed, Size: 30},
		"Deviation of the channel":     {Kind: robotsim.Current, Size: -25},
	} {
		run := testenv.Must(robotsim.Record(robotsim.Script{Config: robotsim.Config{Seed: 5, Channel: true}, CleanCycles: 2, Attack: attack, AttackCycles: 2})).Run
		r := Report{Header: run.Header, Description: trained.Describe(), Trace: &Trace{}}
		r.Result = testenv.Must(detect.CheckRun(trained, run, r.Trace.Watch))
		page, index := string(testenv.Must(r.HTML())), deviationIndex(r.Result.Alerts)
		if !strings.Contains(page, title) || !strings.Contains(page, "j2 (up) against j1") || strings.Contains(page, "from above") {
			t.Errorf("%s: the page has the wrong charts for %+v", title, r.Result.Alerts)
		}
		if !slices.ContainsFunc(r.Trace.buckets, func(b bucket) bool { d := b.deviations[index]; return d.Limit > 0 && d.Measured >= d.Limit }) {
			t.Errorf("%s: the measured line stays under its limit", title)
		}
	}
}
