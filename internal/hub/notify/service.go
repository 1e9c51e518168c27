// Package notify owns the sinks and outbox tables, and delivers messages to people and programs.
// A sink is one URL.
package notify

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/syncutil"
)

// maxDroppedCount is how many dropped messages a sink remembers.
const maxDroppedCount = 20

// Service manages sinks and their queues. Set its exported fields before use.
type Service struct {
	Store *store.Store
	Log   *slog.Logger
	// BaseURL is where people reach the pages, for links in messages.
	BaseURL string
	// ListStatuses returns the status of each machine, by ID.
	ListStatuses func() (map[string]MachineStatus, error)
	// OnAttempt is called after each attempt to deliver a queued message.
	OnAttempt func(Outcome)

	enqueued, sinksChanged syncutil.Broadcaster
	// hasConfigFile says that this process has a configuration file, which then owns its sinks.
	hasConfigFile atomic.Bool

	mu sync.Mutex
	// queues has an entry for each sink, by ID. It lets messages bypass a database that has failed.
	queues map[string]*queue
}

// Sink is a destination of messages, without its secrets.
type Sink struct {
	store.Sink
	Waiting int `json:"waiting" doc:"Messages not delivered yet"`
}

// ListSinks returns all sinks.
func (s *Service) ListSinks() ([]Sink, error) {
	stored, err := s.Store.Sinks()
	if err != nil {
		return nil, err
	}
	pendingCounts, err := s.Store.CountPendingMessages()
	sinks := make([]Sink, len(stored))
	for i, sink := range stored {
		sink.URL, sink.FromFile = Redact(sink.URL), s.isLocked(sink)
		sinks[i] = Sink{sink, pendingCounts[sink.ID]}
	}
	return sinks, err
}

func (s *Service) isLocked(sink store.Sink) bool { return sink.FromFile && s.hasConfigFile.Load() }

// ValidateSink returns why a sink cannot be used, or nil. It contacts nothing.
func ValidateSink(spec store.SinkSpec) error {
	_, err := Open(spec.URL)
	return cmp.Or(
		domain.ValidateLength("name", spec.Name, domain.MaxNameBytes), domain.ValidateSecretLength("url", spec.URL, domain.MaxTextBytes),
		domain.WrapField("id", bus.ValidateName(spec.ID)), domain.WrapField("url", err))
}

// PutSink adds or changes a sink. A URL in its redacted form stays as it is. Pending messages go to the new URL.
func (s *Service) PutSink(ctx context.Context, spec store.SinkSpec) error {
	return s.Store.Update(func(tx store.Tx) error {
		sink, err := tx.Sink(spec.ID)
		if err == nil && strings.TrimSpace(spec.URL) == Redact(sink.URL) {
			spec.URL = sink.URL
		}
		if s.isLocked(sink) {
			return domain.ErrFromFile
		}
		if err := ValidateSink(spec); err != nil {
			return err
		}
		if spec.URL != sink.URL {
			sink.Problem, sink.LastSent = "", time.Time{}
		}
		sink.SinkSpec, sink.FromFile = spec, false
		tx.AfterCommit(s.sinksChanged.Broadcast)
		return errors.Join(tx.PutSink(sink), auth.Audit(ctx, tx, "set sink", "", cmp.Or(spec.Name, spec.ID)+": "+Redact(spec.URL)))
	})
}

// DeleteSink removes a sink and its pending messages.
func (s *Service) DeleteSink(ctx context.Context, id string) error {
	defer s.sinksChanged.Broadcast()
	return s.Store.Update(func(tx store.Tx) error {
		sink, err := tx.Sink(id)
		if err != nil {
			return err
		}
		if s.isLocked(sink) {
			return domain.ErrFromFile
		}
		return errors.Join(tx.DeleteSink(id), auth.Audit(ctx, tx, "delete sink", "", cmp.Or(sink.Name, id)))
	})
}

// Configure applies the configuration file's sinks. One that has left the file is deleted, so that
// nothing is contacted that the user has removed.
func (s *Service) Configure(ctx context.Context, specs []store.SinkSpec) error {
	s.hasConfigFile.Store(true)
	defer s.sinksChanged.Broadcast()
	return s.Store.Update(func(tx store.Tx) error {
		stored, err := tx.Sinks()
		for _, sink := range stored {
			if sink.FromFile && !slices.ContainsFunc(specs, func(spec store.SinkSpec) bool { return spec.ID == sink.ID }) {
				err = errors.Join(err, tx.DeleteSink(sink.ID), auth.Audit(ctx, tx, "delete sink", "", cmp.Or(sink.Name, sink.ID)+" has left the configuration file"))
			}
		}
		for _, spec := range specs {
			if sink, _ := tx.Sink(spec.ID); !sink.FromFile || sink.SinkSpec != spec {
				err = errors.Join(err, tx.PutSink(store.Sink{SinkSpec: spec, FromFile: true, Dropped: sink.Dropped}))
			}
		}
		return err
	})
}

// TestSink sends a test message at once, bypassing the queue, and records the result in the sink.
func (s *Service) TestSink(ctx context.Context, id string) error {
	sink, err := s.Store.Sink(id)
	if err != nil {
		return err
	}
	sendErr := s.sendOnce(ctx, sink.URL, domain.NewMessage(domain.MessageTest, "A test from tellwatt", "Alerts will reach you here."))
	if ctx.Err() != nil {
		return ctx.Err()
	}
	err = s.Store.Update(func(tx store.Tx) error {
		return s.recordAttempt(tx, sink.SinkSpec, sendErr, func(sink *store.Sink) {
			if sendErr == nil {
				sink.Dropped = nil
			}
		})
	})
	if sendErr != nil {
		return domain.New(http.StatusBadGateway, "%w", sendErr)
	}
	return err
}

// recordAttempt stores an attempt's result in its sink, unless the sink has been changed or deleted since.
func (s *Service) recordAttempt(tx store.Tx, spec store.SinkSpec, sendErr error, change func(*store.Sink)) error {
	sink, err := tx.Sink(spec.ID)
	if errors.Is(err, domain.ErrNotFound) {
		return nil
	}
	if err != nil || sink.URL != spec.URL {
		return err
	}
	if sendErr == nil {
		sink.LastSent, sink.Problem = time.Now().UTC(), ""
		s.withQueue(spec, func(q *queue) { q.hasFailedAlert = false })
	} else {
		sink.Problem = sendErr.Error()
	}
	change(&sink)
	return tx.PutSink(sink)
}

func (s *Service) sendOnce(ctx context.Context, url string, message domain.Message) error {
	sender, err := Open(url)
	if err != nil {
		return err
	}
	message.Link = s.BaseURL + message.Link
	return sender.Send(ctx, message)
}
