package worker

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/domain"
)

const (
	// newestRunTimeout is short because a takeover must not depend on the hub.
	newestRunTimeout = time.Second
	// recordingTimeout allows for the hub to upload a long recording.
	recordingTimeout = 5 * time.Minute
)

// findNewestRun returns the machine's newest run if it has no verdict, or else the zero value. It
// returns that too if the hub is down, when the stream is all that there is.
func (s *session) findNewestRun(ctx context.Context) bus.StoredRun {
	ctx, cancel := context.WithTimeout(ctx, newestRunTimeout)
	defer cancel()
	stored, err := s.bus.QueryStoredRun(ctx, bus.StoredRunQuery{Machine: s.address.Machine})
	if err != nil || stored.Assessed {
		return bus.StoredRun{}
	}
	return stored
}

// needsRecheck reports whether this session may lack earlier batches of the batch's run.
func (s *session) needsRecheck(ctx context.Context, batch *bus.Delivery) bool {
	switch {
	case s.Run != nil && s.Run.ID == batch.Run:
		// A new series follows a restart, before which the stream may have lost its tail.
		return !bus.IsSameSeries(batch.Number, s.Number) && s.findNewestRun(ctx).Number > s.Number
	case batch.Begin != nil:
		return batch.Resumed || batch.Number <= s.lease.Through
	}
	return batch.Run != s.SkippedRun && batch.Run != ""
}

// recheckIfStreamIsShort checks the machine's newest run again if the hub has batches of it that
// neither the checkpoint nor the stream covers, as after the stream was lost or truncated.
func (s *session) recheckIfStreamIsShort(ctx context.Context) error {
	stored := s.findNewestRun(ctx)
	if stored.ID == "" || !stored.Ended && s.Number >= stored.Number {
		return nil
	}
	last, err := s.bus.LastBatch(ctx, s.address)
	if err != nil || last.Number > stored.Number || last.Number == stored.Number && !stored.Ended {
		return err
	}
	if err := s.recheckRun(ctx, stored.ID, nil); err != nil {
		return err
	}
	return s.saveCheckpoint(ctx)
}

// recheckRun checks a run from its start with a new monitor, on the samples that the hub has stored,
// and publishes what no earlier monitor has reported. The stream holds the batches after those. header
// is used if the hub has not seen the run begin, and may be nil.
func (s *session) recheckRun(ctx context.Context, id string, header *domain.RunHeader) error {
	if err := s.factory.recheckSlots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.factory.recheckSlots.Release(1)
	// The stream is read first: what leaves it meanwhile is in the hub's response.
	published, err := s.bus.ReadFindings(ctx, s.address.Machine)
	if err != nil {
		return err
	}
	queryCtx, cancel := context.WithTimeout(ctx, recordingTimeout)
	defer cancel()
	stored, err := s.bus.QueryStoredRun(queryCtx, bus.StoredRunQuery{Machine: s.address.Machine, Run: id})
	if err != nil {
		return fmt.Errorf("fetch the recording of run %s from the hub: %w", id, err)
	}
	if stored.ID != "" {
		header = &stored.Header
	}
	r := &run{ID: id, Model: stored.Model, Alerted: len(stored.Alerts) > 0, Rechecked: true}
	r.Reported.add(stored.Alerts, stored.Notices)
	for _, findings := range published {
		if findings.Run == id {
			r.Reported.add(findings.Alerts, findings.Notices)
			r.Model, r.Alerted = findings.Model, r.Alerted || len(findings.Alerts) > 0
			stored.Assessed = stored.Assessed || findings.Assessment != nil
		}
	}
	if s.SkippedRun = id; header == nil || stored.Assessed {
		return nil
	}
	if s.Run != nil && s.Run.ID != id {
		if err := s.endRun(ctx, &bus.Findings{Released: time.Now()}); err != nil {
			return err
		}
	}
	s.log.Info("checking the run again from its recording", "run", id)
	armedModel, err := s.bus.GetAssignedModel(ctx, s.address.Machine)
	r.Filter.Header, r.Model = *header, cmp.Or(r.Model, armedModel)
	if err = cmp.Or(err, s.startMonitor(ctx, r)); err != nil {
		return err
	}
	s.Run, s.Previous, s.Number = r, nil, max(s.Number, stored.Number)
	return s.replayRecording(ctx, stored)
}

func (s *session) replayRecording(ctx context.Context, stored bus.StoredRun) error {
	writer := &replayWriter{session: s, findings: bus.Findings{Released: time.Now()}}
	s.status.reset()
	if stored.Samples != "" {
		if err := s.bus.Models().Get(ctx, stored.Samples, writer); err != nil {
			return err
		}
	}
	if stored.Ended {
		return s.endRun(ctx, &writer.findings)
	}
	s.SkippedRun = ""
	s.status.update(s.Run, time.Now())
	return s.publishFindings(ctx, s.Run, &writer.findings)
}

// replayWriter passes encoded samples to a session as they arrive, in pieces of any size.
type replayWriter struct {
	session  *session
	findings bus.Findings
	buffer   bus.Samples
}

func (w *replayWriter) Write(data []byte) (int, error) {
	w.buffer = append(w.buffer, data...)
	whole := w.buffer.ValidPrefix()
	w.session.observeSamples(whole, &w.findings)
	w.buffer = append(w.buffer[:0], w.buffer[len(whole):]...)
	return len(data), nil
}
