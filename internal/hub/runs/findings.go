package runs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/syncutil"
)

// storeRetryInterval is how long findings bypass a database that has failed, before it is tried again.
const storeRetryInterval = 5 * time.Second

// findingsState is the progress through the findings stream.
type findingsState struct {
	mu sync.Mutex
	// storedSequences holds the sequence of each machine's latest findings, until older ones are trimmed.
	storedSequences map[string]uint64
	storeErr        error
}

// FindingsFailure returns why findings cannot be stored, or nil.
func (s *Service) FindingsFailure() error {
	s.findings.mu.Lock()
	defer s.findings.mu.Unlock()
	return s.findings.storeErr
}

// consumeFindings stores findings until ctx ends. While that fails they stay in the stream, and the
// first alert of each run and cause is sent directly.
func (s *Service) consumeFindings(ctx context.Context) {
	var senders sync.WaitGroup
	defer senders.Wait()
	sentDirectly := map[[2]string]bool{}
	syncutil.RetryUntilSuccess(ctx, s.Log, "store findings", func() error {
		attemptCtx, cancel := context.WithCancel(ctx)
		defer cancel()
		var storeErr error
		recordResult := func(err error) {
			s.findings.mu.Lock()
			defer s.findings.mu.Unlock()
			if storeErr, s.findings.storeErr = err, err; err != nil {
				time.AfterFunc(storeRetryInterval, cancel)
			}
		}
		after, err := s.Store.Cursor(store.Findings)
		if err != nil {
			recordResult(err)
		}
		err = s.Bus.FollowFindings(attemptCtx, after, func(machine string, findings bus.Findings, cursor domain.Cursor) error {
			row, _ := s.Machines.Row(machine)
			if row.ID == "" || bus.ValidateName(findings.Run) != nil {
				return nil //nolint:nilerr // The machine was deleted, or a worker only claimed it.
			}
			if storeErr == nil {
				if recordResult(s.storeFindings(row, findings, cursor)); storeErr == nil {
					clear(sentDirectly)
					return nil
				}
			}
			for _, alert := range slices.Concat(findings.Carried, findings.Alerts) {
				if key := [2]string{findings.Run, string(alert.Cause)}; !sentDirectly[key] && !row.IsMuted(findings.Released) {
					sentDirectly[key] = true
					senders.Go(func() { s.Notifier.SendDirectly(ctx, s.Alerts.NewMessage(row, findings.Run, alert)) })
				}
			}
			return nil
		})
		return cmp.Or(storeErr, err)
	})
}

// storeFindings stores findings, their messages and the cursor in one transaction, so that none is
// lost or sent twice.
func (s *Service) storeFindings(row store.Machine, findings bus.Findings, cursor domain.Cursor) error {
	err := s.Store.Update(func(tx store.Tx) error {
		err := upsertRun(tx, findings.Run, row.ID, func(run *store.Run) error { return s.applyFindings(tx, row, run, findings) })
		return errors.Join(err, tx.PutCursor(store.Findings, cursor))
	})
	if err != nil {
		return err
	}
	if len(findings.Alerts)+len(findings.Carried) > 0 {
		s.OnAlert(time.Since(findings.Released))
	}
	s.findings.mu.Lock()
	defer s.findings.mu.Unlock()
	if s.findings.storedSequences == nil {
		s.findings.storedSequences = map[string]uint64{}
	}
	s.findings.storedSequences[row.ID] = cursor.Sequence
	return nil
}

func (s *Service) applyFindings(tx store.Tx, row store.Machine, run *store.Run, findings bus.Findings) error {
	if run.Machine != row.ID || run.Assessment != nil {
		return nil
	}
	run.Model, run.Assessment = findings.Model, findings.Assessment
	newCount, err := s.Alerts.Raise(tx, row, *run, findings)
	// Whoever marked the run as good had not seen these alerts.
	run.Good, run.Alerts = run.Good && newCount == 0, run.Alerts+newCount
	for _, notice := range findings.Notices {
		err = errors.Join(err, s.addNotice(tx, run, notice))
	}
	if err != nil || run.Assessment == nil {
		return err
	}
	// A worker skips a run whose checkpoint was lost.
	return s.abandonMatching(tx, "The worker lost track of this run. Download it and use tellwatt check.", func(other store.Run) bool {
		return other.Machine == run.Machine && other.Assessment == nil && !other.Ended.IsZero() && other.Intake.Sequence < run.Intake.Sequence
	})
}

// TrimStreams deletes from NATS what is both stored and checked.
func (s *Service) TrimStreams(ctx context.Context) error {
	err := s.trimSamples(ctx)
	s.findings.mu.Lock()
	sequences := s.findings.storedSequences
	s.findings.storedSequences = nil
	s.findings.mu.Unlock()
	for machine, sequence := range sequences {
		err = errors.Join(err, s.Bus.TrimFindings(ctx, machine, sequence))
	}
	return err
}
