package thermal

import (
	"math"

	"github.com/tellwatt/tellwatt/printer/twin/internal/resample"
)

const (
	dt = resample.FrameSeconds
	// roomCelsius is the assumed room temperature. The true one only adds a constant to the power.
	roomCelsius = 22
)

// Heater is one heater as seen from the wall.
type Heater struct {
	// Capacity is in J/K, Loss in W/K and Power in W.
	Capacity, Loss, Power float64
}

// getHoldingPower returns the power that keeps the heater at a temperature in still air.
func (h Heater) getHoldingPower(celsius float64) float64 { return h.Loss * max(0, celsius-roomCelsius) }

// heaterKind holds what differs between a bed and a nozzle, whatever the printer.
type heaterKind struct {
	// band is the controller's linear range around the target, in K.
	band float64
	// settleSeconds is the time constant of the controller's ringing after a new target, and
	// soakSeconds that of the masses which the heater warms slowly.
	settleSeconds, soakSeconds float64
}

var heaterKinds = [heaterCount]heaterKind{bed: {3, 30, 120}, nozzle: {4, 9, 30}}

// The heaters.
const (
	bed = iota
	nozzle
	heaterCount
)

// heaterState follows one heater. Where its temperature is not reported, it is simulated.
type heaterState struct {
	Started, Reported bool
	// Moving says that the heater is on its way to Target. Its controller is then saturated, and the
	// energy balance holds. Otherwise the control law does.
	Moving bool
	// ChangeSeconds is the time since Target changed.
	Target, ChangeSeconds float64
	// Rate is the derivative of Celsius while Moving, and Mass the temperature of the slow masses.
	Celsius, Rate, Mass float64
	// Errors holds the controller's latest errors, the newest first, and Integral their sum over time.
	Errors   [errorLagCount]float64
	Integral float64
	// MeanError is the error's recent mean, and MeanErrorVariance the usual square of that.
	MeanError, MeanErrorVariance float64
	// Transient is the power by which the heater departs from holding while Moving, and Ringing its moving average.
	Transient, Ringing float64
}

const errorLagCount = 5

// lagSeconds is how long a meter may take to show a change of target.
const lagSeconds = 6

// update takes one frame. reported is NaN if the temperature must be simulated.
func (h *heaterState) update(kind *heaterKind, heater Heater, target, reported float64) {
	wasReported := h.Reported
	h.Reported = !math.IsNaN(reported)
	if !h.Started {
		// The heater may only just have arrived.
		h.Started, h.Celsius, h.Mass, h.Ringing = true, roomCelsius, roomCelsius, heater.Power
	}
	if h.Reported && !wasReported {
		h.Celsius, h.Mass = reported, h.Mass+reported-h.Celsius
	}
	holding, previousError := heater.getHoldingPower(h.Celsius), h.Target-h.Celsius
	h.Rate = min(max((max(target, roomCelsius)-h.Celsius)/dt, -holding/heater.Capacity), max(heater.Power-holding, holding/4)/heater.Capacity)
	if h.Reported {
		h.Rate = (reported - h.Celsius) / dt
	}
	h.Celsius += h.Rate * dt
	h.Mass += (h.Celsius - h.Mass) * dt / kind.soakSeconds

	controlError, change := target-h.Celsius, math.Abs(target-h.Target)
	hasArrived := math.Abs(controlError) < kind.band/3 || controlError*previousError < 0
	h.Moving = target > roomCelsius && (change > 0 || math.Abs(controlError) > kind.band || h.Moving && !hasArrived)
	if h.ChangeSeconds += dt; change > 0 {
		h.ChangeSeconds, h.Transient = 0, min(change*heater.Capacity/dt, heater.Power)
	}
	switch h.Target = target; {
	case h.ChangeSeconds <= lagSeconds:
	case h.Moving && controlError > 0:
		h.Transient = heater.Power
	case h.Moving:
		h.Transient = holding
	default:
		h.Transient = 0
	}
	h.Ringing += (h.Transient - h.Ringing) * dt / kind.settleSeconds
	if target <= roomCelsius || !h.Reported {
		controlError = 0
	}
	copy(h.Errors[1:], h.Errors[:])
	if h.Errors[0] = min(max(controlError, -kind.band), kind.band); !h.Moving {
		h.Rate, h.Integral = 0, h.Integral+controlError*dt
		const meanSeconds, varianceSeconds, clipVariances, minVariance = 40, 300, 4, 0.03 * 0.03
		h.MeanError += (controlError - h.MeanError) * dt / meanSeconds
		h.MeanErrorVariance = max(h.MeanErrorVariance+(min(h.MeanError*h.MeanError, clipVariances*h.MeanErrorVariance)-h.MeanErrorVariance)*dt/varianceSeconds, minVariance)
	}
}

// getUncertainty returns how far the heater's power may be from its steady value because its target moved.
func (h *heaterState) getUncertainty() float64 {
	const ringingFraction = 0.7
	return max(h.Transient, ringingFraction*h.Ringing)
}
