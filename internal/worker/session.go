package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"reflect"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/syncutil"
	"github.com/tellwatt/tellwatt/recording"
)

const (
	// checkpointInterval bounds what is checked again after a takeover.
	checkpointInterval = time.Minute
	// A robot's previous monitor continues until the new one has this many cycles, or for this long.
	overlapCycles  = 3
	overlapSeconds = 900
)

// session monitors one machine for as long as its lease holds.
type session struct {
	checkpoint
	bus     *bus.Bus
	factory *monitorFactory
	log     *slog.Logger
	address bus.Address
	lease   *bus.Lease
	status  statusTracker

	// mu keeps a checkpoint from being taken in the middle of a batch.
	mu          sync.Mutex
	savedNumber uint64
	failure     error
}

// claimMachine takes a machine over, with its monitors as they were at the last checkpoint.
func claimMachine(ctx context.Context, b *bus.Bus, factory *monitorFactory, address bus.Address, log *slog.Logger) (*session, error) {
	lease, err := b.ClaimMachine(ctx, address.Machine)
	if err != nil {
		return nil, err
	}
	s := &session{bus: b, factory: factory, log: log, address: address, lease: lease}
	if err := s.restoreCheckpoint(ctx); err != nil {
		return nil, err
	}
	s.Collector, lease.Checkpoint = address.Collector, nil
	s.markSaved()
	s.status.update(s.Run, time.Now())
	return s, nil
}

// restoreCheckpoint leaves the session empty unless the whole checkpoint is usable. The session then
// reads the stream from its start, and rechecks the run under way.
func (s *session) restoreCheckpoint(ctx context.Context) error {
	if len(s.lease.Checkpoint) == 0 {
		return nil
	}
	saved, err := decodeCheckpoint(s.lease.Checkpoint)
	if err != nil {
		s.log.Warn("discarded the checkpoint", "error", err)
		return nil
	}
	// The hub has closed any run that the machine's previous collector left open.
	if saved.Collector != s.address.Collector {
		return nil
	}
	if saved.Run != nil {
		if err := cmp.Or(s.startMonitor(ctx, saved.Run), s.startMonitor(ctx, saved.Previous)); err != nil {
			return err
		}
		if saved.Run.Problem != "" {
			s.log.Warn("discarded the checkpoint", "error", saved.Run.Problem)
			return nil
		}
	}
	s.checkpoint = *saved
	return nil
}

// startMonitor gives a run its monitor, or else a Problem. It returns only transient errors.
func (s *session) startMonitor(ctx context.Context, r *run) (err error) {
	if r == nil || r.Model == "" || r.Problem != "" {
		return nil
	}
	r.monitor, err = s.factory.newMonitor(ctx, s.address, r)
	if r.MonitorState = nil; errors.Is(err, bus.ErrUnusable) {
		r.Problem = err.Error()
		return nil
	}
	return err
}

func (s *session) followStream(ctx context.Context) error {
	if err := s.recheckIfStreamIsShort(ctx); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return s.bus.FollowMachine(ctx, s.address, s.Cursor, func(batch *bus.Delivery) error {
			return s.runExclusive(func() error { return s.handleBatch(ctx, batch) })
		})
	})
	group.Go(func() error {
		interval := checkpointInterval
		if s.bus.IsEmbedded() {
			interval *= 5 // A single box has little to check again, and each save wears its SD card.
		}
		// The jitter keeps machines from all saving at once.
		for syncutil.Sleep(ctx, interval/2+rand.N(interval)) {
			if err := s.runExclusive(func() error { return s.saveCheckpoint(ctx) }); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

// runExclusive calls work under the lock, unless an earlier call has failed: the state may then be
// ahead of what was published.
func (s *session) runExclusive(work func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure == nil {
		s.failure = work()
	}
	return s.failure
}

func (s *session) handleBatch(ctx context.Context, batch *bus.Delivery) error {
	if batch.Number > s.Number && s.needsRecheck(ctx, batch) {
		if err := s.recheckRun(ctx, batch.Run, batch.Begin); err != nil {
			return err
		}
	}
	if batch.Number <= s.Number {
		return nil
	}
	// What a checkpoint has passed is never read again, so its findings are published first.
	if err := s.applyBatch(ctx, batch); err != nil {
		return err
	}
	s.Cursor, s.Number = batch.Cursor, batch.Number
	s.status.update(s.Run, batch.Released)
	// The checkpoint at a run's start also fixes its model, whatever the machine is armed with later.
	if batch.Begin != nil || batch.End {
		return s.saveCheckpoint(ctx)
	}
	return nil
}

func (s *session) applyBatch(ctx context.Context, batch *bus.Delivery) error {
	findings := bus.Findings{Through: batch.Number, Released: batch.Released}
	switch isCurrent := s.Run != nil && s.Run.ID == batch.Run; {
	case isCurrent && batch.End:
		return s.endRun(ctx, &findings)
	case isCurrent:
		s.observeSamples(batch.Samples, &findings)
		if len(findings.Alerts)+len(findings.Carried)+len(findings.Revisions)+len(findings.Notices) > 0 {
			return s.publishFindings(ctx, s.Run, &findings)
		}
	case batch.Begin != nil && batch.Run != s.SkippedRun:
		// A run that was never ended ends where the next begins.
		if s.Run != nil {
			if err := s.endRun(ctx, new(findings)); err != nil {
				return err
			}
		}
		if err := s.beginRun(ctx, batch); err != nil {
			return err
		}
		return s.publishFindings(ctx, s.Run, &findings)
	}
	return nil
}

func (s *session) beginRun(ctx context.Context, batch *bus.Delivery) error {
	hash, err := s.bus.GetAssignedModel(ctx, s.address.Machine)
	if err != nil {
		return err
	}
	s.Run = &run{ID: batch.Run, Filter: bus.SampleFilter{Header: *batch.Begin}, Model: hash}
	if p := s.Previous; p != nil && (!batch.Begin.Continues || p.Model != hash || !reflect.DeepEqual(p.Filter.Header.Layout, batch.Begin.Layout)) {
		s.Previous = nil
	}
	return errors.Join(s.startMonitor(ctx, s.Run), s.startMonitor(ctx, s.Previous))
}

func (s *session) observeSamples(samples bus.Samples, findings *bus.Findings) {
	for sample := range samples.All {
		if s.Run.Filter.Admit(sample) {
			s.observeSample(sample, findings)
		}
	}
	if len(findings.Alerts)+len(findings.Carried) > 0 && findings.Plot == nil {
		findings.Plot = s.status.takeAlertPlot()
	}
}

func (s *session) observeSample(sample *recording.Sample, findings *bus.Findings) {
	step := s.Run.observe(sample)
	if step == nil {
		return
	}
	s.Run.collectFindings(findings, step)
	reading := &step.Reading
	if s.Run.CycleCount >= overlapCycles || sample.Time > s.Run.StartTime+overlapSeconds || s.Run.Alerted {
		s.Previous = nil
	}
	if s.Previous != nil {
		if carried := s.Previous.observe(sample); carried != nil {
			findings.Carried = append(findings.Carried, carried.Alerts...)
			if carried.Reading.Status == detect.Watching {
				reading = &carried.Reading
			}
		}
	}
	s.status.addReading(sample, reading)
}

// endRun finishes the current run, and publishes findings with what its end adds.
func (s *session) endRun(ctx context.Context, findings *bus.Findings) error {
	ended := s.Run
	s.Run, s.Previous = nil, nil
	if ended.Filter.Header.Kind == recording.Robot && ended.monitor != nil {
		if snapshot, err := ended.snapshot(); err == nil {
			s.Previous = snapshot
		}
	}
	if ended.finish(findings); len(findings.Alerts) > 0 && findings.Plot == nil {
		findings.Plot = s.status.takeAlertPlot()
	}
	return s.publishFindings(ctx, ended, findings)
}

// publishFindings skips the findings of batches that were processed before a takeover, unless the run
// has a new monitor. It may repeat others, which is harmless because the hub stores each ID once.
func (s *session) publishFindings(ctx context.Context, r *run, findings *bus.Findings) error {
	if findings.Through < s.lease.Through && findings.Assessment == nil && !r.Rechecked {
		return nil
	}
	findings.Run, findings.Model, findings.Through = r.ID, r.Model, max(findings.Through, s.lease.Through)
	return s.lease.Publish(ctx, *findings)
}

// saveCheckpoint logs a failure to save the monitor and continues. A takeover then starts further back.
func (s *session) saveCheckpoint(ctx context.Context) error {
	if s.Number == s.savedNumber {
		return nil
	}
	data, err := s.encode()
	if err == nil {
		if err = s.lease.Save(ctx, data); err == nil {
			s.markSaved()
		}
		if !errors.Is(err, nats.ErrMaxPayload) {
			return err
		}
	}
	s.log.Error("cannot save the monitor", "error", err)
	return nil
}

func (s *session) markSaved() {
	s.savedNumber = s.Number
	s.status.setSavedSequence(s.Cursor.Sequence)
}
