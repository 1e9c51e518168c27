package web_test

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/machines"
	"github.com/tellwatt/tellwatt/internal/hub/models"
	"github.com/tellwatt/tellwatt/internal/server/config"
	"github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/printsim"
)

// seedFleetConfig returns the configuration of a server with the given numbers of machines and runs stored. One run
// in ten has an alert, and the last few of those are open.
func seedFleetConfig(t testing.TB, machines, runs int) config.Config {
	c := servertest.Config(t)
	updateDatabase(t, c, func(tx store.Tx) (err error) {
		err = tx.PutModel(store.Model{ID: "m", Kind: recording.Printer})
		for i := range machines {
			err = errors.Join(err, tx.PutMachine(store.Machine{
				ID: fmt.Sprint("p", i), Name: fmt.Sprintf("Printer %04d", i), Group: fmt.Sprint("Hall ", i%8), Kind: recording.Printer, Collector: bus.PushCollector}))
		}
		for i := range runs {
			started := time.Now().Add(time.Duration(i-runs-60) * time.Minute)
			run := store.Run{
				ID: fmt.Sprint("r", i), Machine: fmt.Sprint("p", i%machines), Started: started, Ended: started.Add(time.Hour), Model: "m", Recorded: true, Sealed: true,
				Header:     domain.RunHeader{Kind: recording.Printer, Job: domain.JobRef{Name: fmt.Sprintf("bracket-%d.gcode", i)}},
				Assessment: &detect.Assessment{Verdict: detect.Clean, Coverage: 1},
			}
			if i%10 == 9 {
				found := detect.Alert{ID: run.ID, Time: float64(started.Unix()), Cause: detect.Bed, Message: "The bed is about 4 °C hotter than it reports."}
				alert := store.Alert{Alert: found, Machine: run.Machine, Run: run.ID, Incident: run.ID, State: store.AlertAcknowledged}
				if run.Alerts, run.Assessment.Verdict = 1, detect.Tampered; i >= runs-30 {
					alert.State = store.AlertOpen
				}
				err = errors.Join(err, tx.PutAlert(alert))
			}
			err = errors.Join(err, tx.PutRun(run), tx.Audit("admin", "mark run as good", run.Machine, run.ID))
		}
		return err
	})
	return c
}

// updateDatabase changes the database of a server that has not started.
func updateDatabase(t testing.TB, c config.Config, update func(store.Tx) error) {
	db, err := store.Open(t.Context(), filepath.Join(c.Data, datadir.Database))
	testenv.Check(t, err)
	testenv.Check(t, errors.Join(db.Update(update), db.Close()))
}

func TestManyMachinesCanBeSearchedAndFiltered(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	s := servertest.Start(t, seedFleetConfig(t, 240, 240))
	b := openBrowser(t, s.URL)
	shown := func(n int) {
		t.Helper()
		b.waitUntil(fmt.Sprintf(`document.querySelectorAll("[id^=machine-]").length == %d`, n))
	}
	b.signIn(s.Token)
	shown(100)
	b.waitUntil(`document.querySelector("tbody tr").innerText.includes("Alarm")`)
	b.checkLayout("overview-fleet")
	b.activateControl("Next")
	b.waitForText("101 to 200 of 240")
	b.fillField("search", "printer 023")
	shown(11)
	b.fillField("group", "Hall 7")
	shown(3)

	b.activateControl("Settings")
	b.activateControl("Tokens")
	b.waitForText("Create a token")
	b.do(chromedp.EmulateViewport(360, 400))
	b.fillField("name", "admin"+kb.Enter)
	b.waitForText(`Name: "admin" is already in use.`)
	b.waitUntil(`document.activeElement.value == "admin" && document.activeElement.ariaInvalid == "true"`)
	b.fillField("name", strings.Repeat("W", 100)+kb.Enter)
	b.waitForText("It is shown only this once.")
	b.waitUntil(`((box) => box.top > 0 && box.bottom < innerHeight)(document.querySelector(".secret").getBoundingClientRect())`)
	b.activateControl("Copy")
	b.waitForText("Copied.")
	b.checkLayout("tokens")
	for _, path := range []string{"runs", "audit", "system"} {
		b.navigate("/" + path)
		b.checkLayout(path + "-fleet")
	}

	b.navigate("/?state=alarm")
	shown(3)
	testenv.Check(t, s.Close())
	b.waitForText("tellwatt does not respond.")
}

func TestRetrainingListsBaseModelOfAnyAge(t *testing.T) {
	t.Parallel()
	c := servertest.Config(t)
	updateDatabase(t, c, func(tx store.Tx) (err error) {
		for i := range 60 {
			err = errors.Join(err, tx.PutModel(store.Model{ID: fmt.Sprint("m", i), Kind: recording.Robot, From: "m0", Created: time.Unix(int64(i), 0)}))
		}
		spec := store.MachineSpec{ID: "arm", Name: "Arm", Kind: recording.Robot, Collector: bus.PushCollector}
		return errors.Join(err, tx.PutMachine(store.Machine{MachineSpec: spec, Model: "m59"}))
	})
	s := servertest.Start(t, c)
	signInClient(t, s.URL, s.Token).get("/machines/arm/training").expectResponse(t, http.StatusOK, `value="m0" selected`)
}

// BenchmarkPages times whole requests over loopback, with 1,000 machines and 10,000 runs stored.
func BenchmarkPages(b *testing.B) {
	s := servertest.Start(b, seedFleetConfig(b, 1000, 10_000))
	s.Train("p0", models.TrainingRequest{Runs: []string{s.Record("p0", simulatePrint(b, 1, 2*time.Hour, printsim.Attack{})).ID}})
	attacked := simulatePrint(b, 2, time.Hour, printsim.Attack{Kind: printsim.BedOffset, Size: 15, At: 600})
	run := s.Begin("p0", attacked.Header)
	s.Push("p0", attacked.Samples[:len(attacked.Samples)*9/10])
	var m machines.Machine
	testenv.WaitUntil(b, "the alarm", func() bool {
		m, _ = s.Hub.Machines.Get("p0")
		return m.State == machines.Alarm && m.Progress > 0.8
	})
	v := signInClient(b, s.URL, s.Token)
	for _, page := range [][2]string{
		{"overview", "/"}, {"overview-search", "/?search=printer+000"}, {"machine", "/machines/p0"}, {"set-up", "/machines/p0/setup"},
		{"training", "/machines/p0/training"}, {"alerts", "/alerts"}, {"alert", "/alerts/" + m.Alarm.Alert}, {"history", "/runs"},
		{"history-last", "/runs?offset=9950"}, {"history-search", "/runs?search=bracket-7777"}, {"history-search-all", "/runs?search=printer+bracket"},
		{"run", "/runs/" + run}, {"audit", "/audit"},
	} {
		b.Run(page[0], func(b *testing.B) {
			for b.Loop() {
				v.get(page[1]).expectResponse(b, http.StatusOK, "Sign out")
			}
		})
	}
}
