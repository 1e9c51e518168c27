package machines

import (
	"context"
	"errors"
	"time"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store"
)

// AnnounceBlindness sends one message when an armed machine goes blind, and one when it recovers.
// Both are debounced by BlindAfter. Call it about once a second.
func (s *Service) AnnounceBlindness(ctx context.Context) (err error) {
	now, dueProblems := time.Now(), map[string]string{}
	s.registry.forEach(func(e *entry) {
		problem, isUrgent := e.findProblem(now)
		isInTransition := isUrgent && !e.IsMuted(now)
		if !e.BlindSince.IsZero() {
			isInTransition = problem == "" && e.isConfirmedUp()
		}
		switch {
		case !isInTransition:
			e.transitionStart = time.Time{}
		case e.transitionStart.IsZero():
			e.transitionStart = now
		case now.Sub(e.transitionStart) >= s.BlindAfter:
			dueProblems[e.ID], e.transitionStart = problem, time.Time{}
		}
	})
	for id, problem := range dueProblems {
		err = errors.Join(err, s.announceTransition(ctx, id, problem))
	}
	return err
}

// announceTransition reports a machine's problem, or its recovery if problem is empty.
func (s *Service) announceTransition(ctx context.Context, id, problem string) error {
	action := "announce blindness"
	if problem == "" {
		action = "announce recovery"
	}
	return s.upsertRow(ctx, id, action, problem, func(tx store.Tx, row *store.Machine) error {
		switch {
		case row.ID == "":
			return newNotFoundError(id)
		case problem == "":
			row.BlindSince = time.Time{}
			return s.Notifier.Enqueue(tx, row.NewMessage(domain.MessageRecovered, "watched again", "tellwatt can see this machine again."))
		}
		row.BlindSince = time.Now().UTC()
		return s.Notifier.Enqueue(tx, row.NewMessage(domain.MessageBlind, "not being watched", problem))
	})
}
