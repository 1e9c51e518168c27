// Package alerts owns the alerts and plots tables. It groups alerts into incidents, which only a
// person closes, and pauses machines.
package alerts

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/report"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/syncutil"
)

// Service manages alerts. Set its exported fields before use.
type Service struct {
	Store *store.Store
	Log   *slog.Logger

	Notifier interface {
		Enqueue(store.Tx, domain.Message) error
	}
	Machines interface {
		Row(id string) (store.Machine, error)
		CurrentValues(id string) []bus.Value
		SendCommand(context.Context, bus.Command) (json.RawMessage, error)
	}
	Models interface {
		PinConfig(ctx context.Context, machine string, config *gcode.Config) error
	}
	Runs interface {
		RefreshRecord(id string) error
	}

	pauseRequested syncutil.Broadcaster
}

// Alert is an alert with what a person needs to judge it.
type Alert struct {
	store.Alert
	Title  string `json:"title"`
	Advice string `json:"advice" doc:"What to do"`
	// Quantity and PlotUnit label the plot's expected and measured values.
	Quantity  string         `json:"plot_quantity"`
	PlotUnit  string         `json:"plot_unit"`
	Plot      []domain.Point `json:"plot" doc:"The readings that led up to it"`
	DroppedBy []string       `json:"dropped_by,omitempty" doc:"The sinks that the incident's message never reached"`
}

// CloseRequest is what a person sends to close an incident.
type CloseRequest struct {
	Note     string `json:"note,omitempty"`
	LastSeen string `json:"last_seen,omitempty" doc:"The ID of the newest of the incident's alerts that the person has seen. Later ones stay open, as a new incident"`
}

// List returns the alerts that match a filter, newest first.
func (s *Service) List(filter store.AlertFilter) (store.List[store.Alert], error) {
	return s.Store.Alerts(filter)
}

// Get returns one alert.
func (s *Service) Get(id string) (Alert, error) {
	stored, err := s.Store.Alert(id)
	if err != nil {
		return Alert{}, err
	}
	alert := Alert{Alert: stored, Title: report.Title(stored.Cause), Advice: report.Advice(stored.Cause)}
	run, runErr := s.Store.Run(stored.Run)
	model, modelErr := s.Store.Model(run.Model)
	alert.Quantity, alert.PlotUnit = model.Description.Quantity, model.Description.Unit
	sinks, sinksErr := s.Store.Sinks()
	for _, sink := range sinks {
		if slices.ContainsFunc(sink.Dropped, func(message store.DroppedMessage) bool { return message.ID == stored.Incident }) {
			alert.DroppedBy = append(alert.DroppedBy, cmp.Or(sink.Name, sink.ID))
		}
	}
	alert.Plot, err = s.Store.Plot(stored)
	return alert, cmp.Or(runErr, modelErr, sinksErr, err)
}

// Acknowledge closes an alert's incident.
func (s *Service) Acknowledge(ctx context.Context, id string, request CloseRequest) (Alert, error) {
	return s.closeIncident(ctx, id, "acknowledge", store.AlertAcknowledged, request)
}

// MarkFalseAlarm closes an alert's incident as false, or reclassifies an acknowledged one. The run's
// verdict stands, and nothing is learned until someone marks the run as good and trains.
func (s *Service) MarkFalseAlarm(ctx context.Context, id string, request CloseRequest) (Alert, error) {
	return s.closeIncident(ctx, id, "mark as false alarm", store.AlertFalseAlarm, request)
}

func (s *Service) closeIncident(ctx context.Context, id, action string, state store.AlertState, request CloseRequest) (Alert, error) {
	if err := domain.ValidateLength("note", request.Note, domain.MaxTextBytes); err != nil {
		return Alert{}, err
	}
	err := s.Store.Update(func(tx store.Tx) error {
		alert, err := tx.Alert(id)
		if err != nil {
			return err
		}
		if alert.State == state || alert.State == store.AlertFalseAlarm || alert.State == store.AlertAccepted || alert.Superseded {
			return checkRepeatedClose(ctx, alert, state, request.Note)
		}
		incident, err := tx.Alerts(store.AlertFilter{Incident: alert.Incident})
		if err != nil {
			return err
		}
		unseenCount := 0
		if alert.State == store.AlertOpen {
			unseenCount = max(0, slices.IndexFunc(incident.Items, func(a store.Alert) bool { return a.ID == request.LastSeen }))
		}
		row, _ := s.Machines.Row(alert.Machine) // A deleted machine has no open alert, so it needs no message.
		return errors.Join(s.openIncident(tx, row, incident.Items[:unseenCount]), s.closeAlerts(ctx, tx, row, incident.Items[unseenCount:], state, request.Note),
			auth.Audit(ctx, tx, action, alert.Machine, alert.Message))
	})
	if err != nil {
		return Alert{}, err
	}
	return s.Get(id)
}

// checkRepeatedClose accepts a retry of the request that closed an alert, and refuses any other.
func checkRepeatedClose(ctx context.Context, alert store.Alert, state store.AlertState, note string) error {
	if alert.State == state && alert.ClosedBy == auth.TokenFrom(ctx).Name && strings.HasSuffix(alert.Note, note) {
		return nil
	}
	return domain.Conflict("%s has closed this alert already, so nothing was changed", alert.ClosedBy)
}

// CloseAll closes a machine's open alerts.
func (s *Service) CloseAll(ctx context.Context, tx store.Tx, row store.Machine, note string) error {
	open, err := tx.Alerts(store.AlertFilter{Machine: row.ID, State: store.AlertOpen})
	if err != nil {
		return err
	}
	return s.closeAlerts(ctx, tx, row, open.Items, store.AlertAcknowledged, note)
}

// closeAlerts keeps an earlier note, under its author's name.
func (s *Service) closeAlerts(ctx context.Context, tx store.Tx, row store.Machine, alerts []store.Alert, state store.AlertState, note string) (err error) {
	wasOpen, user := false, auth.TokenFrom(ctx).Name
	for _, alert := range alerts {
		wasOpen = wasOpen || alert.State == store.AlertOpen
		if alert.Note == "" {
			alert.Note = note
		} else if alert.Note = alert.ClosedBy + ": " + alert.Note; note != "" {
			alert.Note += "\n" + user + ": " + note
		}
		alert.State, alert.ClosedBy, alert.Closed = state, user, time.Now().UTC()
		err = errors.Join(err, tx.PutAlert(alert))
	}
	if err != nil || !wasOpen {
		return err
	}
	remaining, err := tx.Alerts(store.AlertFilter{Machine: row.ID, State: store.AlertOpen, Limit: 1})
	if err != nil || remaining.Total > 0 {
		return err
	}
	return s.Notifier.Enqueue(tx, row.NewMessage(domain.MessageCleared, "no open alert", "Closed by "+user+"."))
}

// DeleteForRun removes a run's alerts and plots.
func (s *Service) DeleteForRun(tx store.Tx, run string) error { return tx.DeleteAlerts(run) }

// ReassignMachine moves a machine's alerts to another ID.
func (s *Service) ReassignMachine(tx store.Tx, oldID, newID string) error {
	return tx.ReassignAlerts(oldID, newID)
}
