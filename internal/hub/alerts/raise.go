package alerts

import (
	"errors"
	"slices"
	"time"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/report"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/recording"
)

// robotIncidentGap is the time without an alert, in seconds, after which a robot's next alert opens
// a new incident.
const robotIncidentGap = 900

// Raise stores the alerts and revisions in a worker's findings, and returns how many were new.
func (s *Service) Raise(tx store.Tx, row store.Machine, run store.Run, findings bus.Findings) (newCount int, err error) {
	for i, found := range slices.Concat(findings.Carried, findings.Alerts) {
		if _, err := tx.Alert(found.ID); err == nil {
			continue
		} else if !errors.Is(err, domain.ErrNotFound) {
			return 0, err
		}
		alert := store.Alert{
			Alert: found, Machine: row.ID, Run: run.ID, Incident: found.ID, State: store.AlertOpen,
			Carried: i < len(findings.Carried), Muted: row.IsMuted(findings.Released),
		}
		if err := s.insertAlert(tx, row, run, alert); err != nil {
			return 0, err
		}
		if newCount++; i == 0 && len(findings.Plot) > 0 {
			err = tx.AddPlot(run.ID, alert.Time, findings.Plot)
		}
	}
	for _, revision := range findings.Revisions {
		if alert, getErr := tx.Alert(revision.ID); getErr == nil && alert.Run == run.ID {
			alert.Size, alert.Message = revision.Size, revision.Message
			err = errors.Join(err, tx.PutAlert(alert))
		}
	}
	return newCount, err
}

// insertAlert adds an alert to the open incident of the same cause, or else opens an incident.
func (s *Service) insertAlert(tx store.Tx, row store.Machine, run store.Run, alert store.Alert) error {
	if alert.Muted {
		alert.State, alert.ClosedBy, alert.Closed = store.AlertAcknowledged, auth.System, time.Now().UTC()
		return tx.PutAlert(alert)
	}
	related, err := listRelated(tx, row, alert)
	if err != nil {
		return err
	}
	shouldPause := row.Pause && run.Assessment == nil && run.Ended.IsZero() && (len(row.PauseCauses) == 0 || slices.Contains(row.PauseCauses, alert.Cause))
	for _, earlier := range related {
		isOpen, isSameCause := earlier.State == store.AlertOpen, earlier.Cause == alert.Cause
		if isOpen && isSameCause {
			alert.Incident = earlier.Incident
			return tx.PutAlert(alert)
		}
		isPaused := isOpen && earlier.Pause != "" && earlier.Pause != store.PauseUnconfirmed && earlier.Time >= run.Resumed
		// Whoever resumed a print after an alert has decided that this cause need not stop it. An
		// acceptance covers only that one change.
		if isPaused || (isSameCause && !earlier.Muted && earlier.State != store.AlertAccepted && row.Kind == recording.Printer) {
			shouldPause = false
		}
	}
	if shouldPause {
		alert.Pause, alert.PauseTime = store.PauseRequested, time.Now().UTC()
		tx.AfterCommit(s.pauseRequested.Broadcast)
	}
	return s.openIncident(tx, row, []store.Alert{alert})
}

// listRelated returns the alerts that a new one may share an incident with, newest first.
func listRelated(tx store.Tx, row store.Machine, alert store.Alert) ([]store.Alert, error) {
	if row.Kind == recording.Robot {
		return tx.AlertsSince(row.ID, alert.Time-robotIncidentGap)
	}
	inRun, err := tx.Alerts(store.AlertFilter{Run: alert.Run, Limit: 100})
	return inRun.Items, err
}

// openIncident stores alerts, given newest first, as one incident with one message.
func (s *Service) openIncident(tx store.Tx, row store.Machine, alerts []store.Alert) (err error) {
	if len(alerts) == 0 {
		return nil
	}
	first := alerts[len(alerts)-1]
	for _, alert := range alerts {
		alert.Incident = first.ID
		err = errors.Join(err, tx.PutAlert(alert))
	}
	return errors.Join(err, s.Notifier.Enqueue(tx, s.NewMessage(row, first.Run, first.Alert)))
}

// NewMessage returns the message for an incident's first alert.
func (s *Service) NewMessage(row store.Machine, run string, alert detect.Alert) domain.Message {
	message := row.NewMessage(domain.MessageAlert, report.Title(alert.Cause), alert.Message+"\n"+report.Advice(alert.Cause))
	message.ID, message.Run, message.Alert, message.Link = alert.ID, run, &alert, "/alerts/"+alert.ID
	return message
}
