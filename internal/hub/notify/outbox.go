package notify

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/syncutil"
)

const (
	// maxMessageAge bounds the queue of a sink that never recovers.
	maxMessageAge = 7 * 24 * time.Hour
	// shutdownGracePeriod is how long a shutdown waits for an attempt in progress.
	shutdownGracePeriod = 5 * time.Second
)

// Outcome is the result of one attempt.
type Outcome string

// The outcomes.
const (
	Sent    Outcome = "sent"
	Retried Outcome = "retried"
	Dropped Outcome = "dropped"
)

// queue is the in-memory state of one sink's delivery.
type queue struct {
	spec store.SinkSpec
	// storeErr is why the outbox could not be read or updated, or nil.
	storeErr error
	// hasFailedAlert is set from a failed attempt to deliver an alert until the next success.
	hasFailedAlert bool
}

func (s *Service) withQueue(spec store.SinkSpec, visit func(*queue)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if q := s.queues[spec.ID]; q != nil && q.spec == spec {
		visit(q)
	}
}

// Enqueue queues a message for every sink, as part of a transaction.
func (s *Service) Enqueue(tx store.Tx, message domain.Message) error {
	message.Link = s.BaseURL + message.Link
	tx.AfterCommit(s.enqueued.Broadcast)
	return tx.EnqueueMessage(message)
}

// OutboxFailure returns why the outbox cannot be read or updated, or nil.
func (s *Service) OutboxFailure() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, q := range s.queues {
		err = errors.Join(err, q.storeErr)
	}
	return err
}

// AreAllSinksFailing reports whether there are sinks, and each has failed to take an alert.
func (s *Service) AreAllSinksFailing() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, q := range s.queues {
		if !q.hasFailedAlert {
			return false
		}
	}
	return len(s.queues) > 0
}

// SendDirectly delivers a message to every sink without using the database. It retries until each
// has taken or refused it, or ctx ends.
func (s *Service) SendDirectly(ctx context.Context, message domain.Message) {
	var senders sync.WaitGroup
	defer senders.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, q := range s.queues {
		senders.Go(func() {
			if err := retryDelivery(ctx, func() error { return s.sendOnce(ctx, q.spec.URL, message) }); err != nil && ctx.Err() == nil {
				s.Log.Warn("a message was not delivered", "sink", q.spec.ID, "error", err)
			}
		})
	}
}

// Run delivers queued messages until ctx ends: in order for each sink, and without one sink delaying
// another. A message is dequeued only after it is sent, so after a crash it is sent again with the same ID.
func (s *Service) Run(ctx context.Context) {
	supervisor := syncutil.NewSupervisor(func(ctx context.Context, spec store.SinkSpec) {
		sender, err := Open(spec.URL)
		if err != nil {
			s.Log.Error("cannot use a sink", "sink", spec.ID, "error", err)
			return
		}
		var mirror sync.WaitGroup
		defer mirror.Wait()
		mirror.Go(func() { s.mirrorStatuses(ctx, spec) })
		syncutil.OnBroadcast(ctx, s.Log, "deliver to "+spec.ID, &s.enqueued, func() error {
			err := s.drainQueue(ctx, spec, sender)
			s.withQueue(spec, func(q *queue) { q.storeErr = err })
			return err
		})
	})
	defer supervisor.Stop()
	syncutil.OnBroadcast(ctx, s.Log, "read the sinks", &s.sinksChanged, func() error {
		specs, err := s.reloadQueues()
		if err == nil {
			supervisor.Assign(ctx, specs)
		}
		return err
	})
}

func (s *Service) reloadQueues() (map[string]store.SinkSpec, error) {
	sinks, err := s.Store.Sinks()
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	specs, queues := map[string]store.SinkSpec{}, map[string]*queue{}
	for _, sink := range sinks {
		q := s.queues[sink.ID]
		if q == nil || q.spec != sink.SinkSpec {
			q = &queue{spec: sink.SinkSpec}
		}
		specs[sink.ID], queues[sink.ID] = sink.SinkSpec, q
	}
	s.queues = queues
	return specs, nil
}

// drainQueue delivers a sink's pending messages. It returns only errors of the database and of ctx.
func (s *Service) drainQueue(ctx context.Context, spec store.SinkSpec, sender *Sender) error {
	for {
		entries, err := s.Store.PendingMessages(spec.ID)
		if err != nil || len(entries) == 0 {
			return err
		}
		for _, entry := range entries {
			if err := s.deliverEntry(ctx, spec, sender, entry); err != nil {
				return err
			}
		}
	}
}

// deliverEntry attempts one message until it has been sent or dropped, and dequeues it.
func (s *Service) deliverEntry(ctx context.Context, spec store.SinkSpec, sender *Sender, entry store.OutboxEntry) error {
	dequeue := func(tx store.Tx) error { return tx.DeleteOutboxEntry(entry.ID) }
	message := entry.Message
	if !sender.Accepts(message.Kind) {
		// Counting it as sent would clear the problem of a sink that does not work.
		return s.Store.Update(dequeue)
	}
	var sendErr error
	_ = retryDelivery(ctx, func() error { // sendErr has the result.
		sendErr = sendWithGracePeriod(ctx, sender, message)
		if _, isRetryable := ClassifyError(sendErr); !isRetryable || ctx.Err() != nil || time.Since(message.Time) > maxMessageAge {
			return nil //nolint:nilerr // That ends the retries.
		}
		s.reportAttempt(spec, message, Retried, sendErr)
		if err := s.Store.Update(func(tx store.Tx) error { return s.recordAttempt(tx, spec, sendErr, func(*store.Sink) {}) }); err != nil {
			s.Log.Warn("cannot record a failed delivery", "sink", spec.ID, "error", err)
		}
		return sendErr
	})
	if sendErr != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	record := func(tx store.Tx) error {
		return errors.Join(dequeue(tx), s.recordAttempt(tx, spec, nil, func(*store.Sink) {}))
	}
	if sendErr == nil {
		s.reportAttempt(spec, message, Sent, nil)
	} else {
		s.reportAttempt(spec, message, Dropped, sendErr)
		record = func(tx store.Tx) error {
			return errors.Join(dequeue(tx), s.recordDrop(ctx, tx, spec, message, sendErr))
		}
	}
	// Returning this error would send the message again for as long as the database fails.
	var storeErr error
	syncutil.RetryUntilSuccess(ctx, s.Log, "dequeue a message", func() error {
		storeErr = s.Store.Update(record)
		s.withQueue(spec, func(q *queue) { q.storeErr = storeErr })
		return storeErr
	})
	return storeErr
}

func (s *Service) reportAttempt(spec store.SinkSpec, message domain.Message, outcome Outcome, sendErr error) {
	if s.OnAttempt(outcome); sendErr != nil {
		s.Log.Warn("a message was not delivered", "sink", spec.ID, "outcome", outcome, "error", sendErr)
		s.withQueue(spec, func(q *queue) { q.hasFailedAlert = q.hasFailedAlert || message.Kind == domain.MessageAlert })
	}
}

func (s *Service) recordDrop(ctx context.Context, tx store.Tx, spec store.SinkSpec, message domain.Message, sendErr error) error {
	return errors.Join(auth.Audit(ctx, tx, "drop message", message.MachineID, message.Title+": "+sendErr.Error()),
		s.recordAttempt(tx, spec, sendErr, func(sink *store.Sink) {
			dropped := store.DroppedMessage{ID: message.ID, Time: message.Time, Title: message.Title, Reason: sendErr.Error()}
			sink.Dropped = append(sink.Dropped[max(0, len(sink.Dropped)+1-maxDroppedCount):], dropped)
		}))
}

// retryDelivery calls send until it succeeds or fails permanently, or ctx ends.
func retryDelivery(ctx context.Context, send func() error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := send()
		switch delay, isRetryable := ClassifyError(err); {
		case !isRetryable:
			err = backoff.Permanent(err)
		case delay > 0:
			err = backoff.RetryAfter(max(delay, time.Second), err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: time.Second, Multiplier: 2, MaxInterval: time.Minute}), backoff.WithMaxElapsedTime(0))
	return backoff.LastError(err)
}

// sendWithGracePeriod lets an attempt finish when ctx ends. One that was cut off may have arrived,
// and the next start would send it again.
func sendWithGracePeriod(ctx context.Context, sender *Sender, message domain.Message) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	sendCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(shutdownGracePeriod, cancel) })()
	return sender.Send(sendCtx, message)
}
