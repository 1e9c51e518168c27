package web

import (
	"fmt"
	"html/template"
	"net/http"

	"github.com/tellwatt/tellwatt/internal/hub/machines"
	"github.com/tellwatt/tellwatt/internal/hub/notify"
	"github.com/tellwatt/tellwatt/internal/hub/settings"
	"github.com/tellwatt/tellwatt/internal/report"
	"github.com/tellwatt/tellwatt/recording"
)

const (
	// Up to maxCards machines get a card each, with a plot. More get a row each.
	maxCards        = 24
	machinesPerPage = 100
	sparklinePoints = 150
	// lagWarningSeconds is the seconds of lag from which it is shown.
	lagWarningSeconds = 2
)

type overview struct {
	machines.Overview
	listQuery  listQuery
	sparklines map[string]template.HTML
	sinks      []notify.Sink
	settings   settings.Settings
}

func (s *site) overviewPage(r *http.Request) (page, error) {
	o := overview{listQuery: parseListQuery(r, machinesPerPage), sparklines: map[string]template.HTML{}}
	var err error
	o.Overview, err = s.hub.Machines.List(machines.Filter{
		Group: o.listQuery.Get("group"), Kind: recording.Kind(o.listQuery.Get("kind")), State: machines.State(o.listQuery.Get("state")),
		Search: o.listQuery.Get("search"), Page: o.listQuery.Page,
	})
	if err != nil {
		return page{}, err
	}
	if o.Total == 0 && !o.listQuery.isFiltered() {
		return page{"Welcome", machinesSection, slowRefresh, welcomeView()}, nil
	}
	for _, m := range o.Items {
		if o.Total <= maxCards && m.Run != "" {
			points, _ := s.hub.Machines.Plot(m.ID, 0) // A machine that has just been deleted has none.
			o.sparklines[m.ID] = report.Excerpt{Readings: convertPoints(lastPoints(points, sparklinePoints))}.Sparkline()
		}
	}
	if o.settings, err = s.hub.Settings.Get(); err != nil {
		return page{}, err
	}
	o.sinks, err = s.hub.Notify.ListSinks()
	return page{"Machines", machinesSection, fastRefresh, overviewView(o)}, err
}

// stateLink returns the URL that toggles the filter for state.
func (o overview) stateLink(state machines.State) string {
	if o.listQuery.Get("state") == string(state) {
		state = ""
	}
	return o.listQuery.withParameter("state", string(state))
}

// isSinkMissing reports whether a real machine is armed while its alerts would reach nobody.
func (o overview) isSinkMissing() bool {
	for _, m := range o.Items {
		if m.Armed && !m.Simulated {
			return len(o.sinks) == 0
		}
	}
	return false
}

// defaultPageLink links to a machine's set-up until it has a model, and then to its live page.
func defaultPageLink(m machines.Machine) string {
	if m.Model == "" && (!m.Armed || m.Run == "") {
		return machineLink(m.ID, "setup")
	}
	return machineLink(m.ID)
}

// formatProgress returns the active run's progress, or "" if it is unknown.
func formatProgress(m machines.Machine) string {
	switch {
	case m.Run == "":
		return ""
	case m.Layer > 0:
		return joinWithDots(fmt.Sprintf("Layer %d", m.Layer), formatPercent(m.Progress))
	case m.Cycles > 0:
		return formatCount(m.Cycles, "cycle")
	case m.Progress > 0:
		return formatPercent(m.Progress)
	}
	return ""
}

func formatPower(m machines.Machine) string {
	for _, value := range m.Values {
		if value.Unit == "W" {
			return formatQuantity(value.Value, value.Unit)
		}
	}
	return ""
}

// listWarnings lists the conditions that degrade monitoring without changing the state.
func listWarnings(m machines.Machine) []badge {
	var marks []badge
	if !m.Maintenance.Until.IsZero() {
		marks = append(marks, badge{info, slidersIcon, "Maintenance"})
	}
	if m.State == machines.Alarm && m.Problem != "" {
		marks = append(marks, stateBadges[machines.Blind])
	}
	if m.Lag >= lagWarningSeconds {
		marks = append(marks, badge{warning, clockIcon, formatDuration(durationFromSeconds(m.Lag)) + " behind"})
	}
	if m.Lost > 0 {
		marks = append(marks, badge{severityError, warningIcon, "Samples lost"})
	}
	return marks
}

func (s *site) sabotage(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	how, err := s.hub.Machines.Sabotage(r.Context(), r.PathValue("id"))
	return formResult{message: how}, err
}
