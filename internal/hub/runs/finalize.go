package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
	"github.com/tellwatt/tellwatt/internal/syncutil"
	"github.com/tellwatt/tellwatt/recording"
)

func (s *Service) finalizeRuns(ctx context.Context) error {
	runs, errs := s.Store.EndedRuns()
	for _, run := range runs {
		if err := s.finalizeRun(ctx, run); err != nil && ctx.Err() == nil {
			errs = errors.Join(errs, fmt.Errorf("run %s: %w", run.ID, err))
		}
	}
	if errs != nil {
		// A full disk is the likely cause, and each attempt writes a whole recording.
		syncutil.Sleep(ctx, 5*time.Second)
	}
	return errs
}

func (s *Service) finalizeRun(ctx context.Context, run store.Run) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if !run.Recorded {
		draft, err := s.writeDraft(ctx, run)
		if err != nil {
			return err
		}
		size, err := s.Directory.CommitDraft(draft, run.ID)
		if err != nil {
			return errors.Join(err, draft.Remove())
		}
		order := s.readOrder(run.ID)
		err = s.Store.Update(func(tx store.Tx) error {
			return updateRun(tx, run.ID, func(stored *store.Run) {
				stored.Recorded, stored.Stored, stored.Bytes = true, time.Now().UTC(), size
				stored.Order = cmp.Or(stored.Order, order)
				run = *stored
			})
		})
		if err != nil {
			return err
		}
	}
	if run.Assessment == nil {
		return nil
	}
	s.recordMu.Lock()
	defer s.recordMu.Unlock()
	if err := errors.Join(s.Store.DropChunks(run.ID), s.sealRecording(run.ID)); err != nil {
		return err
	}
	return s.Store.Update(func(tx store.Tx) error {
		return upsertRun(tx, run.ID, "", func(run *store.Run) error {
			// Only now has each stream delivered all of the run's notices.
			run.Sealed = true
			return s.reportInconclusive(tx, run)
		})
	})
}

// writeDraft writes the recording of what the database holds of a run.
func (s *Service) writeDraft(ctx context.Context, run store.Run) (datadir.RunDirectory, error) {
	header, err := run.Header.Header(func(hash string) (*gcode.Job, error) {
		job, err := s.Bus.Jobs(run.Intake.Collector).OpenJob(ctx, hash, s.Directory.Path(datadir.Scratch))
		if errors.Is(err, bus.ErrUnusable) {
			s.Log.Warn("a run is stored without its job", "run", run.ID, "error", err)
			return nil, nil
		}
		return job, err
	})
	if err != nil {
		return "", err
	}
	return s.Directory.WriteDraft(header, s.readSamples(ctx, run))
}

func (s *Service) readSamples(ctx context.Context, run store.Run) iter.Seq2[*recording.Sample, error] {
	return func(yield func(*recording.Sample, error) bool) {
		filter := bus.SampleFilter{Header: run.Header}
		for chunk, err := range s.Store.Chunks(run.ID) {
			if err = errors.Join(err, ctx.Err()); err != nil {
				yield(nil, err)
				return
			}
			for sample := range bus.Samples(chunk).All {
				if filter.Admit(sample) && !yield(sample, nil) {
					return
				}
			}
		}
	}
}
