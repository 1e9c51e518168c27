package server_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/alerts"
	"github.com/tellwatt/tellwatt/internal/hub/machines"
	"github.com/tellwatt/tellwatt/internal/hub/models"
	"github.com/tellwatt/tellwatt/internal/hub/notify"
	"github.com/tellwatt/tellwatt/internal/hub/runs"
	st "github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/printsim"
)

var (
	ender = store.MachineSpec{ID: "ender", Kind: recording.Printer}
	arm   = store.MachineSpec{ID: "arm", Kind: recording.Robot}
	clean printsim.Attack
)

type runResponse struct{ Run string }

func addHook(c st.Client, id string) *st.Webhook {
	hook := st.NewWebhook(c.T)
	c.Do("PUT /sinks/"+id, st.JSON(map[string]string{"url": hook.URL}))
	return hook
}

// waitForEmptyOutbox waits until all that has been posted is delivered.
func waitForEmptyOutbox(c st.Client) {
	testenv.WaitUntil(c.T, "the outbox to empty", func() bool {
		return !slices.ContainsFunc(st.Call[[]notify.Sink](c, "GET /sinks", nil), func(s notify.Sink) bool { return s.Waiting > 0 })
	})
}

func waitForState(c st.Client, id string, state machines.State) (machine machines.Machine) {
	c.T.Helper()
	testenv.WaitUntil(c.T, id+" to be "+string(state), func() bool {
		machine = st.Call[machines.Machine](c, "GET /machines/"+id, nil)
		return machine.State == state
	})
	return machine
}

func uploadJob(c st.Client, run recording.Run) {
	text, err := io.ReadAll(run.Job.Text())
	testenv.Check(c.T, err)
	c.Do("POST /jobs?name=part.gcode", text)
}

// pushPrint plays a print through the API alone.
func pushPrint(s *st.Server, run recording.Run) runs.Run {
	begun := st.Call[runResponse](s.Client, "POST /machines/ender/run", []byte(`{"job": "part.gcode"}`))
	for _, part := range st.Parts(run.Samples, 3000) {
		s.Do("POST /machines/ender/samples", st.PushBody(part))
	}
	s.Do("POST /machines/ender/run/end", nil)
	return s.WaitForSignedRun(begun.Run)
}

func TestRecordTrainAlertAndRetrain(t *testing.T) {
	t.Parallel()
	s := st.Start(t, st.Config(t))
	hook := addHook(s.Client, "phone")
	s.Do("POST /machines", []byte(`{"name": "Ender", "kind": "printer"}`))
	s.Do("POST /machines/ender/disarm", nil)
	waitForState(s.Client, "ender", machines.Learning)
	uploadJob(s.Client, st.Print(t, 1, clean))
	for seed := range uint64(3) {
		run := pushPrint(s, st.Print(t, seed+1, clean))
		if run.Assessment.Verdict != detect.Inconclusive {
			t.Fatalf("a run that nothing watched is %s", run.Assessment.Verdict)
		}
		s.Do("PATCH /runs/"+run.ID, []byte(`{"good": true}`))
	}
	first := s.Train("ender", models.TrainingRequest{})
	if learned := st.Call[store.Model](s.Client, "GET /models/"+first.Model, nil); len(learned.Runs) != 3 || len(learned.Description.Learned) == 0 {
		t.Fatalf("%+v gave %+v", first, learned)
	}
	waitForState(s.Client, "ender", machines.Idle)

	good, bad := pushPrint(s, st.Print(t, 4, clean)), pushPrint(s, st.Print(t, 5, st.HotBed))
	s.AssertMatchesCheck(good.ID)
	s.AssertMatchesCheck(bad.ID)
	if good.Assessment.Verdict != detect.Clean || bad.Assessment.Verdict != detect.Tampered {
		t.Fatalf("the good print is %+v and the bad one %+v", good.Assessment, bad.Assessment)
	}
	waitForEmptyOutbox(s.Client)
	alarm := waitForState(s.Client, "ender", machines.Alarm).Alarm
	if notified := hook.Of(domain.MessageAlert); len(notified) != 1 || notified[0].ID != alarm.Alert || notified[0].Link != s.URL+"/alerts/"+alarm.Alert {
		t.Fatalf("%d alerts made the messages %+v", alarm.Count, notified)
	}
	if page := s.Do("GET /runs/"+bad.ID+"/report", nil); !bytes.Contains(bytes.ToLower(page), []byte("tampered")) {
		t.Error("the report does not give the verdict")
	}

	closed := st.Call[alerts.Alert](s.Client, "POST /alerts/"+alarm.Alert+"/false-alarm", []byte(`{"note": "new bed"}`))
	if closed.State != store.AlertFalseAlarm || closed.ClosedBy != "admin" || len(closed.Plot) == 0 || closed.Advice == "" {
		t.Errorf("the closed alert: %+v with %d points", closed.Alert, len(closed.Plot))
	}
	waitForState(s.Client, "ender", machines.Idle)
	waitForEmptyOutbox(s.Client)
	if cleared := hook.Of(domain.MessageCleared); len(cleared) != 1 {
		t.Errorf("cleared: %+v", cleared)
	}

	s.Do("PATCH /runs/"+good.ID, []byte(`{"good": true}`))
	second := st.Call[store.Model](s.Client, "GET /models/"+s.Train("ender", models.TrainingRequest{}).Model, nil)
	if p := second.Preview; len(p) != 5 || p[0].Run != bad.ID || p[0].After != detect.Tampered || p[0].Trained || !p[1].Trained {
		t.Errorf("the preview: %+v", p)
	}
	if undone := st.Call[machines.Machine](s.Client, "POST /machines/ender/undo-training", nil); undone.Model != first.Model || !undone.Armed {
		t.Errorf("after the undo: %+v", undone)
	}
	var actions []string
	for _, entry := range st.Call[store.List[store.AuditEntry]](s.Client, "GET /audit?machine=ender", nil).Items {
		actions = append(actions, entry.Action)
	}
	for _, action := range []string{"add machine", "train", "mark as false alarm", "undo training"} {
		if !slices.Contains(actions, action) {
			t.Errorf("the audit log lacks %q: %q", action, actions)
		}
	}
}

func TestRestartInMidPrintChangesNothing(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	s := st.Start(t, st.Config(t))
	hook := addHook(s.Client, "phone")
	s.AddArmed(ender)
	run := st.Print(t, 5, st.HotBed)
	id := s.Begin("ender", run.Header)
	for _, part := range st.Parts(run.Samples, len(run.Samples)/3+1) {
		s.Push("ender", part)
		s = s.Restart()
		var again runs.PushResult
		testenv.WaitUntil(t, "the hub to catch up", func() bool {
			status, responseBody, _ := s.Try("POST /machines/ender/samples", st.PushBody(part[len(part)-5:]))
			return status == http.StatusOK && json.Unmarshal(responseBody, &again) == nil
		})
		if again.Accepted != 0 || again.Run != id {
			t.Fatalf("a repeated push gave %+v", again)
		}
	}
	s.End("ender")
	waitForEmptyOutbox(s.Client)
	if stored := s.AssertMatchesCheck(id); len(stored.Samples) != len(run.Samples) || len(hook.Of(domain.MessageAlert)) == 0 {
		t.Errorf("%d of %d samples, and %d messages", len(stored.Samples), len(run.Samples), len(hook.Of(domain.MessageAlert)))
	}
}

// The attack lasts only for the cycle that the cut between two runs goes through.
func TestRobotIsWatchedAcrossRuns(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	s := st.Start(t, st.Config(t))
	hook := addHook(s.Client, "phone")
	s.AddArmed(arm)
	whole := st.Cycles(t, 2, 10, 1)
	file, err := model.Unmarshal(st.Model(t, recording.Robot))
	testenv.Check(t, err)
	unbroken, err := detect.CheckRun(file, whole)
	testenv.Check(t, err)
	cut := slices.IndexFunc(whole.Samples, func(s recording.Sample) bool { return s.Time >= unbroken.Alerts[0].Time })

	waitForState(s.Client, "arm", machines.Idle)
	first := s.Record("arm", recording.Run{Header: whole.Header, Samples: whole.Samples[:cut]})
	s = s.Restart()
	s.BeginAs("arm", runs.RunStart{Layout: whole.Layout, Continues: true})
	s.Push("arm", whole.Samples[cut:])
	second := s.End("arm")
	s.AssertMatchesCheck(first.ID)
	s.AssertMatchesCheck(second.ID)
	waitForEmptyOutbox(s.Client)
	if f := second.Findings; len(f) == 0 || !f[0].Carried || f[0].Time != unbroken.Alerts[0].Time || len(hook.Of(domain.MessageAlert)) != 1 {
		t.Errorf("the second run has %+v, and there were %d messages", f, len(hook.Of(domain.MessageAlert)))
	}
}

func TestUnannouncedWorkCannotBeMarkedAsGood(t *testing.T) {
	t.Parallel()
	c := st.Config(t)
	db, err := store.Open(t.Context(), datadir.Directory(c.Data).Path(datadir.Database))
	testenv.Check(t, err)
	testenv.Check(t, db.Update(func(tx store.Tx) error {
		_, err := tx.AddNotice("r", detect.Notice{Kind: "unannounced"})
		return errors.Join(err, tx.PutRun(store.Run{ID: "r", Sealed: true}))
	}))
	testenv.Check(t, db.Close())
	if status, responseBody, _ := st.Start(t, c).Try("PATCH /runs/r", []byte(`{"good": true}`)); status != http.StatusConflict {
		t.Errorf("%d %s", status, responseBody)
	}
}

func TestFirstAlertClearsGoodMark(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	s := st.Start(t, st.Config(t))
	s.AddArmed(arm)
	run := st.Cycles(t, 2, 3, 3)
	id := s.Begin("arm", run.Header)
	testenv.WaitUntil(t, "the mark", func() bool { return s.Hub.Runs.MarkGood(t.Context(), id, true) == nil })
	s.Push("arm", run.Samples)
	if ended := s.End("arm"); ended.Alerts == 0 || ended.Good {
		t.Errorf("the next training would learn from %+v", ended.Run)
	}
}

func TestRetrainingKeepsTheArmAndProgram(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	s := st.Start(t, st.Config(t))
	s.AddPushed("arm", recording.Robot)
	testenv.Check(t, s.Hub.Runs.MarkGood(t.Context(), s.Record("arm", st.Cycles(t, 1, 30, 0)).ID, true))
	first := s.Train("arm", models.TrainingRequest{Robot: "abb-irb140", Program: "pick"})
	if again := s.Train("arm", models.TrainingRequest{}); first.Model == "" || again.Model != first.Model {
		t.Errorf("%+v, and then %+v", first, again)
	}
	afresh := s.Train("arm", models.TrainingRequest{Afresh: true, Preview: true})
	if m, _ := s.Hub.Machines.Get("arm"); afresh.Model == first.Model || m.Model != first.Model {
		t.Errorf("the preview made %+v, and the machine has %s", afresh, m.Model)
	}
}

func TestMaintenanceAndDisarmingSendNoMessage(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	s := st.Start(t, st.Config(t))
	hook := addHook(s.Client, "phone")
	s.AddArmed(arm)
	s.Do("PUT /machines/arm/maintenance", []byte(`{"minutes": 60, "reason": "new gripper"}`))
	if run := s.Record("arm", st.Cycles(t, 2, 3, 3)); run.Assessment.Verdict != detect.Tampered || !run.Findings[0].Muted {
		t.Errorf("in maintenance: %+v", run)
	}
	_, err := s.Hub.Machines.SetMaintenance(t.Context(), "arm", time.Millisecond, "nearly done")
	testenv.Check(t, err)
	testenv.WaitUntil(t, "maintenance to expire", func() bool { m, _ := s.Hub.Machines.Get("arm"); return m.Maintenance.Until.IsZero() })

	s.Do("POST /machines/arm/disarm", nil)
	if run := s.Record("arm", st.Cycles(t, 3, 3, 3)); run.Assessment.Verdict != detect.Inconclusive {
		t.Errorf("disarmed: %+v", run.Assessment)
	}
	s.Do("POST /machines/arm/arm", nil)
	last := s.Record("arm", st.Cycles(t, 4, 3, 3))
	waitForEmptyOutbox(s.Client)
	if notified := hook.Of(domain.MessageAlert); len(notified) != 1 || notified[0].Run != last.ID {
		t.Errorf("messages: %+v", notified)
	}
}

func TestFailingSinkDelaysNoOtherAndCatchesUpAfterARestart(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	s := st.Start(t, st.Config(t))
	failing, working := addHook(s.Client, "a-failing"), addHook(s.Client, "b-working")
	failing.Down.Store(true)
	s.AddArmed(arm)
	s.Record("arm", st.Cycles(t, 2, 3, 3))
	testenv.WaitUntil(t, "one sink to work and the other to show its problem", func() bool {
		sinks := st.Call[[]notify.Sink](s.Client, "GET /sinks", nil)
		return strings.Contains(sinks[0].Problem, "503") && sinks[0].Waiting == 1 && sinks[1].Waiting == 0
	})
	s = s.Restart()
	failing.Down.Store(false)
	waitForEmptyOutbox(s.Client)
	if late, prompt := failing.Of(domain.MessageAlert), working.Of(domain.MessageAlert); len(late) != 1 || len(prompt) != 1 || late[0].ID != prompt[0].ID {
		t.Errorf("one got %+v and the other %+v", late, prompt)
	}
}

func TestAcknowledgingDoesNotHideThatASinkRefuses(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	s := st.Start(t, st.Config(t))
	chat := httptest.NewServer(http.NotFoundHandler())
	defer chat.Close()
	s.Do("PUT /sinks/chat", st.JSON(map[string]string{"url": "slack+" + chat.URL + "/revoked"}))
	s.AddArmed(arm)
	s.Do("POST /alerts/"+s.Record("arm", st.Cycles(t, 2, 3, 3)).Findings[0].ID+"/acknowledge", nil)
	waitForEmptyOutbox(s.Client)
	if sink := st.Call[[]notify.Sink](s.Client, "GET /sinks", nil)[0]; !strings.Contains(sink.Problem, "404") || !sink.LastSent.IsZero() {
		t.Errorf("a sink that has had no message shows as %+v", sink)
	}
}

func TestRetentionKeepsAlertedAndGoodRuns(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	s := st.Start(t, st.Config(t))
	s.AddArmed(arm)
	alerted, good := s.Record("arm", st.Cycles(t, 2, 3, 3)), s.Record("arm", st.Cycles(t, 3, 5, 0))
	older, newer := s.Record("arm", st.Cycles(t, 4, 5, 0)), s.Record("arm", st.Cycles(t, 5, 5, 0))
	testenv.Check(t, s.Hub.Runs.MarkGood(t.Context(), good.ID, true))
	left := func(settings store.Settings) (ids []string) {
		s.Do("PUT /settings", st.JSON(settings))
		testenv.Check(t, s.Hub.ApplyRetention(t.Context()))
		for _, run := range st.Call[store.List[store.Run]](s.Client, "GET /runs", nil).Items {
			ids = append(ids, run.ID)
		}
		return ids
	}
	room := float64(alerted.Bytes+good.Bytes+newer.Bytes+older.Bytes/2) / 1e9
	if got := left(store.Settings{KeepDays: 1, KeepGigabytes: room}); !slices.Equal(got, []string{newer.ID, good.ID, alerted.ID}) {
		t.Errorf("by size, %q are left", got)
	}
	testenv.WaitUntil(t, "retention by age", func() bool { return len(left(store.Settings{KeepDays: 1e-9, KeepGigabytes: 1})) == 2 })
	if directories, _ := os.ReadDir(datadir.Directory(s.Config.Data).Path(datadir.Runs)); len(directories) != 2 {
		t.Errorf("the directories %v are left", directories)
	}
}

func TestRetentionDeletesOnlyModelsThatNothingNeeds(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	s := st.Start(t, st.Config(t))
	directory := datadir.Directory(s.Config.Data)
	// Each is the same model, in other bytes.
	upload := func(spaces int) string {
		return st.Call[store.Model](s.Client, "POST /models", slices.Concat(st.Model(t, recording.Robot), bytes.Repeat([]byte(" "), spaces))).ID
	}
	s.AddArmed(arm)
	run := s.Record("arm", st.Cycles(t, 2, 12, 0))
	base, unused, uploadedAgain := upload(1), upload(2), upload(3)
	adapted := s.Train("arm", models.TrainingRequest{Runs: []string{run.ID}, From: base, Program: "other", Preview: true}).Model
	var armed []string
	for i := range 22 {
		armed = append(armed, upload(4+i))
		s.Do("POST /machines/arm/arm", st.JSON(map[string]string{"model": armed[i]}))
	}
	for _, id := range append([]string{run.Model, base, unused, uploadedAgain}, armed...) {
		testenv.Check(t, os.Chtimes(directory.ModelPath(id), time.Time{}, time.Now().AddDate(0, 0, -91)))
	}
	upload(3)
	testenv.Check(t, s.Hub.ApplyRetention(t.Context()))

	expected := append([]string{run.Model, base, adapted, uploadedAgain}, armed[1:]...)
	files, _ := os.ReadDir(directory.Path(datadir.Models))
	if listed, _ := s.Hub.Models.List(store.Page{}); listed.Total != len(expected) || len(files) != len(expected)+1 { // The prior has a file too.
		t.Errorf("%d models and %d files are left, expected %d", listed.Total, len(files), len(expected))
	}
	for _, id := range expected {
		s.Do("GET /models/"+id+"/file", nil)
	}
	s.AssertMatchesCheck(run.ID)
}

func TestOrderlyStopRepeatsNoMessage(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	var received atomic.Int32
	slow := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		received.Add(1)
		time.Sleep(500 * time.Millisecond)
	}))
	defer slow.Close()
	s := st.Start(t, st.Config(t))
	s.Do("PUT /sinks/chat", st.JSON(map[string]string{"url": slow.URL + "/hook"}))
	s.AddArmed(arm)
	run := st.Cycles(t, 2, 3, 3)
	s.Begin("arm", run.Header)
	s.Push("arm", run.Samples)
	testenv.WaitUntil(t, "the message to be on its way", func() bool { return received.Load() > 0 })
	if waitForEmptyOutbox(s.Restart().Client); received.Load() != 1 {
		t.Errorf("it was sent %d times", received.Load())
	}
}

func TestAcknowledgedRunStillShowsItsAlert(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	s := st.Start(t, st.Config(t))
	s.AddArmed(ender)
	run := st.Print(t, 5, st.HotBed)
	s.Begin("ender", run.Header)
	s.Push("ender", run.Samples[:len(run.Samples)*9/10])
	testenv.WaitUntil(t, "the machine to recall its alert", func() bool {
		m := st.Call[machines.Machine](s.Client, "GET /machines/ender", nil)
		if m.State == machines.Alarm {
			s.Do("POST /alerts/"+m.Alarm.Alert+"/acknowledge", nil)
		}
		return strings.Contains(m.Detail, "has had an alert")
	})
}

func TestMachineDeletedInMidRunKeepsItsHistoryAndCanComeBack(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	s := st.Start(t, st.Config(t))
	s.AddArmed(arm)
	run := st.Cycles(t, 2, 3, 3)
	id := s.Begin("arm", run.Header)
	s.Push("arm", run.Samples)
	waitForState(s.Client, "arm", machines.Alarm)
	testenv.WaitUntil(t, "the run", func() bool { stored, _ := s.Hub.Runs.Get(id); return stored.Header.Kind != "" })
	s.Do("DELETE /machines/arm", nil)
	if kept := s.WaitForSignedRun(id); kept.Assessment.Verdict != detect.Tampered || kept.Findings[0].State != store.AlertAcknowledged {
		t.Errorf("the run that was cut short: %+v", kept)
	}
	s.AddArmed(arm)
	waitForState(s.Client, "arm", machines.Idle)
	s.AssertMatchesCheck(s.Record("arm", st.Cycles(t, 3, 5, 0)).ID)
}

func TestHeartbeatIsPingedAndItsSecretHidden(t *testing.T) {
	t.Parallel()
	pinged := make(chan string, 10)
	watchdog := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { pinged <- r.URL.Path }))
	defer watchdog.Close()
	c := st.Config(t)
	c.Heartbeat = watchdog.URL + "/s3cret"
	s := st.Start(t, c)
	shown := st.Call[store.Settings](s.Client, "GET /settings", nil)
	shown.KeepDays = 5
	first := <-pinged
	s.Do("PUT /settings", st.JSON(shown))
	if second := <-pinged; first != "/s3cret" || second != first || strings.Contains(shown.Heartbeat, "s3cret") {
		t.Errorf("pinged %s and %s, and showed %s", first, second, shown.Heartbeat)
	}
	s.Config.Heartbeat = ""
	if after := st.Call[store.Settings](s.Restart().Client, "GET /settings", nil); after.Heartbeat != "" || after.KeepDays != 5 {
		t.Errorf("once the heartbeat has left the file: %+v", after)
	}
}
