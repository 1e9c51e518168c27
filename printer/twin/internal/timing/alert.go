package timing

import (
	"fmt"
	"math"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/printer/twin/internal/format"
)

func newAlert(start Mark, cause detect.Cause, size float64, unit, message string) detect.Alert {
	return detect.Alert{
		Since: start.Time, Line: start.Line, Cause: cause, Size: math.Round(size*10) / 10, Unit: unit, Claimed: true,
		Message: message + " This rests on the progress that the printer reports.",
	}
}

func newPauseAlert(start Mark, seconds float64) detect.Alert {
	return newAlert(start, detect.Timing, seconds, "s", fmt.Sprintf("The print stood still for about %.0f s, with no pause in the job and none announced.", seconds))
}

// newAlert names the change by the signature that fits best: one jump, the retractions, or all moves alike.
func (s *driftSum) newAlert() detect.Alert {
	// Omitted retractions save their own time and that of the stops around them.
	const minFraction, maxFraction = 0.25, 2.5
	retractions := s.ByRetraction[0]
	if s.Change < 0 && s.ByRetraction[1].getExplained() > retractions.getExplained() {
		retractions = s.ByRetraction[1]
	}
	switch fraction := retractions.slope(); {
	case retractions.getExplained() > s.ByPlan.getExplained() && math.Abs(fraction) > minFraction && math.Abs(fraction) < maxFraction:
		percent := max(-100, 100*fraction)
		return newAlert(s.Start, detect.Extrusion, percent, "%", fmt.Sprintf(
			"Retractions take about %.0f %% %s time than the job needs: the printer is feeding %[2]s filament than it was told to.",
			math.Abs(percent), format.BySign(percent, "more", "less")))
	case s.Change < 0 && s.Largest > max(-s.Change*2/3, minPauseSeconds):
		return newAlert(s.Start, detect.Timing, -s.Largest, "s", fmt.Sprintf("About %.0f s of the job passed with no time to print it: moves or a layer were skipped.", s.Largest))
	}
	percent := 100 * (s.Planned/max(s.Planned+s.Change, 1e-3) - 1)
	return newAlert(s.Start, detect.Timing, percent, "%", fmt.Sprintf(
		"The print runs about %.1f %% %s than the job allows: its speed or the size of the part was changed.", math.Abs(percent), format.BySign(percent, "faster", "slower")))
}
