package thermal

import (
	"fmt"
	"math"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/stats"
	"github.com/tellwatt/tellwatt/printer/twin/internal/format"
)

var heaterCauses = [heaterCount]detect.Cause{bed: detect.Bed, nozzle: detect.Nozzle}

// changeEvent is a pulse that is being sized. The unexplained power r moves the heater's true
// temperature away from the expected one by k, with Capacity·dk/dt = r − Loss·k.
type changeEvent struct {
	Open                bool
	Heater, Observation int
	Since, Baseline     float64
	// Kelvin is k, and QuietSeconds how long r has been no more than holding k takes.
	Kelvin, QuietSeconds float64
	// Excess is the recent mean of r − Loss·k.
	Excess float64
	// Offsets holds each heater's sum over closed events.
	Offsets [heaterCount]float64
}

// openEvent reports a pulse or jump that began age seconds ago, unless it belongs to the open event.
func (c *Checker) openEvent(f *frameContext, index, heater int, joules, baseline, age float64) {
	event := &c.Event
	if event.Open && (event.Heater == bed || heater == nozzle) {
		return
	}
	*event = changeEvent{
		Open: true, Heater: heater, Observation: index, Since: f.Time - age, Baseline: baseline,
		Kelvin: joules / f.heaters[heater].Capacity, Offsets: event.Offsets,
	}
	f.step.Alerts = append(f.step.Alerts, event.newAlert(f))
}

// followEvent integrates the open event until the power has settled, and then reports its full size.
func (c *Checker) followEvent(f *frameContext) {
	const quietSeconds, maxSeconds, quietDeviations = 8, 300, 2
	event := &c.Event
	if !event.Open {
		return
	}
	test, heater := &c.Tests[event.Observation], f.heaters[event.Heater]
	excess := test.Residual - event.Baseline - heater.Loss*event.Kelvin
	event.Kelvin, event.Excess = event.Kelvin+excess*dt/heater.Capacity, event.Excess+(excess-event.Excess)*dt/quietSeconds
	if event.QuietSeconds += dt; event.Excess*math.Copysign(1, event.Kelvin) > max(quietDeviations*test.Deviations[1], f.holding[event.Heater]/4) {
		event.QuietSeconds = 0
	}
	if event.QuietSeconds >= quietSeconds || f.Time > event.Since+maxSeconds {
		f.step.Alerts = append(f.step.Alerts, event.newAlert(f))
		event.Open = false
		if event.Observation != powerByTemperature || !c.IsOnOff {
			event.Offsets[event.Heater] += event.Kelvin
		}
		c.ChangeTime = f.Time
	}
}

func (e *changeEvent) newAlert(f *frameContext) detect.Alert {
	cause, kelvin := heaterCauses[e.Heater], e.Kelvin
	if total := e.Offsets[e.Heater] + kelvin; math.Abs(total) > math.Abs(kelvin) {
		kelvin = total
	}
	reference := [observationCount]string{
		powerByJob: "the job needs", floorByJob: "the job needs", powerByTemperature: "its reported temperature explains",
		nozzleByTemperature: "its reported temperature explains", powerByDuty: "its reported duty explains",
	}[e.Observation]
	alert := detect.Alert{Since: e.Since, Cause: cause, Size: math.Round(10*kelvin) / 10, Unit: "°C", Message: fmt.Sprintf(
		"The %s took %s %s than %s: about %.1f °C %s.", cause, format.Joules(kelvin*f.heaters[e.Heater].Capacity),
		format.BySign(kelvin, "more", "less"), reference, math.Abs(kelvin), format.BySign(kelvin, "hotter", "cooler"))}
	if alert.Claimed = e.Observation == nozzleByTemperature; alert.Claimed {
		alert.Message += " This rests on the heater duty that the printer reports."
	}
	return alert
}

// raiseDrift reports a lasting change of the power that no draught explains.
func (c *Checker) raiseDrift(f *frameContext, index int, step stats.Contrast, seconds float64) {
	if c.Event.Open {
		return
	}
	watts := math.Round(step.Size)
	alert := detect.Alert{Since: f.Time - seconds, Cause: detect.Bed, Size: watts, Unit: "W", Message: fmt.Sprintf(
		"The heaters take %.0f W %s than before, which the job does not explain: the bed is probably getting %s.",
		math.Abs(watts), format.BySign(watts, "more", "less"), format.BySign(watts, "hotter", "cooler"))}
	switch {
	case index == powerByDuty:
		alert.Cause, alert.Message = detect.Power, fmt.Sprintf("The meter shows %.0f W %s than the reported heater duty explains.", math.Abs(watts), format.BySign(watts, "more", "less"))
	case c.matchesFan(index, step.Size):
		alert.Cause, alert.Message = detect.Fan, fmt.Sprintf("The heaters take %.0f W less than before, about what the part fan costs them: it has probably stopped.", -watts)
	}
	f.step.Alerts = append(f.step.Alerts, alert)
	c.ChangeTime = f.Time
}
