package web

import (
	"github.com/a-h/templ"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/capture/doctor"
	"github.com/tellwatt/tellwatt/internal/hub/machines"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/recording"
)

// severity is the CSS class that colours a state.
type severity string

const (
	severityError   severity = "bad"
	warning         severity = "warning"
	info            severity = "info"
	good            severity = "good"
	severityNeutral severity = "plain"
)

// badge shows a state by colour, icon and text, for accessibility.
type badge struct {
	severity severity
	icon     icon
	text     string
}

var (
	stateBadges = map[machines.State]badge{
		machines.Alarm: {severityError, warningIcon, "Alarm"}, machines.Blind: {warning, blindIcon, "Blind"}, machines.Learning: {info, recordIcon, "Learning"},
		machines.Watching: {good, eyeIcon, "Watching"}, machines.Idle: {severityNeutral, idleIcon, "Idle"},
	}
	verdictBadges = map[detect.Verdict]badge{
		detect.Tampered: {severityError, warningIcon, "Tampered"}, detect.Inconclusive: {warning, blindIcon, "Inconclusive"},
		detect.Clean: {good, checkIcon, "Clean"},
	}
	alertBadges = map[store.AlertState]badge{
		store.AlertOpen: {severityError, warningIcon, "Open"}, store.AlertAcknowledged: {severityNeutral, checkIcon, "Acknowledged"},
		store.AlertFalseAlarm: {severityNeutral, idleIcon, "False alarm"}, store.AlertAccepted: {info, checkIcon, "Accepted"},
	}
	findingBadges = map[doctor.Level]badge{
		doctor.Problem: {severityError, warningIcon, "Problem"}, doctor.Warning: {warning, warningIcon, "Warning"},
		doctor.Note: {info, infoIcon, "Note"}, doctor.Good: {good, checkIcon, "Good"},
	}
	severityIcons = map[severity]icon{severityError: warningIcon, warning: warningIcon, info: infoIcon, good: checkIcon}
	kindIcons     = map[recording.Kind]icon{recording.Printer: printerIcon, recording.Robot: robotIcon}
)

func runBadge(run store.Run) badge {
	switch {
	case run.Assessment == nil && run.Alerts > 0:
		return verdictBadges[detect.Tampered]
	case run.Assessment == nil:
		return badge{info, recordIcon, "Under way"}
	case run.Model == "":
		return badge{severityNeutral, idleIcon, "Not checked"}
	}
	return verdictBadges[run.Assessment.Verdict]
}

func ariaCurrentIf(current bool) templ.Attributes {
	if !current {
		return nil
	}
	return templ.Attributes{"aria-current": "page"}
}
