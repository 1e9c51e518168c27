package store

import (
	"errors"
	"time"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/domain"
)

// AlertState says whether and how an alert has been closed.
type AlertState string

// The states of an alert.
const (
	AlertOpen         AlertState = "open"
	AlertAcknowledged AlertState = "acknowledged"
	AlertFalseAlarm   AlertState = "false_alarm"
	// AlertAccepted means that an operator made the change on purpose.
	AlertAccepted AlertState = "accepted"
)

// PauseState is the progress of an incident's pause.
type PauseState string

// The states of a pause, in order. One that is empty was never requested.
const (
	PauseRequested PauseState = "wanted"
	PauseSent      PauseState = "sent"
	// PausePending means that the host has queued the pause behind a command that is still running.
	PausePending PauseState = "pending"
	// PauseStopping is a robot's claim that it has paused, which its feed has yet to confirm.
	PauseStopping PauseState = "stopping"
	// The rest are outcomes. PauseReported is a printer's claim, which cannot be verified: a pause
	// changes its power by less than the bed's power varies.
	PauseReported    PauseState = "reported"
	PauseConfirmed   PauseState = "confirmed"
	PauseUnconfirmed PauseState = "unconfirmed"
)

// Alert is a finding of tampering, and what became of it.
type Alert struct {
	detect.Alert
	Machine string `json:"machine"`
	Run     string `json:"run"`
	// Incident is the ID of the first of the alerts that share one message and one acknowledgement.
	Incident   string     `json:"incident"`
	Carried    bool       `json:"carried,omitempty" doc:"Raised by the monitor of the robot's last run, across the start of this one"`
	Muted      bool       `json:"muted,omitempty" doc:"Raised in maintenance or after disarming, so nobody was told"`
	State      AlertState `json:"state" enum:"open,acknowledged,false_alarm,accepted"`
	ClosedBy   string     `json:"closed_by,omitempty"`
	Closed     time.Time  `json:"closed,omitzero"`
	Note       string     `json:"note,omitempty"`
	Superseded bool       `json:"superseded,omitempty" doc:"Raised against another job than the one added later, so not part of the verdict"`
	// Pause is set on an incident's first alert only.
	Pause     PauseState `json:"pause,omitempty" enum:"wanted,sent,pending,stopping,reported,confirmed,unconfirmed"`
	PauseTime time.Time  `json:"pause_time,omitzero"`
}

// AlertFilter selects alerts. Empty fields match all.
type AlertFilter struct {
	Machine  string     `query:"machine"`
	Run      string     `query:"run"`
	Incident string     `query:"incident"`
	State    AlertState `query:"state" enum:"open,acknowledged,false_alarm,accepted"`
	Page
}

// Alerts returns a page of alerts, newest first.
func (r Reader) Alerts(filter AlertFilter) (List[Alert], error) {
	var where whereClause
	where.add("machine = ?", filter.Machine)
	where.add("run = ?", filter.Run)
	where.add("incident = ?", filter.Incident)
	where.add("state = ?", string(filter.State))
	return r.queryPage[Alert]("alerts", where, "time DESC, rowid DESC", filter.Page)
}

// Alert returns one alert.
func (r Reader) Alert(id string) (Alert, error) { return r.getByID[Alert]("alerts", id) }

// AlertsSince returns a machine's alerts from a time on, newest first, up to a hundred.
func (r Reader) AlertsSince(machine string, since float64) ([]Alert, error) {
	return r.queryAll[Alert]("SELECT doc FROM alerts WHERE machine = ? AND time >= ? ORDER BY time DESC, rowid DESC LIMIT 100", machine, since)
}

// AlertsPausing returns the alerts whose pause has no outcome yet.
func (r Reader) AlertsPausing() ([]Alert, error) {
	return r.queryAll[Alert]("SELECT doc FROM alerts WHERE pause IN (?, ?, ?, ?)", PauseRequested, PauseSent, PausePending, PauseStopping)
}

// Alarm summarizes a machine's open alerts.
type Alarm struct {
	Count int `json:"count"`
	// Alert, Run and Message describe the first alert of the newest open incident.
	Alert   string `json:"alert"`
	Run     string `json:"run"`
	Message string `json:"message"`
}

// Alarms returns the alarm of each machine that has open alerts.
func (r Reader) Alarms() (map[string]Alarm, error) {
	return r.queryOne[map[string]Alarm]("alarms", `
		SELECT json_group_object(machine, json_object('count', n, 'alert', id, 'run', run, 'message', doc ->> 'message'))
		FROM (SELECT machine, count(*) AS n, max(iif(id = incident, rowid, 0)), id, run, doc FROM alerts WHERE state = 'open' GROUP BY machine)`)
}

// AddPlot stores the readings that led up to an alert at a time.
func (t Tx) AddPlot(run string, time float64, points []domain.Point) error {
	return t.execWithDocument("INSERT OR IGNORE INTO plots (doc, run, time) VALUES (?, ?, ?)", points, run, time)
}

// Plot returns the readings that led up to an alert, or to the last one before it that has any.
func (r Reader) Plot(alert Alert) ([]domain.Point, error) {
	plots, err := r.queryAll[[]domain.Point]("SELECT doc FROM plots WHERE run = ? AND time <= ? ORDER BY time DESC LIMIT 1", alert.Run, alert.Time)
	if len(plots) == 0 {
		return []domain.Point{}, err
	}
	return plots[0], nil
}

// DeleteAlerts removes a run's alerts and their plots.
func (t Tx) DeleteAlerts(run string) error {
	return errors.Join(t.exec("DELETE FROM alerts WHERE run = ?", run), t.exec("DELETE FROM plots WHERE run = ?", run))
}

// ReassignAlerts moves a machine's alerts to another machine ID.
func (t Tx) ReassignAlerts(oldID, newID string) error {
	return t.exec("UPDATE alerts SET doc = json_set(doc, '$.machine', ?) WHERE machine = ?", newID, oldID)
}

// PutAlert adds or replaces an alert.
func (t Tx) PutAlert(alert Alert) error { return t.upsert("alerts", alert) }
