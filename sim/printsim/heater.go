package printsim

import "math"

const (
	stefanBoltzmann = 5.67e-8
	zeroCelsius     = 273.15
)

// node is a lumped thermal mass.
type node struct {
	celsius  float64
	capacity float64 // J/K
	// Heat leaves by conduction (W/K), free convection (W/K^1.25) and radiation (emissivity times m²).
	conduction, convection, radiating float64
}

func (n *node) loss(air float64) float64 {
	rise := n.celsius - air
	hot, cold := n.celsius+zeroCelsius, air+zeroCelsius
	return rise*(n.conduction+n.convection*math.Sqrt(math.Sqrt(math.Abs(rise)))) +
		n.radiating*stefanBoltzmann*(hot*hot*hot*hot-cold*cold*cold*cold)
}

// heater is a chain of three nodes: the element, the body that holds the sensor, and the outer node,
// which is a bed's print surface or a hot end's heat sink.
type heater struct {
	element, body, outer node
	toBody, toOuter      float64 // W/K
	// coldWatts is the power at 20 °C. resistanceRise is the temperature coefficient of resistance, per K.
	coldWatts, resistanceRise float64
	sensor                    sensor
	control                   controller
	// target is the job's set-point, and offset is an attack's addition to it.
	target, offset float64
}

func newBed(setup Setup, build randomStream) heater {
	area := build.perturb(1, 0.15)
	bed := heater{
		element: node{capacity: 50 * area},
		body:    node{capacity: build.perturb(370*area, 0.15), conduction: 0.08, convection: 0.07 * area, radiating: 0.02 * area},
		outer:   node{capacity: build.perturb(170*area, 0.3), convection: 0.13 * area, radiating: 0.05 * area},
		toBody:  45 * area, toOuter: build.perturb(9*area, 0.3),
		coldWatts: build.perturb(270*area, 0.08), resistanceRise: 0.0039,
		sensor:  sensor{lag: build.uniform(2, 5), noise: 0.05, resolution: 0.04},
		control: controller{gain: 0.3, integralTime: 60, derivativeTime: 5, smoothing: 3, band: math.Inf(1), onOff: setup.OnOffBed},
	}
	if setup.MainsBed {
		bed.coldWatts, bed.resistanceRise = build.perturb(400*area, 0.15), 0.0004
	}
	if setup.Klipper {
		bed.control.gain, bed.control.derivativeTime, bed.control.smoothing = 0.21, 8, 1.5
		bed.sensor.noise = 0.09
	}
	if setup.ThickBed {
		bed.coldWatts, bed.outer.capacity, bed.toOuter = 1.5*bed.coldWatts, 5*bed.outer.capacity, 0.8*bed.toOuter
		bed.outer.convection, bed.outer.radiating = 0.7*bed.outer.convection, 0.7*bed.outer.radiating
		bed.sensor.lag, bed.sensor.noise, bed.control.integralTime = bed.sensor.lag/2, 0.22, 25
	}
	return bed
}

func newHotEnd(setup Setup, build randomStream) heater {
	hotEnd := heater{
		element: node{capacity: 2.5},
		body:    node{capacity: build.perturb(10, 0.2), convection: build.perturb(0.0075, 0.15), radiating: 0.0007},
		outer:   node{capacity: 20, conduction: 0.5},
		toBody:  build.perturb(1, 0.2), toOuter: build.perturb(0.02, 0.2),
		coldWatts: build.perturb(50, 0.08), resistanceRise: 0.0002,
		sensor:  sensor{lag: build.uniform(1, 2.5), noise: 0.12, resolution: 0.03},
		control: controller{gain: 0.075, integralTime: 16, derivativeTime: 3.5, smoothing: 2, band: 10},
	}
	if setup.Klipper {
		hotEnd.control.smoothing, hotEnd.control.derivativeTime, hotEnd.sensor.noise = 1, 5, 0.3
	}
	if setup.ThickBed {
		hotEnd.coldWatts, hotEnd.control.gain, hotEnd.control.derivativeTime = 1.2*hotEnd.coldWatts, 0.11, 1
		hotEnd.sensor.lag = 2
	}
	return hotEnd
}

// cooling holds a heater's loss conditions during one tick.
type cooling struct {
	air float64
	// factor scales the loss to the air, and melt is the power absorbed by the filament, in watts.
	factor, melt float64
}

func (h *heater) startAt(celsius, air float64) {
	h.element.celsius, h.body.celsius, h.sensor.celsius, h.sensor.reading = celsius, celsius, celsius, celsius
	h.outer.celsius = air + (celsius-air)*h.toOuter/(h.toOuter+h.outer.conduction)
	h.sensor.room, h.control.smoothed = air, celsius
}

// step advances one tick, and returns the watts drawn. drive is (voltage / rated voltage)².
func (h *heater) step(cool cooling, drive float64, random randomStream) float64 {
	target := h.target
	if target > 0 {
		target += h.offset
	}
	duty := h.control.step(target, h.sensor.read(h.body.celsius, random))
	watts := duty * drive * h.coldWatts / (1 + h.resistanceRise*(h.element.celsius-20))
	inner := h.toBody * (h.element.celsius - h.body.celsius)
	outer := h.toOuter * (h.body.celsius - h.outer.celsius)
	h.element.celsius += tick * (watts - inner) / h.element.capacity
	h.body.celsius += tick * (inner - outer - cool.melt - cool.factor*h.body.loss(cool.air)) / h.body.capacity
	h.outer.celsius += tick * (outer - cool.factor*h.outer.loss(cool.air)) / h.outer.capacity
	return watts
}

// sensor is a thermistor and its converter.
type sensor struct {
	lag, noise, resolution float64
	celsius, reading       float64
	// An attack lowers the reading by bias, and by the fraction gainError of its rise above room.
	bias, gainError, room float64
}

func (s *sensor) read(actual float64, random randomStream) float64 {
	s.celsius = applyLag(s.celsius, actual, s.lag)
	raw := s.celsius - s.bias - s.gainError*(s.celsius-s.room) + s.noise*random.NormFloat64()
	// Firmware averages several conversions.
	const averaging = 0.3
	s.reading = applyLag(s.reading, math.Round(raw/s.resolution)*s.resolution, averaging)
	return s.reading
}

// controller turns a heater's temperature into its duty.
type controller struct {
	// gain is in duty per degree, and the times in seconds.
	gain, integralTime, derivativeTime, smoothing float64
	// Further than band from the target, the heater is fully on or off.
	band  float64
	onOff bool

	duty, integral, smoothed float64
	untilSwitch              int
}

func (c *controller) step(target, reading float64) float64 {
	const switchTicks = int(5 / tick)
	controlError := target - reading
	rate := (reading - c.smoothed) / c.smoothing
	c.smoothed += tick * rate
	c.untilSwitch--
	switch {
	case target <= 0:
		c.duty, c.integral = 0, 0
	case c.onOff && c.untilSwitch > 0:
	case c.onOff || math.Abs(controlError) > c.band:
		c.duty, c.untilSwitch = max(0, math.Copysign(1, controlError)), switchTicks
	default:
		output := c.gain*(controlError-c.derivativeTime*rate) + c.integral
		c.duty = min(max(output, 0), 1)
		if saturated := output > 1 && controlError > 0 || output < 0 && controlError < -1; !saturated {
			c.integral = min(max(c.integral+tick*c.gain*controlError/c.integralTime, 0), 1)
		}
	}
	return c.duty
}

// applyLag advances a first-order lag with time constant lag by one tick.
func applyLag(value, target, lag float64) float64 { return value + (target-value)*tick/(lag+tick/2) }
