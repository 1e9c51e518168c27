package alerts

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/syncutil"
	"github.com/tellwatt/tellwatt/recording"
)

const (
	// confirmationTimeout allows for a host that drains its queue and parks the head.
	confirmationTimeout = 3 * time.Minute
	// pendingTimeout allows for a start macro that heats the bed and probes it.
	pendingTimeout = 20 * time.Minute
	// A robot stands still if its pose is the same at standstillSampleCount samples, a second apart.
	standstillSampleCount = 4
)

// poseTolerance is how far a pose may vary, by unit, and count as the same.
var poseTolerance = map[string]float64{"rad": 0.002, "mm": 1}

// pauseTransition is the next state of a pause, or empty if it stays. An outcome comes with its explanation.
type pauseTransition struct {
	state store.PauseState
	text  string
}

// applyPauseTransitions applies decide to each pending pause, and announces each outcome.
func (s *Service) applyPauseTransitions(tx store.Tx, decide func(store.Alert) pauseTransition) (updated []store.Alert, err error) {
	pending, err := tx.AlertsPausing()
	for _, alert := range pending {
		transition := decide(alert)
		if transition.state == "" {
			continue
		}
		row, _ := s.Machines.Row(alert.Machine)
		switch alert.Pause = transition.state; transition.state {
		case store.PauseSent:
			alert.PauseTime = time.Now().UTC()
			err = errors.Join(err, tx.Audit(auth.System, "pause", alert.Machine, alert.Message))
		case store.PauseReported, store.PauseConfirmed:
			err = errors.Join(err, s.Notifier.Enqueue(tx, row.NewMessage(domain.MessageNotice, "paused", transition.text)))
		case store.PausePending:
			err = errors.Join(err, s.Notifier.Enqueue(tx, row.NewMessage(domain.MessagePause, "pause pending", transition.text)))
		case store.PauseUnconfirmed:
			// Someone who has closed the incident is at the machine already.
			if alert.State == store.AlertOpen {
				err = errors.Join(err, s.Notifier.Enqueue(tx, row.NewMessage(domain.MessagePause, "pause not confirmed", transition.text+" Go to the machine.")))
			}
		}
		updated, err = append(updated, alert), errors.Join(err, tx.PutAlert(alert))
	}
	return updated, err
}

// updatePauses is applyPauseTransitions in a transaction of its own, if any pause is under way.
func (s *Service) updatePauses(decide func(store.Alert) pauseTransition) (updated []store.Alert, err error) {
	if pending, err := s.Store.AlertsPausing(); err != nil || len(pending) == 0 {
		return nil, err
	}
	err = s.Store.Update(func(tx store.Tx) error {
		updated, err = s.applyPauseTransitions(tx, decide)
		return err
	})
	return updated, err
}

// SendPauses sends each requested pause at most once. It is marked as sent first, since a second pause
// after the user has resumed would do more harm than a missing one, which is announced.
func (s *Service) SendPauses(ctx context.Context) {
	var senders sync.WaitGroup
	defer senders.Wait()
	syncutil.OnBroadcast(ctx, s.Log, "pause machines", &s.pauseRequested, func() error {
		sent, err := s.updatePauses(func(alert store.Alert) (transition pauseTransition) {
			if alert.Pause == store.PauseRequested {
				transition.state = store.PauseSent
			}
			return transition
		})
		if err != nil {
			return err
		}
		for _, alert := range sent {
			senders.Go(func() { s.sendPause(ctx, alert) })
		}
		return nil
	})
}

func (s *Service) sendPause(ctx context.Context, sent store.Alert) {
	var next pauseTransition
	switch result, err := s.Machines.SendCommand(ctx, bus.Command{Verb: bus.Pause, Machine: sent.Machine, Run: sent.Run}); {
	case ctx.Err() != nil:
		return
	case err != nil:
		next = pauseTransition{store.PauseUnconfirmed, "The pause failed: " + err.Error() + "."}
	case string(result) == bus.PausePending:
		next = pauseTransition{store.PausePending, "The printer has not paused yet. Its host will pause it once the running macro or heat-up has ended."}
	default:
		return
	}
	_, err := s.updatePauses(func(alert store.Alert) (transition pauseTransition) {
		if alert.ID == sent.ID && alert.Pause == store.PauseSent {
			transition = next
		}
		return transition
	})
	if err != nil {
		s.Log.Error("cannot record the result of a pause", "error", err)
	}
}

// HandlePauseNotice takes a monitor's notice of a pause, which rests on the machine's claim.
func (s *Service) HandlePauseNotice(tx store.Tx, run store.Run) error {
	reported := pauseTransition{store.PauseReported, "It says that it has paused. A power meter cannot confirm that, so look at it."}
	if row, _ := s.Machines.Row(run.Machine); row.Kind == recording.Robot {
		reported = pauseTransition{state: store.PauseStopping}
	}
	_, err := s.applyPauseTransitions(tx, func(alert store.Alert) (transition pauseTransition) {
		if alert.Run == run.ID && (alert.Pause == store.PauseSent || alert.Pause == store.PausePending) {
			transition = reported
		}
		return transition
	})
	return err
}

// TrackPauses confirms a robot's pause by its feed, and times out those that nothing confirms.
func (s *Service) TrackPauses(ctx context.Context) {
	poses := map[string][][]bus.Value{}
	syncutil.Every(ctx, s.Log, "follow up pauses", bus.StatusInterval, func() error {
		previousPoses := poses
		poses = map[string][][]bus.Value{}
		_, err := s.updatePauses(func(alert store.Alert) pauseTransition {
			pose := slices.DeleteFunc(s.Machines.CurrentValues(alert.Machine), func(v bus.Value) bool { return poseTolerance[v.Unit] == 0 })
			if len(pose) > 0 && alert.Pause == store.PauseStopping {
				earlier := slices.DeleteFunc(previousPoses[alert.ID], func(other []bus.Value) bool { return !isSamePose(pose, other) })
				poses[alert.ID] = append(earlier, pose)
			}
			return evaluatePause(alert, len(poses[alert.ID]) >= standstillSampleCount, time.Now())
		})
		return err
	})
}

func evaluatePause(alert store.Alert, isStill bool, now time.Time) pauseTransition {
	switch {
	case isStill:
		return pauseTransition{store.PauseConfirmed, "Its feed confirms that it stands still."}
	case now.Sub(alert.PauseTime) < confirmationTimeout || alert.Pause == store.PauseRequested,
		alert.Pause == store.PausePending && now.Sub(alert.PauseTime) < pendingTimeout:
		return pauseTransition{}
	case alert.Pause == store.PauseStopping:
		return pauseTransition{store.PauseUnconfirmed, "It says that it has paused, but its feed does not show it standing still."}
	}
	return pauseTransition{store.PauseUnconfirmed, "It was told to pause, and shows no sign of having done so."}
}

func isSamePose(a, b []bus.Value) bool {
	return slices.EqualFunc(a, b, func(a, b bus.Value) bool { return math.Abs(a.Value-b.Value) <= poseTolerance[a.Unit] })
}
