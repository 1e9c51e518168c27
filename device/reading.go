package device

import (
	"math"

	"github.com/tellwatt/tellwatt/recording"
)

// Reading is one thing that a device sent: a Power, a Printer, a Robot or an Alive.
type Reading interface {
	validate() error
}

// Validate returns an ErrMalformedResponse if a reading holds an impossible value. Device.Run emits no such reading.
func Validate(reading Reading) error { return reading.validate() }

// Alive is a reading from a device that responds, but has measured nothing new.
type Alive struct{}

func (Alive) validate() error { return nil }

// Power is a meter's reading.
type Power struct {
	Watts float64
	// Clock is the device's time of day in Unix seconds, or 0 if it gives none.
	Clock float64
}

func (p Power) validate() error {
	if !recording.IsPossiblePower(p.Watts) {
		return NewMalformedError("%w of %v W, outside the range %d to %d W", ErrImpossiblePower, p.Watts, recording.MinWatts, recording.MaxWatts)
	}
	return nil
}

// Robot is one row of a robot's feed.
type Robot struct {
	Layout recording.Layout
	// Values is laid out as Layout says, with joints in radians and positions in millimetres. The
	// receiver keeps it. It is nil in a reading that only announces a state.
	Values []float64
	// State may repeat the last one. Unannounced leaves the last state standing.
	State recording.State
	// Timed is set if Clock holds the device's own timestamp, in seconds from any origin.
	Timed bool
	Clock float64
}

func (r Robot) validate() error {
	if r.Timed && !(math.Abs(r.Clock) < recording.MaxValue) {
		return NewMalformedError("a timestamp of %v", r.Clock)
	}
	if r.Values == nil {
		return nil
	}
	if len(r.Values) != r.Layout.Width() {
		return NewMalformedError("%d values where %d are expected", len(r.Values), r.Layout.Width())
	}
	for i, value := range r.Values {
		if recording.IsOutOfRange(value) || math.IsNaN(value) && i < r.Layout.PoseWidth() {
			return NewMalformedError("%s is %v", r.Layout.Names()[i], value)
		}
	}
	return nil
}
