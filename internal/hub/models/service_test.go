package models

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/runs"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/storetest"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

// fixture is a service with one printer. Its trainings run synchronously, and panic.
type fixture struct {
	Service
	row store.Machine
}

func (f *fixture) Row(string) (store.Machine, error)    { return f.row, nil }
func (*fixture) RepublishModel(context.Context, string) {}
func (f *fixture) UpdateRow(_ context.Context, _, _, _ string, change func(store.Tx, *store.Machine) error) error {
	return f.Store.Update(func(tx store.Tx) error { return change(tx, &f.row) })
}

type panickingRuns struct{ *runs.Service }

func (panickingRuns) Load(context.Context, store.Run, int) (recording.Run, error) {
	panic("index out of range")
}

func newFixture(t *testing.T, run store.Run) *fixture {
	f := &fixture{row: store.Machine{ID: "m", Kind: recording.Printer}}
	f.Service = Service{Store: storetest.Open(t), Log: slog.New(slog.DiscardHandler), Machines: f, Runs: panickingRuns{}}
	f.Go = func(task func(context.Context)) { task(t.Context()) }
	run.ID, run.Machine, run.Good = "run", "m", true
	testenv.Check(t, f.Store.Update(func(tx store.Tx) error {
		return errors.Join(tx.PutRun(run), tx.PutModel(store.Model{ID: "own", Machine: "m", Kind: recording.Printer}),
			tx.PutModel(store.Model{ID: "foreign", Machine: "other", Kind: recording.Printer}))
	}))
	return f
}

func TestPanicFailsOnlyItsTraining(t *testing.T) {
	f := newFixture(t, store.Run{Ended: time.Now()})
	for range 2 { // The second would block if the first had kept a lock.
		testenv.Must(f.Train(t.Context(), "m", TrainingRequest{}))
		if training := testenv.Must(f.Training("m")); training.State != TrainingFailed || !strings.Contains(training.Error, "index out of range") {
			t.Errorf("got %+v", training)
		}
	}
	testenv.Check(t, f.Arm(t.Context(), "m", "own"))
	if training := testenv.Must(f.Training("m")); training.State != NoTraining {
		t.Errorf("after another model was chosen, got %+v", training)
	}
}

func TestPrintUnderWayIsRefusedInsteadOfSkipped(t *testing.T) {
	_, err := newFixture(t, store.Run{}).Train(t.Context(), "m", TrainingRequest{})
	if domain.Status(err) != http.StatusConflict || !strings.Contains(err.Error(), "has not ended") {
		t.Errorf("got %v", err)
	}
}

func TestAnotherPrintersModelIsRefused(t *testing.T) {
	f := newFixture(t, store.Run{})
	if err := f.Arm(t.Context(), "m", "foreign"); !errors.Is(err, ErrForeignModel) || f.row.Model != "" {
		t.Errorf("got %v and %+v", err, f.row)
	}
}

func TestRunThatTrainingLeftOutIsNotCalledUsed(t *testing.T) {
	trained := store.Model{Runs: []string{"used", "outlier"}, Description: detect.Description{LeftOut: []detect.LeftOut{{Run: 1, Reason: "It disagrees."}}}}
	for id, expectedReason := range map[string]string{"used": "", "outlier": "It disagrees.", "other": ""} {
		if isUsed, reason := trained.UsedRun(id); isUsed != (id == "used") || reason != expectedReason {
			t.Errorf("%s: got %v, %q", id, isUsed, reason)
		}
	}
}
