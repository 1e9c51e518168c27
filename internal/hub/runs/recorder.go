package runs

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/syncutil"
	"github.com/tellwatt/tellwatt/recording"
)

const (
	// flushInterval trades wear of an SD card against how much is read from the stream again after a crash.
	flushInterval    = 3 * time.Minute
	maxBufferedBytes = 8 << 20
	// runsPerTransaction keeps each transaction short, since an alert may be waiting behind it.
	runsPerTransaction = 50
)

// recorder is the progress through the samples stream.
type recorder struct {
	mu sync.Mutex
	// openRuns is keyed by machine.
	openRuns      map[string]*openRun
	bufferedBytes int
	// storedCursor is how much of the stream up to readCursor is in the database.
	readCursor, storedCursor domain.Cursor
	// lastSequences holds the sequence of each machine's last batch.
	lastSequences   map[string]uint64
	trimmedSequence uint64
	stats           Stats
}

type openRun struct {
	id          string
	batchNumber uint64
	buffer      bus.Samples
	// lastTime is the time of the latest sample, or 0 before the first.
	lastTime  float64
	isRunning bool
}

// Stats describes the throughput of the samples stream.
type Stats struct {
	BatchCount uint64
	// Lag is how long the latest batch was in the stream before it was read.
	Lag time.Duration
}

// Stats returns the counts since the process started.
func (s *Service) Stats() Stats {
	s.recorder.mu.Lock()
	defer s.recorder.mu.Unlock()
	return s.recorder.stats
}

func (s *Service) consumeSamples(ctx context.Context) {
	syncutil.RetryUntilSuccess(ctx, s.Log, "read samples", func() error {
		after, err := s.loadOpenRuns()
		if err != nil {
			return err
		}
		return s.Bus.FollowSamples(ctx, after, s.handleBatch)
	})
	if err := s.Flush(); err != nil {
		s.Log.Warn("cannot store samples", "error", err)
	}
}

// loadOpenRuns resets the recorder to what the database holds.
func (s *Service) loadOpenRuns() (domain.Cursor, error) {
	r := &s.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	cursor, err := s.Store.Cursor(store.Samples)
	if err != nil {
		return cursor, err
	}
	r.openRuns, r.lastSequences, r.bufferedBytes, r.readCursor, r.storedCursor = map[string]*openRun{}, map[string]uint64{}, 0, cursor, cursor
	unsealed, err := s.Store.UnsealedRuns()
	if err != nil {
		return cursor, err
	}
	for _, run := range unsealed {
		if run.Header.Kind == "" || !run.Ended.IsZero() {
			continue
		}
		number, chunk, err := s.Store.LastChunk(run.ID)
		if err != nil {
			return cursor, err
		}
		open := &openRun{id: run.ID, batchNumber: number}
		for sample := range bus.Samples(chunk).All {
			open.lastTime = sample.Time
		}
		r.openRuns[run.Machine] = open
		s.Machines.SetActiveRun(run)
	}
	return cursor, nil
}

func (s *Service) handleBatch(batch *bus.Delivery) error {
	r := &s.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	if row, err := s.Machines.Row(batch.Machine); err == nil && row.Collector == batch.Collector {
		if err := s.applyBatch(batch); err != nil {
			return err
		}
		r.lastSequences[batch.Machine] = batch.Cursor.Sequence
	}
	r.readCursor, r.stats = batch.Cursor, Stats{r.stats.BatchCount + 1, time.Since(time.Unix(0, batch.Cursor.Stamp))}
	if r.bufferedBytes > maxBufferedBytes {
		return s.flushLocked()
	}
	return nil
}

func (s *Service) applyBatch(batch *bus.Delivery) error {
	switch open := s.recorder.openRuns[batch.Machine]; {
	case batch.Begin != nil:
		return s.beginOpenRun(batch)
	case open == nil || open.id != batch.Run:
	case batch.End:
		return s.endOpenRun(batch.Machine)
	case batch.Notice != nil:
		return s.Store.Update(func(tx store.Tx) error {
			return upsertRun(tx, open.id, "", func(run *store.Run) error { return s.addNotice(tx, run, *batch.Notice) })
		})
	case batch.Number > open.batchNumber:
		return s.bufferSamples(open, batch)
	}
	return nil
}

func (s *Service) bufferSamples(open *openRun, batch *bus.Delivery) error {
	for sample := range batch.Samples.All {
		hasResumed := sample.State == recording.Running && !open.isRunning
		if open.lastTime == 0 || hasResumed {
			err := s.Store.Update(func(tx store.Tx) error {
				return updateRun(tx, open.id, func(run *store.Run) {
					if open.lastTime == 0 {
						run.Started = toTime(sample.Time)
					}
					if hasResumed {
						run.Resumed = sample.Time
					}
				})
			})
			if err != nil {
				return err
			}
		}
		open.lastTime, open.isRunning = sample.Time, (open.isRunning || hasResumed) && sample.State != recording.Paused
	}
	open.batchNumber, open.buffer = batch.Number, append(open.buffer, batch.Samples...)
	s.recorder.bufferedBytes += len(batch.Samples)
	return nil
}

// toTime converts Unix seconds. A value outside the years that JSON can hold gives the current time.
func toTime(seconds float64) time.Time {
	if !(seconds > 0 && seconds < 1e11) {
		return time.Now().UTC()
	}
	return time.UnixMilli(int64(seconds * 1e3)).UTC()
}

func (s *Service) beginOpenRun(batch *bus.Delivery) error {
	// The batch may be a repeat, or name another machine's run.
	if run, err := s.Store.Run(batch.Run); !errors.Is(err, domain.ErrNotFound) && (err != nil || run.Header.Kind != "" || run.Machine != batch.Machine) {
		return err
	}
	if err := s.endOpenRun(batch.Machine); err != nil {
		return err
	}
	return s.Store.Update(func(tx store.Tx) error {
		return upsertRun(tx, batch.Run, batch.Machine, func(run *store.Run) error {
			run.Header, run.Intake = *batch.Begin, store.Intake{Collector: batch.Collector, Sequence: batch.Cursor.Sequence}
			tx.AfterCommit(func() {
				s.recorder.openRuns[batch.Machine] = &openRun{id: batch.Run, batchNumber: batch.Number}
				s.Machines.SetActiveRun(*run)
			})
			if !run.Header.IsJobless() {
				return nil
			}
			return s.reportUnchecked(tx, run, "print has no trusted job", "A print has started that matches no trusted job, so the part is not being checked.")
		})
	})
}

func (s *Service) endOpenRun(machine string) error {
	open := s.recorder.openRuns[machine]
	if open == nil {
		return nil
	}
	err := s.Store.Update(func(tx store.Tx) error {
		return errors.Join(updateRun(tx, open.id, func(run *store.Run) { run.Ended = toTime(open.lastTime) }), open.writeChunk(tx))
	})
	if err == nil {
		delete(s.recorder.openRuns, machine)
		s.runFinished.Broadcast()
	}
	return err
}

func (o *openRun) writeChunk(tx store.Tx) error {
	if len(o.buffer) == 0 {
		return nil
	}
	tx.AfterCommit(func() { o.buffer = nil })
	return tx.AddChunk(o.id, o.batchNumber, o.buffer)
}

// Flush stores the samples that have been read.
func (s *Service) Flush() error {
	s.recorder.mu.Lock()
	defer s.recorder.mu.Unlock()
	return s.flushLocked()
}

func (s *Service) flushLocked() error {
	r := &s.recorder
	for remaining := slices.Collect(maps.Values(r.openRuns)); r.storedCursor != r.readCursor; {
		group := remaining[:min(len(remaining), runsPerTransaction)]
		remaining = remaining[len(group):]
		err := s.Store.Update(func(tx store.Tx) (err error) {
			for _, open := range group {
				err = errors.Join(err, open.writeChunk(tx))
			}
			if err != nil || len(remaining) > 0 {
				return err
			}
			tx.AfterCommit(func() { r.storedCursor, r.bufferedBytes = r.readCursor, 0 })
			return tx.PutCursor(store.Samples, r.readCursor)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// trimSamples deletes the batches that neither the hub nor a worker may still need.
func (s *Service) trimSamples(ctx context.Context) error {
	r := &s.recorder
	r.mu.Lock()
	oldestNeeded, lastSequences, trimmed := r.storedCursor.Sequence, maps.Clone(r.lastSequences), r.trimmedSequence
	r.mu.Unlock()
	unsealed, err := s.Store.UnsealedRuns()
	for _, run := range unsealed {
		// An idle run whose batches are all in a checkpoint holds nothing back.
		checkpoint := s.Machines.MonitorStatus(run.Machine).Saved
		if run.Assessment == nil && (checkpoint == 0 || checkpoint < max(lastSequences[run.Machine], run.Intake.Sequence) || !run.Ended.IsZero()) {
			oldestNeeded = min(oldestNeeded, max(checkpoint, run.Intake.Sequence))
		}
	}
	// Even a purge that deletes nothing writes to the disk.
	if err != nil || oldestNeeded == trimmed {
		return err
	}
	if err := s.Bus.TrimSamples(ctx, oldestNeeded); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trimmedSequence = oldestNeeded
	return nil
}
