package device

import (
	"bytes"
	"math"
	"regexp"
	"strconv"

	"github.com/tellwatt/tellwatt/recording"
)

// Number is an optional JSON number, with or without quotes. Decoding never fails, so one malformed
// value does not discard the rest of a message: it becomes +Inf, which Device.Run drops or rejects.
type Number struct {
	value float64
	isSet bool
}

// UnmarshalJSON implements json.Unmarshaler.
func (n *Number) UnmarshalJSON(text []byte) error {
	value, err := strconv.ParseFloat(string(bytes.Trim(text, `"`)), 64)
	if err != nil {
		value = math.Inf(1)
	}
	*n = Number{value, string(text) != "null"}
	return nil
}

// Float returns the number, or NaN if it was absent or null.
func (n Number) Float() float64 {
	if !n.isSet {
		return math.NaN()
	}
	return n.value
}

// Count returns the number as a size or index, or 0 if it was absent, negative or malformed.
func (n Number) Count() int64 {
	if value := n.Float(); value > 0 && value < recording.MaxValue {
		return int64(value)
	}
	return 0
}

var bareNonFinite = regexp.MustCompile(`(?i)([:,\[]\s*)[-+]?(?:nan|inf|infinity|ovf)\b`)

// ReplaceNonFinite returns text with null in place of each bare nan or inf, which some firmware prints
// for a failed sensor although JSON has no such value.
func ReplaceNonFinite(text []byte) []byte { return bareNonFinite.ReplaceAll(text, []byte("${1}null")) }
