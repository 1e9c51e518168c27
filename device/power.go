package device

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

var wattsPerUnit = map[string]float64{"W": 1, "kW": 1e3, "mW": 1e-3}

// ParsePower reads a power that a home automation system gives as text, in W, kW or mW. Their words
// for a missing value give ErrUnavailable.
func ParsePower(text, unit string) (Reading, error) {
	switch strings.ToLower(text) {
	case "", "null", "none", "nan", "na", "unknown", "unavailable":
		return nil, fmt.Errorf("%w: the sensor has no value", ErrUnavailable)
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return nil, NewMalformedError("%.20q is not a number", text)
	}
	scale, ok := wattsPerUnit[unit]
	if !ok {
		return nil, fmt.Errorf("the sensor's unit is %.20q: choose one that gives power in W or kW", unit)
	}
	// Rounding to microwatts hides the error of scaling.
	return Power{Watts: math.Round(value*scale*1e6) / 1e6}, nil
}
