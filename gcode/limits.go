package gcode

// Cornering is the algorithm that limits the speed at the junction of two moves.
type Cornering string

// The cornering rules.
const (
	// ClassicJerk limits the instantaneous change of each axis's speed.
	ClassicJerk Cornering = "jerk"
	// JunctionDeviation is Marlin 2's default.
	JunctionDeviation Cornering = "junction-deviation"
	// SquareCorner is Klipper's algorithm, and selects the rest of Klipper's planner too.
	SquareCorner Cornering = "square-corner"
)

// Axes holds one value each for X, Y, Z and the extruder.
type Axes [4]float64

const axisE = 3

// Limits are a printer's motion settings. A zero field is unset: see Or.
type Limits struct {
	Cornering Cornering `json:"cornering,omitzero"`
	// Speed limits the nozzle along its path; AxisSpeed and AxisAccel limit each axis.
	Speed     float64 `json:"speed,omitzero"`
	AxisSpeed Axes    `json:"axis_speed,omitzero"`
	AxisAccel Axes    `json:"axis_accel,omitzero"`
	// Accel is for printing moves, and for all of Klipper's.
	Accel        float64 `json:"accel,omitzero"`
	TravelAccel  float64 `json:"travel_accel,omitzero"`
	RetractAccel float64 `json:"retract_accel,omitzero"`
	// Jerk is for ClassicJerk. Under SquareCorner the extruder's is Klipper's
	// instantaneous_corner_velocity.
	Jerk              Axes    `json:"jerk,omitzero"`
	Deviation         float64 `json:"junction_deviation,omitzero"`
	SquareCornerSpeed float64 `json:"square_corner_speed,omitzero"`
	// CruiseRatio is Klipper's minimum_cruise_ratio. AccelToDecel, its older form, overrides it if set.
	CruiseRatio  float64 `json:"cruise_ratio,omitzero"`
	AccelToDecel float64 `json:"accel_to_decel,omitzero"`
	// MinSpeed and MinTravelSpeed raise slower feeds.
	MinSpeed       float64 `json:"min_speed,omitzero"`
	MinTravelSpeed float64 `json:"min_travel_speed,omitzero"`
	// MinSegmentSeconds is the duration towards which Marlin slows moves while its queue is low.
	MinSegmentSeconds float64 `json:"min_segment_seconds,omitzero"`
	// StepsPerMM is for Marlin, which merges a move of under six steps into the next.
	StepsPerMM Axes `json:"steps_per_mm,omitzero"`
	// ArcChord is the length of the segments that approximate an arc.
	ArcChord float64 `json:"arc_chord,omitzero"`
	// Queue is the look-ahead depth, in moves after the one executing.
	Queue int `json:"queue,omitzero"`
}

// explicitZero represents a limit that is set to 0, since a zero field is unset.
const explicitZero = 1e-6

// StockLimits returns the settings of a common printer with this firmware.
func StockLimits(flavor Flavor) Limits {
	limits := Limits{
		Cornering: JunctionDeviation, Speed: 1000,
		AxisSpeed: Axes{300, 300, 5, 25}, AxisAccel: Axes{3000, 3000, 100, 10000},
		Accel: 3000, TravelAccel: 3000, RetractAccel: 3000,
		Jerk: Axes{10, 10, 0.3, 5}, Deviation: 0.013, SquareCornerSpeed: 5, CruiseRatio: 0.5,
		MinSegmentSeconds: 0.02, StepsPerMM: Axes{80, 80, 400, 93}, ArcChord: 1, Queue: 14,
	}
	switch flavor {
	case Klipper:
		limits.Cornering, limits.Speed, limits.Queue = SquareCorner, 300, maxQueue
		limits.AxisSpeed, limits.AxisAccel = Axes{1000, 1000, 15, 80}, Axes{1e5, 1e5, 350, 800}
		limits.Jerk[axisE], limits.MinSegmentSeconds = 1, 0
	case RepRap:
		limits.Cornering, limits.Queue, limits.MinSegmentSeconds = ClassicJerk, 40, explicitZero
		// RepRapFirmware times each step exactly, so step quantization is made negligible.
		limits.StepsPerMM = Axes{1e4, 1e4, 1e4, 1e4}
	}
	return limits
}

// Or returns l with each unset field taken from fallback.
func (l Limits) Or(fallback Limits) Limits {
	if l.Cornering == "" {
		l.Cornering = fallback.Cornering
	}
	if l.Queue <= 0 {
		l.Queue = fallback.Queue
	}
	setDefault(&l.Speed, fallback.Speed)
	setDefault(&l.Accel, fallback.Accel)
	setDefault(&l.TravelAccel, fallback.TravelAccel)
	setDefault(&l.RetractAccel, fallback.RetractAccel)
	setDefault(&l.Deviation, fallback.Deviation)
	setDefault(&l.SquareCornerSpeed, fallback.SquareCornerSpeed)
	if !(l.CruiseRatio > 0) {
		setDefault(&l.AccelToDecel, fallback.AccelToDecel)
	}
	setDefault(&l.CruiseRatio, fallback.CruiseRatio)
	setDefault(&l.MinSpeed, fallback.MinSpeed)
	setDefault(&l.MinTravelSpeed, fallback.MinTravelSpeed)
	setDefault(&l.MinSegmentSeconds, fallback.MinSegmentSeconds)
	setDefault(&l.ArcChord, fallback.ArcChord)
	for axis := range l.Jerk {
		setDefault(&l.AxisSpeed[axis], fallback.AxisSpeed[axis])
		setDefault(&l.AxisAccel[axis], fallback.AxisAccel[axis])
		setDefault(&l.Jerk[axis], fallback.Jerk[axis])
		setDefault(&l.StepsPerMM[axis], fallback.StepsPerMM[axis])
	}
	return l
}

func setDefault(field *float64, fallback float64) {
	if !(*field > 0) {
		*field = fallback
	}
}

// changeLimits returns a copy of the job's limits for this command to modify.
func (in *interpreter) changeLimits() *Limits {
	changed := *in.command.Limits
	in.command.Kind, in.command.Limits = SetLimits, &changed
	return &changed
}

func (in *interpreter) setLimits(code int) {
	if in.flavor == Klipper && code != 204 {
		return
	}
	l, w := in.changeLimits(), &in.words
	set := func(field *float64, letter byte, scale float64) {
		if value, ok := w.get(letter); ok && value >= 0 {
			*field = max(value*scale, explicitZero)
		}
	}
	setAxes := func(axes *Axes, scale float64) {
		for axis := range axes {
			setPositive(&axes[axis], w.getOr("XYZE"[axis], 0)*scale)
		}
	}
	switch {
	case code == 201:
		setAxes(&l.AxisAccel, in.unit)
	case code == 203 && in.flavor == RepRap:
		setAxes(&l.AxisSpeed, in.unit/60)
	case code == 203:
		setAxes(&l.AxisSpeed, in.unit)
	case code == 204:
		in.setAccel(l)
	case code == 566:
		setAxes(&l.Jerk, in.unit/60)
	default:
		setAxes(&l.Jerk, in.unit)
		set(&l.MinSpeed, 'S', in.unit)
		set(&l.MinTravelSpeed, 'T', in.unit)
		set(&l.MinSegmentSeconds, 'B', 1e-6)
		setPositive(&l.Deviation, w.getOr('J', 0)*in.unit)
	}
}

func (in *interpreter) setAccel(l *Limits) {
	w := &in.words
	both := w.getOr('S', 0)
	printing, travel := w.getOr('P', both), w.getOr('T', both)
	retracting := w.getOr('R', 0)
	switch {
	case in.flavor == Klipper:
		printing = w.getOr('S', min(printing, travel))
		travel = printing
	case in.vendor == prusaAVR && w.has('S'):
		// In this legacy form, T is for retractions.
		printing, travel, retracting = both, both, w.getOr('T', 0)
	}
	setPositive(&l.Accel, printing*in.unit)
	setPositive(&l.TravelAccel, travel*in.unit)
	setPositive(&l.RetractAccel, retracting*in.unit)
}

func (in *interpreter) setVelocityLimit() {
	l := in.changeLimits()
	for key, text := range params(in.command.Text) {
		switch value, ok := parseFloat(text); {
		case !ok:
		case equalFold(key, "VELOCITY"):
			setPositive(&l.Speed, value)
		case equalFold(key, "ACCEL") && value > 0:
			l.Accel, l.TravelAccel = value, value
		case equalFold(key, "ACCEL_TO_DECEL"):
			// Klipper removed this together with the option max_accel_to_decel, in August 2025.
			if _, supported := in.config.Number("printer.max_accel_to_decel"); supported {
				setPositive(&l.AccelToDecel, value)
			}
		case equalFold(key, "SQUARE_CORNER_VELOCITY"):
			l.SquareCornerSpeed = max(value, explicitZero)
		case equalFold(key, "MINIMUM_CRUISE_RATIO") && value < 1:
			l.CruiseRatio, l.AccelToDecel = max(value, explicitZero), 0
		}
	}
}
