package web_test

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/alerts"
	"github.com/tellwatt/tellwatt/internal/hub/machines"
	"github.com/tellwatt/tellwatt/internal/hub/models"
	"github.com/tellwatt/tellwatt/internal/hub/notify"
	"github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/printsim"
)

func startServerWithWebhook(t *testing.T) (*servertest.Server, *servertest.Webhook, formClient) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	s, hook := servertest.Start(t, servertest.Config(t)), servertest.NewWebhook(t)
	s.Do("PUT /sinks/phone", servertest.JSON(map[string]string{"url": hook.URL}))
	return s, hook, signInClient(t, s.URL, s.Token)
}

// waitForMessages returns the messages of a kind, once there is one and the outbox is empty.
func waitForMessages(s *servertest.Server, hook *servertest.Webhook, kind domain.MessageKind) []servertest.Received {
	s.T.Helper()
	testenv.WaitUntil(s.T, "a message of the kind "+string(kind), func() bool {
		return len(hook.Of(kind)) > 0 && servertest.Call[[]notify.Sink](s.Client, "GET /sinks", nil)[0].Waiting == 0
	})
	return hook.Of(kind)
}

func waitForStatus(s *servertest.Server, id string, state machines.State, problem string) {
	s.T.Helper()
	testenv.WaitUntil(s.T, "the state "+string(state)+" with the problem "+problem, func() bool {
		m := servertest.Call[machines.Machine](s.Client, "GET /machines/"+id, nil)
		return m.State == state && strings.Contains(m.Problem, problem) && (problem != "" || m.Problem == "")
	})
}

// addSimulatedPrinter adds an armed printer whose host has the trusted job of run.
func addSimulatedPrinter(t *testing.T, s *servertest.Server, id string, run recording.Run) *simulatedPrinter {
	printer := newSimulatedPrinter(t, id)
	printer.job.Store(fake.NewJob("part.gcode", []byte(readJobText(run))))
	s.Do("POST /jobs?name=part.gcode", []byte(readJobText(run)))
	s.AddArmed(store.MachineSpec{ID: id, Devices: printer.deviceURLs, Pause: true})
	return printer
}

func TestShutdownInMidPrintIsReportedOnceWithItsReason(t *testing.T) {
	s, hook, v := startServerWithWebhook(t)
	run := servertest.Print(t, 4, printsim.Attack{})
	run.Samples = run.Samples[:len(run.Samples)*2/3]
	run.Samples = append(run.Samples, recording.Sample{Time: run.Samples[len(run.Samples)-1].Time + 0.1, Source: recording.Host, State: recording.Stopped, Report: recording.EmptyReport()})
	printer := addSimulatedPrinter(t, s, "shutdown", run)
	printer.fault = "Klipper has shut down: Lost communication with MCU"
	printer.play(run)

	ended := waitForRun(t, s, "shutdown", 1)
	messages := waitForMessages(s, hook, domain.MessageUnchecked)
	if len(messages) != 1 || messages[0].Run != ended.ID || !strings.Contains(messages[0].Text, printer.fault) || ended.Assessment.Verdict != detect.Inconclusive {
		t.Errorf("got %+v for %+v with the alerts %+v", messages, ended.Assessment, ended.Findings)
	}
	v.get("/runs/"+ended.ID).expectResponse(t, http.StatusOK, printer.fault)
}

func TestPendingPauseIsShownUntilThePrinterReportsIt(t *testing.T) {
	s, hook, v := startServerWithWebhook(t)
	run := servertest.Print(t, 5, servertest.HotBed)
	last := recording.Sample{Time: run.Samples[len(run.Samples)*3/4].Time, Source: recording.Host, State: recording.Paused, Report: recording.EmptyReport()}
	emit := addSimulatedPrinter(t, s, "pending", run).newEmitter(run)
	for sample := range fake.Announced(run.All()) { //nolint:errcheck // A run in memory yields no error.
		if sample.Time < last.Time {
			emit(sample)
		}
	}

	if messages := waitForMessages(s, hook, domain.MessagePause); len(messages) != 1 || !strings.Contains(messages[0].Text, "has not paused yet") {
		t.Errorf("got %+v", messages)
	}
	path := "/alerts/" + hook.Of(domain.MessageAlert)[0].ID
	if alert := servertest.Call[alerts.Alert](s.Client, "GET "+path, nil); alert.Pause != store.PausePending {
		t.Errorf("the pause is %q", alert.Pause)
	}
	v.get(path).expectResponse(t, http.StatusOK, "Queued by the host")

	for range 30 {
		emit(&last)
		last.Time++
	}
	waitForMessages(s, hook, domain.MessageNotice)
	v.get(path).expectResponse(t, http.StatusOK, "A meter cannot confirm that")
	v.get("/machines/pending/settings").expectResponse(t, http.StatusOK, "for a printer there is only the printer's word")
}

func TestEachCauseInAPrintHasItsOwnMessageAndTheTileShowsTheNewest(t *testing.T) {
	s, hook, v := startServerWithWebhook(t)
	s.AddArmed(store.MachineSpec{ID: "ender", Kind: recording.Printer})
	run := s.Record("ender", servertest.PrintWithRaisedNozzle(t, printsim.Config{Seed: 5, Start: 1.79e9, Attack: servertest.HotBed}))
	var causes []detect.Cause
	messages := waitForMessages(s, hook, domain.MessageAlert)
	for _, message := range messages {
		causes = append(causes, message.Alert.Cause)
	}
	if !slices.Equal(causes, []detect.Cause{detect.Bed, detect.Nozzle}) {
		t.Fatalf("got messages for %v, and the alerts %+v", causes, run.Findings)
	}
	v.get("/").expectResponse(t, http.StatusOK, `href="/alerts/`+messages[1].ID)

	next := servertest.Print(t, 6, printsim.Attack{})
	s.Begin("ender", next.Header)
	testenv.WaitUntil(t, "the tile to mark the alert as old", func() bool { return strings.Contains(v.get("/").body, "In an earlier run: ") })
}

func TestFailedDeviceIsShownBesideAnAlarmAndOnlyWhileItLasts(t *testing.T) {
	s, _, v := startServerWithWebhook(t)
	meter, host := fake.NewMachine(), fake.NewMachine()
	host.SetFault(fake.Refuse)
	s.AddArmed(store.MachineSpec{ID: "ender", Devices: []string{serveFake(t, "shelly", meter), serveFake(t, "octoprint", host)}})
	waitForStatus(s, "ender", machines.Blind, "host")
	v.get("/metrics").expectResponse(t, http.StatusOK, `tellwatt_machine_state{machine="ender",state="blind"} 1`)

	testenv.Check(t, s.Hub.Alerts.Store.Update(func(tx store.Tx) error {
		return tx.PutAlert(store.Alert{ID: "a", Message: "The bed is hotter.", Machine: "ender", Incident: "a", State: store.AlertOpen})
	}))
	waitForStatus(s, "ender", machines.Alarm, "host")
	v.get("/machines/ender").expectResponse(t, http.StatusOK, "This machine cannot be fully checked.")
	v.get("/metrics").expectResponse(t, http.StatusOK, `tellwatt_machine_blind{machine="ender"} 1`)
	host.SetFault(fake.Healthy)
	waitForStatus(s, "ender", machines.Alarm, "")
}

func TestRunThatTrainingLeftOutIsShownAsLeftOut(t *testing.T) {
	s, _, v := startServerWithWebhook(t)
	s.AddPushed("ender", recording.Printer)
	for seed := range uint64(3) {
		v.post("/runs/"+s.Record("ender", servertest.Print(t, seed+1, printsim.Attack{})).ID+"/mark", url.Values{"good": {"on"}})
	}
	attacked := s.Record("ender", servertest.Print(t, 5, servertest.HotBed))
	v.post("/alerts/"+attacked.Findings[0].ID+"/false-alarm", nil).expectResponse(t, http.StatusOK, "Marked as a false alarm.")
	v.post("/runs/"+attacked.ID+"/train", nil).expectResponse(t, http.StatusOK, "Training has started.")
	var page string
	testenv.WaitUntil(t, "the preview", func() bool {
		page = v.get("/machines/ender/training").body
		return strings.Contains(page, "A new model is ready")
	})
	if strings.Count(page, "Learned from this run.") != 3 || strings.Count(page, "Left out of training.") != 1 {
		t.Errorf("got %s", page)
	}
}

func TestModelThatAnAcceptanceReplacedIsNotOfferedAsNew(t *testing.T) {
	s, _, v := startServerWithWebhook(t)
	s.AddPushed("voron", recording.Printer)
	run := servertest.Print(t, 1, printsim.Attack{})
	recordWith := func(rotationDistance string) []store.Alert {
		run.Config = testenv.Must(gcode.ParseConfig(strings.NewReader("[printer]\nkinematics: cartesian\n[extruder]\nrotation_distance: " + rotationDistance + "\n")))
		return s.Record("voron", run).Findings
	}
	recordWith("16")
	s.Train("voron", models.TrainingRequest{Runs: []string{waitForRun(t, s, "voron", 1).ID}})
	findings := recordWith("24")
	if len(findings) == 0 || findings[0].Cause != detect.Config {
		t.Fatalf("got %+v", findings)
	}
	v.post("/alerts/"+findings[0].ID+"/accept", nil).expectResponse(t, http.StatusOK, "Accepted.")
	if strings.Contains(v.get("/machines/voron/training").body, "A new model is ready") {
		t.Error("the page offers the model without the accepted configuration as a new one")
	}
}
