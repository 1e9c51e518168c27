package web_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/internal/hub/runs"
	"github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/signing"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/printsim"
)

func readJobText(run recording.Run) string { return string(testenv.Must(io.ReadAll(run.Job.Text()))) }

// waitForRun returns a machine's newest run, once it has count runs and that one is sealed.
func waitForRun(t *testing.T, s *servertest.Server, machine string, count int) runs.Run {
	var listed store.List[store.Run]
	testenv.WaitUntil(t, "the run to be sealed", func() bool {
		listed = testenv.Must(s.Hub.Runs.List(store.RunFilter{Machine: machine}))
		return listed.Total == count && listed.Items[0].Sealed
	})
	return testenv.Must(s.Hub.Runs.Get(listed.Items[0].ID))
}

func TestFromSlicerToVerifiedCertificate(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	s, printer := servertest.Start(t, servertest.Config(t)), newSimulatedPrinter(t, "voron-1")
	b := openBrowser(t, s.URL)
	b.signIn(s.Token)
	b.activateControl("Add a machine")
	b.fillField("name", "Voron 1"+kb.Tab+"Row A")
	b.fillField("devices", strings.Join(printer.deviceURLs, kb.Tab))
	b.fillField("slicer_uploads", " ")
	b.fillField("name", "Voron 1"+kb.Enter)
	b.waitForText("Voron 1 is added.")
	b.navigate("/machines/voron-1/settings")
	b.fillField("group_tolerance_nozzle", "2"+kb.Enter)
	b.waitForText("They apply from the next print.")
	b.activateControl("More options")
	b.checkLayout("farm-settings")

	simulated := servertest.PrintWithRaisedNozzle(t, printsim.Config{Seed: 3, Setup: testenv.Must(printsim.NewSetup("klipper", 0))})
	token := testenv.Must(s.Auth.CreateToken(t.Context(), "slicer", store.Jobs))
	slicer := servertest.Slicer{T: t, URL: b.text(`document.getElementById("slicer-url").innerText`), Key: token.Secret}
	if response := slicer.Upload("", "bracket.gcode", readJobText(simulated), true); response.Status != http.StatusCreated || !printer.isStarted.Load() {
		t.Fatalf("the upload: %+v", response)
	}
	printer.play(simulated)
	run := waitForRun(t, s, "voron-1", 1)
	if len(run.Findings) != 1 || run.Findings[0].Cause != detect.Nozzle || run.Assessment.Coverage < detect.MinCoverage || run.Header.Tolerances.Nozzle != 2 {
		t.Fatalf("the first print, with no training: %+v %+v", run, run.Assessment)
	}
	s.AssertMatchesCheck(run.ID)

	b.navigate("/alerts/" + run.Findings[0].ID)
	b.activateControl("That was me")
	b.waitForText("Accepted.")
	b.activateControl("bracket.gcode")
	b.fillField("order", "PO-4711"+kb.Enter)
	b.waitForText("Saved.")
	b.navigate("/runs?search=po-4711")
	b.activateControl("bracket.gcode")
	b.waitForText("Part or order number")
	b.checkLayout("farm-run")
	directory := t.TempDir()
	testenv.Must(chromedp.Call(b.ctx, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: directory}))
	b.activateControl("Certificate")
	path := filepath.Join(directory, run.ID+".certificate.html")
	testenv.WaitUntil(t, "the download", func() bool { _, err := os.Stat(path); return err == nil })
	record, _, err := testenv.Must(signing.ParsePublicKey(s.Hub.PublicKey())).Check(path)
	if err != nil || record.Verdict != detect.Tampered || record.Order != "PO-4711" || len(record.Accepted) != 1 || len(record.Sensitivities) == 0 {
		t.Errorf("the certificate: %+v, %v", record, err)
	}
	b.do(chromedp.Navigate("file://" + path))
	b.waitForText("Accepted by admin")
	b.checkLayout("certificate")
}

func TestLateJobIsCheckedFromTheRecording(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	s, printer := servertest.Start(t, servertest.Config(t)), newSimulatedPrinter(t, "late")
	s.AddArmed(store.MachineSpec{ID: "late", Devices: printer.deviceURLs})
	original := servertest.Print(t, 11, printsim.Attack{})
	resliced := testenv.Must(printsim.Record(printsim.Config{Seed: 12, Part: printsim.Part{Minutes: 8}})).Run
	attacked := testenv.Must(printsim.Record(printsim.Config{Seed: 13, Part: printsim.Part{Minutes: 12}, Attack: servertest.HotBed})).Run
	for i, test := range []struct {
		name          string
		run           recording.Run
		before, after detect.Verdict
	}{
		{"with no trusted job", original, detect.Inconclusive, detect.Clean},
		{"sliced again", resliced, detect.Tampered, detect.Clean},
		{"sliced again and attacked", attacked, detect.Tampered, detect.Tampered},
	} {
		printer.job.Store(fake.NewJob("part.gcode", []byte(readJobText(test.run))))
		printer.play(test.run)
		run := waitForRun(t, s, "late", i+1)
		s.Do("POST /jobs?name=part.gcode", []byte(readJobText(test.run)))
		testenv.WaitUntil(t, "the second check", func() bool {
			run = testenv.Must(s.Hub.Runs.Get(run.ID))
			return run.LateJob != nil
		})
		page := s.Do("GET /runs/"+run.ID+"/certificate", nil)
		record, _, err := testenv.Must(signing.ParsePublicKey(s.Hub.PublicKey())).Check(string(s.Download(run.ID)))
		if err != nil || record.LateJob.PreviousVerdict != test.before || record.Verdict != test.after || !strings.Contains(string(page), "after the print began") ||
			slices.ContainsFunc(record.Alerts, func(alert detect.Alert) bool { return alert.Cause != detect.Bed }) {
			t.Errorf("%s: %+v, %v", test.name, record, err)
		}
		if open := testenv.Must(s.Hub.Alerts.List(store.AlertFilter{Run: run.ID, State: store.AlertOpen})); open.Total != len(record.Alerts) {
			t.Errorf("%s: open alerts %+v", test.name, open.Items)
		}
		s.AssertMatchesCheck(run.ID)
	}
}
