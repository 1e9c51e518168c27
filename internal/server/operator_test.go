package server_test

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/printsim"
)

func TestAnnouncedChangeWithinTolerancesIsANotice(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, servertest.Config(t))
	s.AddArmed(store.MachineSpec{ID: "lenient", Group: "Row A", Kind: recording.Printer})
	s.AddArmed(store.MachineSpec{ID: "strict", Group: "Row A", Kind: recording.Printer, Tolerances: recording.Tolerances{Nozzle: 2}})
	if status, body, _ := s.Try("PUT /groups/Row A/tolerances", []byte(`{"nozzle":-1}`)); status != http.StatusUnprocessableEntity {
		t.Errorf("a negative tolerance: %d %s", status, body)
	}
	s.Do("PUT /groups/Row A/tolerances", []byte(`{"nozzle":5}`))
	s = s.Restart()
	simulated := servertest.PrintWithRaisedNozzle(t, printsim.Config{Seed: 8, Start: 1.79e9})

	lenient := s.Record("lenient", simulated)
	isAboutNozzle := func(notice detect.Notice) bool { return strings.Contains(notice.Message, "nozzle") }
	if lenient.Assessment.Verdict != detect.Clean || !slices.ContainsFunc(lenient.Notices, isAboutNozzle) {
		t.Errorf("within the group's tolerances: %+v %+v %+v", lenient.Assessment, lenient.Findings, lenient.Notices)
	}
	if stored := s.AssertMatchesCheck(lenient.ID); stored.Tolerances.Nozzle != 5 {
		t.Errorf("the recording has the tolerances %+v", stored.Tolerances)
	}
	assertContains(t, s.Do("GET /runs/"+lenient.ID+"/certificate", nil), "nozzle ±5 °C")
	if strict := s.Record("strict", simulated); len(strict.Findings) != 1 || strict.Findings[0].Cause != detect.Nozzle {
		t.Errorf("beyond its own tolerances: %+v", strict.Findings)
	}
}

func TestAcceptedConfigurationIsPinned(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, servertest.Config(t))
	newConfig := func(rotationDistance string) *gcode.Config {
		return testenv.Must(gcode.ParseConfig(bytes.NewBufferString("[printer]\nkinematics: cartesian\n[extruder]\nrotation_distance: " + rotationDistance + "\n")))
	}
	file := testenv.Must(model.Unmarshal(servertest.Model(t, recording.Printer))).WithConfig(newConfig("16"))
	s.AddPushed("voron", recording.Printer)
	s.Do("POST /machines/voron/arm", servertest.JSON(map[string]string{"model": servertest.Call[store.Model](s.Client, "POST /models", testenv.Must(file.Marshal())).ID}))
	simulated := servertest.Print(t, 9, printsim.Attack{})
	simulated.Samples = simulated.Samples[:200]
	printWith := func(rotationDistance string) []store.Alert {
		simulated.Config = newConfig(rotationDistance)
		return s.Record("voron", simulated).Findings
	}
	alerts := printWith("24")
	if len(alerts) != 1 || alerts[0].Cause != detect.Config {
		t.Fatalf("after the edit: %+v", alerts)
	}
	s.Do("POST /alerts/"+alerts[0].ID+"/accept", nil)
	if same, reverted := printWith("24"), printWith("16"); len(same) != 0 || len(reverted) != 1 {
		t.Errorf("with the accepted value %+v, with the old one %+v", same, reverted)
	}
	if run := testenv.Must(s.Hub.Runs.Get(alerts[0].Run)); run.Assessment.Verdict != detect.Tampered {
		t.Errorf("the verdict became %s", run.Assessment.Verdict)
	}
}
