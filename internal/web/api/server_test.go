package api_test

import (
	"bytes"
	"database/sql"
	"errors"
	"io"
	"log/slog"
	"mime/multipart"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/machines"
	"github.com/tellwatt/tellwatt/internal/hub/models"
	"github.com/tellwatt/tellwatt/internal/hub/notify"
	"github.com/tellwatt/tellwatt/internal/hub/runs"
	"github.com/tellwatt/tellwatt/internal/report"
	"github.com/tellwatt/tellwatt/internal/server"
	st "github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
	"github.com/tellwatt/tellwatt/sim/printsim"
)

var (
	printerSpec = store.MachineSpec{ID: "ender", Kind: recording.Printer}
	robotSpec   = store.MachineSpec{ID: "arm", Kind: recording.Robot}
)

// startServer starts a server with one webhook.
func startServer(t *testing.T) (*st.Server, *st.Webhook) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	s, hook := st.Start(t, st.Config(t)), st.NewWebhook(t)
	s.Do("PUT /sinks/phone", st.JSON(map[string]string{"url": hook.URL}))
	return s, hook
}

func waitForMachine(s *st.Server, id string, condition func(machines.Machine) bool) {
	s.T.Helper()
	testenv.WaitUntil(s.T, "the status of "+id, func() bool {
		return condition(st.Call[machines.Machine](s.Client, "GET /machines/"+id, nil))
	})
}

func expectMessages(s *st.Server, hook *st.Webhook, kind domain.MessageKind, expectedCount int) []st.Received {
	s.T.Helper()
	testenv.WaitUntil(s.T, "the outbox to drain", func() bool { return st.Call[[]notify.Sink](s.Client, "GET /sinks", nil)[0].Waiting == 0 })
	if messages := hook.Of(kind); len(messages) != expectedCount {
		s.T.Fatalf("got %+v, expected %d messages of kind %s", messages, expectedCount, kind)
	}
	return hook.Of(kind)
}

func expectRefusal(s *st.Server, route string, body []byte, expectedText string) {
	s.T.Helper()
	if status, response, _ := s.Try(route, body); status/100 != 4 || !bytes.Contains(response, []byte(expectedText)) {
		s.T.Errorf("%s: got %d %s, expected a refusal with %q", route, status, response, expectedText)
	}
}

// requestPage sends a request to a path outside the API, and follows redirects.
func requestPage(s *st.Server, route, contentType string, body io.Reader) (int, string) {
	method, path, _ := strings.Cut(route, " ")
	request := testenv.Must(http.NewRequestWithContext(s.T.Context(), method, s.URL+path, body))
	request.Header = http.Header{"Authorization": {"Bearer " + s.Token}, "Content-Type": {contentType}}
	response, err := http.DefaultClient.Do(request)
	testenv.Check(s.T, err)
	defer response.Body.Close()
	return response.StatusCode, string(testenv.Must(io.ReadAll(response.Body)))
}

func expectOnPage(s *st.Server, path, expectedText string) {
	s.T.Helper()
	if _, page := requestPage(s, "GET "+path, "", nil); !strings.Contains(page, expectedText) {
		s.T.Errorf("%s lacks %q", path, expectedText)
	}
}

func TestAttackAfterAnAcknowledgementAlertsAgain(t *testing.T) {
	s, hook := startServer(t)
	s.AddArmed(robotSpec)
	attack := st.Cycles(t, 2, 3, 3)
	first := s.Record("arm", attack)
	for _, alert := range first.Findings {
		s.Do("POST /alerts/"+alert.ID+"/acknowledge", []byte(`{"note": "seen"}`))
	}
	expectRefusal(s, "POST /alerts/"+first.Findings[0].ID+"/acknowledge", []byte(`{"note": "stale"}`), "already")
	messageCount := len(slices.DeleteFunc(first.Findings, func(a store.Alert) bool { return a.Incident != a.ID }))
	expectMessages(s, hook, domain.MessageAlert, messageCount)

	offset := attack.Samples[len(attack.Samples)-1].Time - attack.Samples[0].Time + 10
	for i := range attack.Samples {
		attack.Samples[i].Time += offset
	}
	if second := s.Record("arm", attack); second.Findings[0].State != store.AlertOpen {
		t.Errorf("got %+v", second.Findings[0])
	}
	expectMessages(s, hook, domain.MessageAlert, 2*messageCount)
}

func TestUncheckedPrintIsBlindAndReported(t *testing.T) {
	s, hook := startServer(t)
	s.AddArmed(printerSpec)
	trusted := st.Print(t, 4, printsim.Attack{})
	s.BeginAs("ender", runs.RunStart{})
	s.Push("ender", trusted.Samples)
	waitForMachine(s, "ender", func(m machines.Machine) bool {
		return m.State == machines.Blind && strings.Contains(m.Problem, "no trusted job")
	})
	expectOnPage(s, "/machines/ender", "no trusted job")
	expectOnPage(s, "/metrics", `tellwatt_machine_blind{machine="ender"} 1`)
	s.End("ender")
	expectMessages(s, hook, domain.MessageUnchecked, 1)

	unfinished := s.Record("ender", recording.Run{Header: trusted.Header, Samples: trusted.Samples[:len(trusted.Samples)/2]})
	if message := expectMessages(s, hook, domain.MessageUnchecked, 2)[1]; message.Run != unfinished.ID || !strings.Contains(message.Text, unfinished.Assessment.NotChecked[0]) {
		t.Errorf("got %+v for %+v", message, unfinished.Assessment)
	}

	s.Do("POST /machines/ender/disarm", nil)
	page := s.Do("GET /runs/"+s.Record("ender", trusted).ID+"/report", nil)
	if bytes.Contains(page, []byte(report.Meaning(detect.Clean, recording.Printer))) || !bytes.Contains(page, []byte("only recorded")) {
		t.Error("the report of a run that was never checked certifies it")
	}
}

func TestPushCarriesClaimsAndConfig(t *testing.T) {
	s, _ := startServer(t)
	s.Do("POST /machines", st.JSON(printerSpec))
	s.Do("POST /machines/ender/run", st.JSON(runs.RunStart{Config: "[printer]\nkinematics: corexy\nmax_velocity: 300\nmax_accel: 8000\n[extruder]\nrotation_distance: 22.5\n"}))
	body := []byte(`{"samples": [{"time": 1.8e9, "watts": 90, "bed_duty": 0.25, "fan": "high"}, {"time": 1800000001, "watts": 91, "bed_duty": 0.5}]}`)
	if response := s.Do("POST /machines/ender/samples", body); !bytes.Contains(response, []byte(`"dropped":1`)) {
		t.Errorf("got %s", response)
	}
	s = s.Restart()
	testenv.WaitUntil(t, "a repeated push to be skipped", func() bool {
		_, response, _ := s.Try("POST /machines/ender/samples", body)
		return bytes.Contains(response, []byte(`"skipped":4`))
	})
	run := s.End("ender")
	loaded := testenv.Must(fileio.Load(s.Download(run.ID).Recording(recording.Printer), fileio.Options{}))
	if len(loaded.Samples) != 4 || loaded.Samples[1].Report.Claims.BedDuty != 0.25 || loaded.Config == nil || loaded.Config.Limits().Accel != 8000 {
		t.Errorf("got %+v", loaded)
	}
	if !slices.ContainsFunc(run.Notices, func(n detect.Notice) bool { return n.Kind == "malformed" && strings.Contains(n.Message, "fan") }) {
		t.Errorf("got notices %+v", run.Notices)
	}
}

func TestAnotherPrintersModelIsAdaptedOrRefused(t *testing.T) {
	s, _ := startServer(t)
	s.AddPushed("first", recording.Printer)
	s.AddPushed("second", recording.Printer)
	trained := s.Train("first", models.TrainingRequest{Runs: []string{s.Record("first", st.Print(t, 1, printsim.Attack{})).ID}})
	expectRefusal(s, "POST /machines/second/arm", st.JSON(map[string]string{"model": trained.Model}), "another printer")

	s.Do("PATCH /runs/"+s.Record("second", st.Print(t, 2, printsim.Attack{})).ID, []byte(`{"good": true}`))
	requestPage(s, "POST /machines/second/arm", "application/x-www-form-urlencoded", strings.NewReader("model="+trained.Model))
	var training models.Training
	testenv.WaitUntil(t, "the adaptation", func() bool {
		training = st.Call[models.Training](s.Client, "GET /machines/second/training", nil)
		return training.State != models.TrainingRunning
	})
	adapted := st.Call[store.Model](s.Client, "GET /models/"+training.Model, nil)
	if m := st.Call[machines.Machine](s.Client, "GET /machines/second", nil); m.Model != "" || adapted.From != trained.Model || len(adapted.Preview) != 1 {
		t.Errorf("got %+v and %+v", m, adapted)
	}
}

func TestRobotIsTrainedOnItsRunUnderWay(t *testing.T) {
	s, _ := startServer(t)
	s.AddPushed("arm", recording.Robot)
	run := st.Cycles(t, 1, 30, 0)
	id := s.Begin("arm", run.Header)
	s.Push("arm", run.Samples)
	batchCount := uint64(1 + len(st.Parts(run.Samples, 2000)))
	testenv.WaitUntil(t, "the samples to be read", func() bool { return s.Hub.Runs.Stats().BatchCount >= batchCount })
	s.Do("PATCH /runs/"+id, []byte(`{"good": true}`))
	if training := s.Train("arm", models.TrainingRequest{}); training.State != models.TrainingDone || !st.Call[runs.Run](s.Client, "GET /runs/"+id, nil).Trained {
		t.Errorf("got %+v", training)
	}
}

func TestNewMachineInheritsNothingFromADeletedOne(t *testing.T) {
	s, _ := startServer(t)
	s.AddArmed(store.MachineSpec{ID: "arm", Name: "Welder", Kind: recording.Robot})
	old := s.Record("arm", st.Cycles(t, 2, 30, 3))
	s.Train("arm", models.TrainingRequest{Runs: []string{old.ID}, Preview: true})
	s.Do("DELETE /machines/arm", nil)
	s.Do("POST /machines", st.JSON(robotSpec))
	for _, path := range []string{"/runs?machine=arm", "/alerts?machine=arm"} {
		if list := st.Call[store.List[struct{}]](s.Client, "GET "+path, nil); list.Total != 0 {
			t.Errorf("%s has %d items", path, list.Total)
		}
	}
	if audit := st.Call[store.List[store.AuditEntry]](s.Client, "GET /audit?machine=arm", nil); audit.Total != 1 {
		t.Errorf("the audit log has %+v", audit.Items)
	}
	expectOnPage(s, "/runs", "Welder (deleted)")
	if training := st.Call[models.Training](s.Client, "GET /machines/arm/training", nil); training.State != models.NoTraining {
		t.Errorf("got %+v", training)
	}
	s.AssertMatchesCheck(old.ID)
}

func TestNextJobSurvivesRestartsUntilItIsRemoved(t *testing.T) {
	s, _ := startServer(t)
	shelly, _ := fake.Named("shelly")
	spec := store.MachineSpec{ID: "ender", Devices: []string{testenv.Must(shelly.Serve(t.Context(), fake.NewMachine()))}}
	s.Do("POST /machines", st.JSON(spec))
	s.Do("POST /jobs?name=part.gcode", []byte("G28\nG1 X10 Y10 Z0.2 E1 F1200\n"))
	s.Do("PUT /machines/ender/next-job", []byte(`{"job": "part.gcode"}`))
	spec.BusyWatts = 50
	s.Do("PUT /machines/ender", st.JSON(spec))
	s = s.Restart()
	waitForMachine(s, "ender", func(m machines.Machine) bool { return strings.HasSuffix(m.NextJob, "part.gcode") })
	expectOnPage(s, "/machines/ender", "The next print will be checked against")

	// The named job outranks the one that a host reports, so it must stay in view.
	moonraker, _ := fake.Named("moonraker")
	spec.Devices = append(spec.Devices, testenv.Must(moonraker.Serve(t.Context(), fake.NewMachine())))
	s.Do("PUT /machines/ender", st.JSON(spec))
	waitForMachine(s, "ender", func(m machines.Machine) bool { return len(m.Health) == 2 && m.NextJob != "" })
	expectOnPage(s, "/machines/ender", "The next print will be checked against")
	s.Do("DELETE /jobs?name=part.gcode", nil)
	waitForMachine(s, "ender", func(m machines.Machine) bool { return m.NextJob == "" })
}

func TestUploadOfSeveralJobsNamesEachRefusal(t *testing.T) {
	s, _ := startServer(t)
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for _, file := range [][2]string{{"a.gcode", "G1 X1 Z0.2 E1 F600\n"}, {"photo.gcode", "\x89PNG\x00\x00"}, {"b.gcode", "G1 X2 Z0.2 E1 F600\n"}} {
		testenv.Must(io.WriteString(testenv.Must(form.CreateFormFile("jobs", file[0])), file[1]))
	}
	testenv.Check(t, form.Close())
	if status, page := requestPage(s, "POST /jobs", form.FormDataContentType(), &body); status != http.StatusUnprocessableEntity ||
		!strings.Contains(page, "2 trusted jobs added") || !strings.Contains(page, "photo.gcode") {
		t.Errorf("got %d %s", status, page)
	}
}

func TestFailuresToNotifyAreShown(t *testing.T) {
	s, hook := startServer(t)
	hook.Down.Store(true)
	s.Do("PUT /settings", st.JSON(store.Settings{Heartbeat: hook.URL, KeepDays: 1, KeepGigabytes: 1}))
	testenv.WaitUntil(t, "the heartbeat to fail", func() bool { return bytes.Contains(s.Do("GET /settings", nil), []byte("503")) })
	s.Do("PUT /settings", s.Do("GET /settings", nil))
	expectOnPage(s, "/system", "The heartbeat is failing")

	s.Do("PUT /sinks/phone", st.JSON(map[string]string{"url": s.URL + "/api/v1/missing"}))
	s.AddArmed(robotSpec)
	id := s.Record("arm", st.Cycles(t, 2, 3, 3)).Findings[0].ID
	expectMessages(s, hook, domain.MessageAlert, 0)
	expectOnPage(s, "/alerts/"+id, "never reached phone")
	expectOnPage(s, "/notifications", "Dropped")
	expectOnPage(s, "/healthz", "reached none")
}

// zeroRootPage stops the server, and overwrites the first page of a table.
func zeroRootPage(s *st.Server, table string) {
	testenv.Check(s.T, s.Close())
	path := datadir.Directory(s.Config.Data).Path(datadir.Database)
	db := testenv.Must(sql.Open("sqlite", path))
	var page, pageSize int64
	err := db.QueryRow("SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size WHERE name = ?", table).Scan(&page, &pageSize)
	testenv.Check(s.T, errors.Join(err, db.Close()))
	file := testenv.Must(os.OpenFile(path, os.O_WRONLY, 0))
	testenv.Must(file.WriteAt(make([]byte, pageSize), (page-1)*pageSize))
	testenv.Check(s.T, file.Close())
}

func TestStartWithZeroedMachinesTableNamesTheRemedy(t *testing.T) {
	s, _ := startServer(t)
	s.AddPushed("arm", recording.Robot)
	zeroRootPage(s, "machines")
	if _, err := server.Start(s.Config, slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), "restore a backup") {
		t.Errorf("got %v", err)
	}
}

func TestAlertIsSentDespiteAZeroedPage(t *testing.T) {
	for _, table := range []string{"alerts", "outbox"} {
		t.Run(table, func(t *testing.T) {
			s, hook := startServer(t)
			s.AddArmed(robotSpec)
			zeroRootPage(s, table)
			s = s.Restart()
			if status, text := requestPage(s, "GET /healthz", "", nil); status != http.StatusServiceUnavailable || !strings.Contains(text, "damaged") {
				t.Errorf("got %d %s", status, text)
			}
			expectOnPage(s, "/", "The database is damaged; restore a backup.")
			attack := st.Cycles(t, 2, 3, 3)
			s.Begin("arm", attack.Header)
			s.Push("arm", attack.Samples)
			testenv.WaitUntil(t, "both messages", func() bool { return len(hook.Of(domain.MessageBlind)) == 1 && len(hook.Of(domain.MessageAlert)) > 0 })
		})
	}
}

func TestCorruptModelIsRepairedByUploadingIt(t *testing.T) {
	s, _ := startServer(t)
	s.AddArmed(robotSpec)
	alertID := s.Record("arm", st.Cycles(t, 3, 3, 3)).Findings[0].ID
	directory, modelID := datadir.Directory(s.Config.Data), st.Call[machines.Machine](s.Client, "GET /machines/arm", nil).Model
	testenv.Check(t, errors.Join(s.Close(), os.WriteFile(directory.ModelPath(modelID), []byte("{}"), 0o600), os.RemoveAll(directory.Path(datadir.NATS))))
	s = s.Restart()
	waitForMachine(s, "arm", func(m machines.Machine) bool { return strings.Contains(m.Problem, "damaged") })
	expectOnPage(s, "/alerts/"+alertID, "Acknowledge")
	s.Do("POST /models", st.Model(t, recording.Robot))
	waitForMachine(s, "arm", func(m machines.Machine) bool { return m.Problem == "" })
	if run := s.Record("arm", st.Cycles(t, 4, 3, 3)); run.Assessment.Verdict != detect.Tampered {
		t.Errorf("got %+v", run.Assessment)
	}
}

func TestIdleHubDoesNotWriteItsDatabase(t *testing.T) {
	s, _ := startServer(t)
	s.AddArmed(robotSpec)
	s.Record("arm", st.Cycles(t, 3, 5, 0))
	runMaintenance := func() []byte {
		testenv.Check(t, errors.Join(s.Hub.Runs.Flush(), s.Hub.Runs.TrimStreams(t.Context()), s.Hub.ApplyRetention(t.Context())))
		return testenv.Must(os.ReadFile(datadir.Directory(s.Config.Data).Path(datadir.Database + "-wal")))
	}
	time.Sleep(time.Second) // A message about the run may still be in the outbox.
	before := runMaintenance()
	time.Sleep(3 * time.Second)
	if !bytes.Equal(before, runMaintenance()) {
		t.Error("the write-ahead log has changed")
	}
}

func TestNewPrinterIsCheckedFromPriors(t *testing.T) {
	s, hook := startServer(t)
	s.Do("POST /machines", st.JSON(printerSpec))
	untouched := s.Record("ender", st.Print(t, 4, printsim.Attack{}))
	s.AssertMatchesCheck(untouched.ID)
	expectMessages(s, hook, domain.MessageAlert, 0)
	expectOnPage(s, "/runs/"+untouched.ID, "would have been caught")
	if run := s.Record("ender", st.Print(t, 5, st.HotBed)); run.Assessment.Verdict != detect.Tampered || untouched.Assessment.Verdict != detect.Clean {
		t.Errorf("got %+v when untouched, and %+v with a hot bed", untouched.Assessment, run.Assessment)
	}
	if stored := st.Call[store.List[store.Model]](s.Client, "GET /models", nil); stored.Total != 0 {
		t.Errorf("the prior is listed: %+v", stored)
	}
}

func TestDoctorRestartsAfterAURLIsCorrected(t *testing.T) {
	s, _ := startServer(t)
	shelly, _ := fake.Named("shelly")
	for _, route := range []string{"POST /machines", "PUT /machines/ender"} {
		m := st.Call[machines.Machine](s.Client, route, st.JSON(store.MachineSpec{ID: "ender", Devices: []string{testenv.Must(shelly.Serve(t.Context(), fake.NewMachine()))}}))
		if response := s.Do("POST /machines/ender/doctor?seconds=0.5", nil); !bytes.Contains(response, []byte(m.Devices[0])) {
			t.Errorf("after %s the doctor reports %s, expected the device %s", route, response, m.Devices[0])
		}
		requestPage(s, "POST /machines/ender/examine", "application/x-www-form-urlencoded", nil)
		expectOnPage(s, "/machines/ender/setup", "The doctor is listening")
	}
}
