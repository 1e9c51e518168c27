package alerts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/storetest"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

// fixture is a service with one machine, whose collector gives commandResult to every command.
type fixture struct {
	Service
	t             *testing.T
	row           store.Machine
	notifier      storetest.Notifier
	commandResult string
}

func (f *fixture) Row(string) (store.Machine, error) { return f.row, nil }
func (f *fixture) CurrentValues(string) []bus.Value  { return nil }
func (f *fixture) SendCommand(context.Context, bus.Command) (json.RawMessage, error) {
	return json.RawMessage(f.commandResult), nil
}

var testRun = store.Run{ID: "run", Machine: "m", Model: "model"}

func newFixture(t *testing.T, kind recording.Kind) *fixture {
	f := &fixture{t: t, row: store.Machine{ID: "m", Kind: kind, Armed: true, Pause: true}}
	f.Service = Service{Store: storetest.Open(t), Log: slog.New(slog.DiscardHandler), Notifier: &f.notifier, Machines: f}
	testenv.Check(t, f.Store.Update(func(tx store.Tx) error { return errors.Join(tx.PutRun(testRun), tx.PutModel(store.Model{ID: "model"})) }))
	return f
}

func (f *fixture) applyFindings(findings bus.Findings) {
	testenv.Check(f.t, f.Store.Update(func(tx store.Tx) error {
		_, err := f.Raise(tx, f.row, testRun, findings)
		return err
	}))
}

func (f *fixture) raiseAlert(cause detect.Cause, seconds float64) Alert {
	id := fmt.Sprint(cause, seconds)
	f.applyFindings(bus.Findings{Alerts: []detect.Alert{{ID: id, Cause: cause, Time: seconds}}, Released: time.Now()})
	return f.getAlert(id)
}

func (f *fixture) getAlert(id string) Alert { return testenv.Must(f.Get(id)) }

func (f *fixture) contextOf(user string) context.Context {
	return auth.WithToken(f.t.Context(), store.Token{Name: user})
}

func (f *fixture) expectAlertMessages(expected int) {
	f.t.Helper()
	if messages := f.notifier.Messages(domain.MessageAlert); len(messages) != expected {
		f.t.Errorf("got messages %+v, expected %d", messages, expected)
	}
}

func TestAlertJoinsOnlyAnOpenIncidentOfItsCause(t *testing.T) {
	for _, kind := range []recording.Kind{recording.Printer, recording.Robot} {
		f := newFixture(t, kind)
		first, repeated, otherCause := f.raiseAlert(detect.Bed, 1), f.raiseAlert(detect.Bed, 2), f.raiseAlert(detect.Timing, 3)
		if repeated.Incident != first.ID || otherCause.Incident != otherCause.ID || first.Pause == "" || otherCause.Pause != "" {
			t.Errorf("%s: got %+v, %+v and %+v", kind, first, repeated, otherCause)
		}
		f.raiseAlert(detect.Bed, 1)
		f.expectAlertMessages(2)

		testenv.Must(f.MarkFalseAlarm(f.contextOf("ann"), first.ID, CloseRequest{}))
		testenv.Must(f.Acknowledge(f.contextOf("ann"), otherCause.ID, CloseRequest{}))
		later := f.raiseAlert(detect.Bed, 4)
		if later.State != store.AlertOpen || later.ClosedBy != "" || (later.Pause != "") != (kind == recording.Robot) {
			t.Errorf("%s: after the incident was closed, got %+v", kind, later)
		}
		f.expectAlertMessages(3)
	}
}

func TestStaleCloseKeepsNotesAndUnseenAlerts(t *testing.T) {
	f := newFixture(t, recording.Robot)
	seen, unseen := f.raiseAlert(detect.Path, 1), f.raiseAlert(detect.Path, 2)
	request := CloseRequest{Note: "gripper bent", LastSeen: seen.ID}
	for range 2 {
		testenv.Must(f.Acknowledge(f.contextOf("ann"), seen.ID, request))
	}
	if unseen = f.getAlert(unseen.ID); unseen.State != store.AlertOpen || unseen.Incident != unseen.ID {
		t.Errorf("the unseen alert is %+v", unseen)
	}
	f.expectAlertMessages(2)
	if _, err := f.Acknowledge(f.contextOf("bob"), seen.ID, CloseRequest{}); domain.Status(err) != http.StatusConflict || f.getAlert(seen.ID).ClosedBy != "ann" {
		t.Errorf("a second acknowledgement gave %v", err)
	}
	reclassified := testenv.Must(f.MarkFalseAlarm(f.contextOf("bob"), seen.ID, CloseRequest{Note: "it was straight"}))
	if reclassified.Note != "ann: gripper bent\nbob: it was straight" || reclassified.State != store.AlertFalseAlarm {
		t.Errorf("got %+v", reclassified)
	}
}

func TestAlarmShowsTheNewestIncident(t *testing.T) {
	f := newFixture(t, recording.Printer)
	f.raiseAlert(detect.Bed, 1)
	newest := f.raiseAlert(detect.Timing, 2)
	f.raiseAlert(detect.Timing, 3)
	if alarm := testenv.Must(f.Store.Alarms())["m"]; alarm.Alert != newest.ID || alarm.Count != 3 || alarm.Run != testRun.ID {
		t.Errorf("got %+v", alarm)
	}
}

func TestRevisionChangesOnlySizeAndMessage(t *testing.T) {
	f := newFixture(t, recording.Printer)
	id := f.raiseAlert(detect.Bed, 1).ID
	testenv.Must(f.Acknowledge(f.contextOf("ann"), id, CloseRequest{}))
	f.applyFindings(bus.Findings{Revisions: []detect.Alert{{ID: id, Size: 10, Message: "10 °C"}}})
	if alert := f.getAlert(id); alert.Size != 10 || alert.Message != "10 °C" || alert.ClosedBy != "ann" || alert.Cause != detect.Bed {
		t.Errorf("got %+v", alert)
	}
	f.expectAlertMessages(1)
}

func TestQueuedPauseIsPendingUntilThePrinterReportsIt(t *testing.T) {
	f := newFixture(t, recording.Printer)
	f.commandResult = bus.PausePending
	id := f.raiseAlert(detect.Bed, 1).ID
	ctx, cancel := context.WithCancel(t.Context())
	var sender sync.WaitGroup
	defer sender.Wait()
	defer cancel()
	sender.Go(func() { f.SendPauses(ctx) })
	testenv.WaitUntil(t, "the message", func() bool { return len(f.notifier.Messages(domain.MessagePause)) == 1 })
	if title := f.notifier.Messages(domain.MessagePause)[0].Title; f.getAlert(id).Pause != store.PausePending || !strings.Contains(title, "pending") {
		t.Errorf("got %q and %+v", title, f.getAlert(id))
	}
	testenv.Check(t, f.Store.Update(func(tx store.Tx) error { return f.HandlePauseNotice(tx, testRun) }))
	if state := f.getAlert(id).Pause; state != store.PauseReported {
		t.Errorf("got %s", state)
	}
}
