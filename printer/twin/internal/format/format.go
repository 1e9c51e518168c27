// Package format formats the quantities in the twin's messages.
package format

import (
	"fmt"
	"math"
)

// BySign returns one word for a positive change, and another for the rest.
func BySign(change float64, positive, negative string) string {
	if change > 0 {
		return positive
	}
	return negative
}

// Joules formats the magnitude of an energy, whatever its sign.
func Joules(joules float64) string {
	if joules = math.Abs(joules); joules >= 1000 {
		return fmt.Sprintf("%.1f kJ", joules/1000)
	}
	return fmt.Sprintf("%.0f J", joules)
}

// Duration formats a duration, rounded up.
func Duration(seconds float64) string {
	if seconds < 120 {
		return fmt.Sprintf("%.0f s", math.Ceil(seconds))
	}
	return fmt.Sprintf("%.0f min", math.Ceil(seconds/60))
}
