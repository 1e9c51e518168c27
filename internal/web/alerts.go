package web

import (
	"net/http"
	"slices"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/alerts"
	"github.com/tellwatt/tellwatt/internal/hub/runs"
	"github.com/tellwatt/tellwatt/internal/report"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/recording"
)

const rowsPerPage = 50

// nameResolver returns the display name for a machine's ID.
type nameResolver func(id string) string

func (s *site) alertsPage(r *http.Request) (page, error) {
	l := parseListQuery(r, rowsPerPage)
	alerts, err := s.hub.Alerts.List(store.AlertFilter{Machine: l.Get("machine"), State: store.AlertState(l.Get("state")), Page: l.Page})
	return page{"Alerts", alertsSection, slowRefresh, alertsView(l, alerts, s.listMachineOptions(l), s.hub.Machines.Name)}, err
}

// incident is an alert with its run and figures.
type incident struct {
	alerts.Alert
	machineName          string
	run                  runs.Run
	comparison, evidence *report.Figure
	locationFigures      []report.Figure
	// related holds the other alerts that are closed together with this one.
	related store.List[store.Alert]
	// newestID is the ID of the incident's newest alert.
	newestID string
}

func (s *site) alertPage(r *http.Request) (page, error) {
	alert, err := s.hub.Alerts.Get(r.PathValue("id"))
	if err != nil {
		return page{}, err
	}
	view := incident{Alert: alert, machineName: s.hub.Machines.Name(alert.Machine)}
	if view.run, err = s.hub.Runs.Get(alert.Run); err != nil {
		return page{}, err
	}
	if view.related, err = s.hub.Alerts.List(store.AlertFilter{Incident: alert.Incident, Limit: rowsPerPage}); err != nil {
		return page{}, err
	}
	if len(view.related.Items) > 0 {
		view.newestID = view.related.Items[0].ID
	}
	view.related.Items = slices.DeleteFunc(view.related.Items, func(other store.Alert) bool { return other.ID == alert.ID })
	s.addIncidentFigures(r, &view)
	return page{view.machineName + ": " + alert.Title, alertsSection, fastRefresh, alertView(view)}, nil
}

func (s *site) addIncidentFigures(r *http.Request, view *incident) {
	found := view.Alert.Alert.Alert
	later, _ := s.hub.Machines.Plot(view.Machine, 0) // A deleted machine has none.
	points := selectAlertWindow(found, view.Plot, later)
	if len(points) > 0 {
		// The points are downsampled, so the last may precede the alert, whose marker must be in range.
		found.Time = min(found.Time, points[len(points)-1].Time)
	}
	excerpt := report.Excerpt{Readings: convertPoints(points), Alerts: []detect.Alert{found}}
	details, _ := s.describeModel(r.Context(), view.run.Model, view.Machine) // An alert must be shown even if its model is corrupt.
	excerpt.Description = details.Description
	view.comparison = excerpt.Comparison(view.Quantity + " around the alert. Red runs from the start of the change to the alert.")
	view.evidence = excerpt.Evidence()
	if view.run.Header.Kind == recording.Robot {
		excerpt.Readings = convertPoints(lastPoints(view.Plot, trailPointCount))
		view.locationFigures = excerpt.Paths(found)
	} else if view.run.Header.Job.Hash != "" && view.Line > 0 {
		view.locationFigures = s.drawPart(r.Context(), "alert "+view.ID, view.Run, view.Line, report.PartFigures)
	}
}

// selectAlertWindow returns the points around an alert, in a window narrow enough to show the change. The stored
// points end at the alert; the latest are appended if they overlap those.
func selectAlertWindow(alert detect.Alert, stored, latest []domain.Point) []domain.Point {
	points := slices.Clone(stored)
	if len(stored) > 0 {
		if at := slices.Index(latest, stored[len(stored)-1]); at >= 0 {
			points = append(points, latest[at+1:]...)
		}
	}
	margin := max(60, 2*(alert.Time-alert.Since))
	return slices.DeleteFunc(points, func(p domain.Point) bool { return p.Time < alert.Since-margin || p.Time > alert.Time+margin/2 })
}

var pauseDescriptions = map[store.PauseState]string{
	store.PauseRequested:   "About to be sent",
	store.PausePending:     "Queued by the host behind a command that is still running",
	store.PauseSent:        "Sent, and not confirmed yet",
	store.PauseStopping:    "The robot says that it has paused; not confirmed yet",
	store.PauseReported:    "The printer says that it has paused. A meter cannot confirm that, so look at it",
	store.PauseConfirmed:   "Confirmed by the measurements",
	store.PauseUnconfirmed: "Not confirmed: go to the machine",
}

func parseCloseRequest(r *http.Request) alerts.CloseRequest {
	return alerts.CloseRequest{Note: r.PostFormValue("note"), LastSeen: r.PostFormValue("last_seen")}
}

func (s *site) acknowledge(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	_, err := s.hub.Alerts.Acknowledge(r.Context(), r.PathValue("id"), parseCloseRequest(r))
	return formResult{message: "Acknowledged."}, err
}

func (s *site) markFalseAlarm(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	_, err := s.hub.Alerts.MarkFalseAlarm(r.Context(), r.PathValue("id"), parseCloseRequest(r))
	return formResult{message: "Marked as a false alarm."}, err
}
