package runs

import (
	"slices"
	"strings"
	"time"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store"
)

// reportUnchecked tells people that a run is not fully checked, unless its machine is muted or deleted.
func (s *Service) reportUnchecked(tx store.Tx, run *store.Run, title, text string) error {
	row, _ := s.Machines.Row(run.Machine)
	if row.IsMuted(time.Now()) {
		return nil
	}
	message := row.NewMessage(domain.MessageUnchecked, title, text)
	message.Run, message.Link, run.Reported = run.ID, "/runs/"+run.ID, true
	return s.Notifier.Enqueue(tx, message)
}

// reportInconclusive reports an inconclusive verdict, unless people know of its cause already.
func (s *Service) reportInconclusive(tx store.Tx, run *store.Run) error {
	if run.Assessment.Verdict != detect.Inconclusive || run.Reported {
		return nil
	}
	notices, err := tx.Notices(run.ID)
	if err != nil || hasNotice(notices, "cancel") {
		return err
	}
	if run.Header.Continues {
		// A robot's uninterrupted work is split into runs by the clock, and gets one message for all of them.
		latest, err := tx.Runs(store.RunFilter{Machine: run.Machine, Limit: 10})
		index := slices.IndexFunc(latest.Items, func(other store.Run) bool { return other.Started.Before(run.Started) })
		if run.Reported = index >= 0 && latest.Items[index].Reported; err != nil || run.Reported {
			return err
		}
	}
	return s.reportUnchecked(tx, run, "run ended inconclusive", strings.Join(run.Assessment.NotChecked, "\n"))
}

// addNotice stores a notice from either stream, and acts on it if it is new.
func (s *Service) addNotice(tx store.Tx, run *store.Run, notice detect.Notice) error {
	if isNew, err := tx.AddNotice(run.ID, notice); err != nil || !isNew {
		return err
	}
	switch notice.Kind {
	case "pause":
		return s.Alerts.HandlePauseNotice(tx, *run)
	case "shutdown":
		return s.reportUnchecked(tx, run, "shut down in mid-print", notice.Message)
	}
	return nil
}
