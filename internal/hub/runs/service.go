// Package runs owns the runs, chunks and notices tables and the stream cursors. It turns the samples
// stream into chunks, then a recording on disk, then a signed record, and applies workers' findings.
//
// Each step is idempotent, and the streams keep what the database does not have yet, so the process
// may die at any time.
package runs

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
	"github.com/tellwatt/tellwatt/internal/store/signing"
	"github.com/tellwatt/tellwatt/internal/syncutil"
	"github.com/tellwatt/tellwatt/recording"
)

// Service manages runs. Set its exported fields before use.
type Service struct {
	Store     *store.Store
	Bus       *bus.Bus
	Directory datadir.Directory
	Key       signing.Key
	Log       *slog.Logger
	// OnAlert is given the delay from the release of the deciding samples to each stored alert.
	OnAlert func(time.Duration)

	Notifier interface {
		Enqueue(store.Tx, domain.Message) error
		SendDirectly(context.Context, domain.Message)
	}
	Machines interface {
		Row(id string) (store.Machine, error)
		Name(id string) string
		MonitorStatus(id string) bus.MonitorStatus
		ResolveTolerances(store.Machine) recording.Tolerances
		SetActiveRun(store.Run)
		UpdateHealth(collector string, reports []bus.Health)
		EnsureAssigned(context.Context, store.Machine) error
	}
	Alerts interface {
		Raise(store.Tx, store.Machine, store.Run, bus.Findings) (newCount int, err error)
		NewMessage(row store.Machine, run string, alert detect.Alert) domain.Message
		HandlePauseNotice(store.Tx, store.Run) error
		Replace(context.Context, store.Tx, store.Machine, store.Run, []detect.Alert) error
		DeleteForRun(tx store.Tx, run string) error
	}
	Jobs interface {
		List() ([]jobs.Entry, error)
		Find(nameOrID string) (*gcode.Job, string, error)
	}

	// lateJobAttempts holds, by run, when the newest job that ApplyLateJobs has tried was added.
	lateJobAttempts map[string]time.Time
	// recordMu is held from reading a run's row until its signed record is written.
	recordMu sync.Mutex
	recorder recorder
	findings findingsState
	pushers  pushers
	// runFinished announces that a run may be ready to be finalized.
	runFinished syncutil.Broadcaster
}

// Run is a run with its findings, oldest first.
type Run struct {
	store.Run
	Findings []store.Alert   `json:"findings" doc:"Its alerts"`
	Notices  []detect.Notice `json:"notices"`
}

// Run consumes both streams until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() { syncutil.Every(ctx, s.Log, "store samples", flushInterval, s.Flush) })
	group.Go(func() {
		syncutil.OnBroadcast(ctx, s.Log, "finalize runs", &s.runFinished, func() error { return s.finalizeRuns(ctx) })
	})
	group.Go(func() { s.consumeFindings(ctx) })
	s.consumeSamples(ctx)
}

// upsertRun is the only function that creates or writes a run's row. A missing row is created for
// machine, unless that is empty: either stream may be the first to mention a run.
func upsertRun(tx store.Tx, id, machine string, change func(*store.Run) error) error {
	run, err := tx.Run(id)
	if errors.Is(err, domain.ErrNotFound) && machine != "" {
		run, err = store.Run{ID: id, Machine: machine, Started: time.Now().UTC()}, nil
	}
	if err != nil {
		return err
	}
	if err := change(&run); err != nil {
		return err
	}
	return tx.PutRun(run)
}

// updateRun changes an existing run's row.
func updateRun(tx store.Tx, id string, change func(*store.Run)) error {
	return upsertRun(tx, id, "", func(run *store.Run) error {
		change(run)
		return nil
	})
}

// List returns the runs that match a filter, newest first.
func (s *Service) List(filter store.RunFilter) (store.List[store.Run], error) {
	return s.Store.Runs(filter)
}

// Get returns one run.
func (s *Service) Get(id string) (Run, error) {
	stored, err := s.Store.Run(id)
	if err != nil {
		return Run{}, err
	}
	alerts, alertsErr := s.Store.Alerts(store.AlertFilter{Run: id})
	notices, noticesErr := s.Store.Notices(id)
	slices.Reverse(alerts.Items)
	slices.SortStableFunc(notices, func(a, b detect.Notice) int { return cmp.Compare(a.Time, b.Time) })
	return Run{stored, alerts.Items, notices}, errors.Join(alertsErr, noticesErr)
}

func hasNotice(notices []detect.Notice, kind string) bool {
	return slices.ContainsFunc(notices, func(notice detect.Notice) bool { return notice.Kind == kind })
}

// MarkGood sets whether a run is good to train on. A later alert clears the mark.
func (s *Service) MarkGood(ctx context.Context, id string, isGood bool) error {
	run, err := s.Get(id)
	if err != nil {
		return err
	}
	action := "unmark run"
	if isGood {
		if action = "mark run as good"; hasNotice(run.Notices, "unannounced") {
			return domain.Conflict("the printer did not announce this work, so nothing can be learned from it")
		}
	}
	return auth.UpdateWithAudit(ctx, s.Store, action, run.Machine, run.Title(), func(tx store.Tx) error {
		return updateRun(tx, id, func(run *store.Run) { run.Good = isGood })
	})
}

// MarkTrained records that a model has learned from a run.
func (s *Service) MarkTrained(tx store.Tx, id string) error {
	return updateRun(tx, id, func(run *store.Run) { run.Trained = true })
}

// ReassignMachine moves a machine's runs to another ID.
func (s *Service) ReassignMachine(tx store.Tx, oldID, newID string) error {
	return tx.ReassignRuns(oldID, newID)
}

// Abandon ends a machine's unsealed runs, and gives those without a verdict an inconclusive one.
func (s *Service) Abandon(machine, reason string) error {
	s.recorder.mu.Lock()
	err := s.endOpenRun(machine)
	s.recorder.mu.Unlock()
	if err != nil {
		return err
	}
	return s.Store.Update(func(tx store.Tx) error {
		return s.abandonMatching(tx, reason, func(run store.Run) bool { return run.Machine == machine && run.Header.Kind != "" })
	})
}

func (s *Service) abandonMatching(tx store.Tx, reason string, matches func(store.Run) bool) error {
	tx.AfterCommit(s.runFinished.Broadcast)
	unsealed, err := tx.UnsealedRuns()
	for _, run := range unsealed {
		if matches(run) {
			err = errors.Join(err, updateRun(tx, run.ID, func(run *store.Run) { run.Abandon(reason) }))
		}
	}
	return err
}

// Delete deletes a run with its recording and alerts.
func (s *Service) Delete(ctx context.Context, id string) error {
	return s.deleteIf(id, func(tx store.Tx, run store.Run) (bool, error) {
		open, err := tx.Alerts(store.AlertFilter{Run: id, State: store.AlertOpen})
		if err != nil {
			return false, err
		}
		if !run.Sealed || open.Total > 0 {
			return false, domain.Conflict("a run can be deleted once it has ended and its alerts are closed")
		}
		return true, auth.Audit(ctx, tx, "delete run", run.Machine, run.Title())
	})
}

// DeleteExpired deletes the runs stored before a time, and the oldest ones beyond maxBytes.
func (s *Service) DeleteExpired(ctx context.Context, before time.Time, maxBytes int64) error {
	expired, err := s.Store.ExpiredRuns(before, maxBytes)
	for _, id := range expired {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		// Someone may have marked it as good meanwhile.
		err = errors.Join(err, s.deleteIf(id, func(_ store.Tx, run store.Run) (bool, error) { return !run.IsRetained(), nil }))
	}
	storedBytes, sizeErr := s.Store.StoredBytes()
	if storedBytes > maxBytes {
		s.Log.Warn("runs that only a person may delete fill keep_gigabytes, so no other run is kept; delete some, or raise it")
	}
	return errors.Join(err, sizeErr)
}

func (s *Service) deleteIf(id string, isDeletable func(store.Tx, store.Run) (bool, error)) error {
	var isDeleted bool
	err := s.Store.Update(func(tx store.Tx) error {
		run, err := tx.Run(id)
		if err != nil {
			return err
		}
		if isDeleted, err = isDeletable(tx, run); err != nil || !isDeleted {
			return err
		}
		return errors.Join(tx.DeleteRun(id), s.Alerts.DeleteForRun(tx, id))
	})
	if err != nil || !isDeleted {
		return err
	}
	return s.Directory.Run(id).Remove()
}
