package twin

import (
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/stats"
)

// quietSeconds is how long a cause must go undetected before a detection of it is a new change.
const quietSeconds = 300

// sideEffects lists for each cause those that the same change can also appear as.
var sideEffects = map[detect.Cause][]detect.Cause{
	detect.Bed:       {detect.Nozzle, detect.Fan, detect.Power},
	detect.Nozzle:    {detect.Power},
	detect.Fan:       {detect.Power},
	detect.Timing:    {detect.Extrusion, detect.Power},
	detect.Extrusion: {detect.Timing},
}

// alertAggregator turns repeated detections of one change into one alert with revisions.
type alertAggregator struct {
	Suppressor stats.Suppressor[detect.Cause]
	// Latest holds each cause's last alert, if its size may still be revised.
	Latest map[detect.Cause]detect.Alert
}

// isSideEffect reports whether a recent alert of another cause accounts for a detection.
func (a *alertAggregator) isSideEffect(alert *detect.Alert, now float64) bool {
	for cause, latest := range a.Latest {
		// The nozzle's duty and the progress are independent of the meter.
		if now-a.Suppressor.LastDetection[cause] <= quietSeconds && slices.Contains(sideEffects[cause], alert.Cause) && (latest.Claimed || !alert.Claimed) {
			return true
		}
	}
	return false
}

// mergeAlerts replaces the detections in step.Alerts from firstAlert on with alerts and revisions.
func (d *detector) mergeAlerts(now float64, firstAlert int, step *detect.Step) {
	// A revision must change the size by this fraction, so that few are sent.
	const minRevision = 0.1
	a, kept := &d.Alerts, step.Alerts[:firstAlert]
	if a.Latest == nil {
		a.Latest = map[detect.Cause]detect.Alert{}
	}
	for _, alert := range step.Alerts[firstAlert:] {
		latest, isSetting := a.Latest[alert.Cause], alert.ID == settingMarker
		isActive := latest.Cause != "" && now-a.Suppressor.LastDetection[alert.Cause] <= quietSeconds
		if !isSetting && !isActive && a.isSideEffect(&alert, now) {
			continue
		}
		if a.Suppressor.Allow(alert.Cause, now, quietSeconds) || isSetting {
			if d.timeline != nil && alert.Line == 0 && d.Position.PlanTime > d.timeline.Start {
				alert.Line = d.timeline.LineAt(d.Position.PlanTime - (now - alert.Since))
			}
			if alert.Time = now; alert.Line > 0 {
				alert.Layer = d.job.LayerAtLine(alert.Line)
			}
			kept, a.Latest[alert.Cause] = append(kept, alert), alert
		} else if latest.ID != settingMarker && alert.Unit == latest.Unit && alert.Size*latest.Size > 0 && math.Abs(alert.Size/latest.Size-1) > minRevision {
			latest.Size, latest.Message = alert.Size, alert.Message
			step.Revisions, a.Latest[alert.Cause] = append(step.Revisions, latest), latest
		}
	}
	step.Alerts = kept
}

// settingMarker stands in the ID, until the Monitor sets that, of an alert that names a changed
// setting. Such an alert is raised once for each change, and is exact.
const settingMarker = "setting"
