package alerts

import (
	"net/http"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

func (f *fixture) RefreshRecord(string) error { return nil }

func TestOnlySelectedCausesPauseAndANewOnePausesAfterAResume(t *testing.T) {
	f := newFixture(t, recording.Printer)
	f.row.PauseCauses = []detect.Cause{detect.Bed, detect.Job, detect.Extrusion}
	fan, bed, whilePaused := f.raiseAlert(detect.Fan, 1), f.raiseAlert(detect.Bed, 2), f.raiseAlert(detect.Job, 3)
	if fan.Pause != "" || bed.Pause == "" || whilePaused.Pause != "" {
		t.Errorf("got pauses %q, %q and %q", fan.Pause, bed.Pause, whilePaused.Pause)
	}
	resumed := testRun
	resumed.Resumed = 10
	testenv.Check(t, f.Store.Update(func(tx store.Tx) error {
		_, err := f.Raise(tx, f.row, resumed, bus.Findings{Alerts: []detect.Alert{{ID: "new", Cause: detect.Extrusion, Time: 20}}, Released: time.Now()})
		return err
	}))
	if f.getAlert("new").Pause == "" {
		t.Error("a new cause after a resume did not pause")
	}
}

func TestAcceptanceIsFinalAndCoversOneChange(t *testing.T) {
	f := newFixture(t, recording.Printer)
	f.Runs = f
	accepted := testenv.Must(f.Accept(f.contextOf("ann"), f.raiseAlert(detect.Nozzle, 1).ID, CloseRequest{}))
	if accepted.State != store.AlertAccepted || accepted.ClosedBy != "ann" {
		t.Errorf("got %+v", accepted)
	}
	if _, err := f.Acknowledge(f.contextOf("bob"), accepted.ID, CloseRequest{}); domain.Status(err) != http.StatusConflict {
		t.Errorf("acknowledging it afterwards: %v", err)
	}
	if next := f.raiseAlert(detect.Nozzle, 60); next.State != store.AlertOpen || next.Pause == "" {
		t.Errorf("the next change: %+v", next)
	}
}
