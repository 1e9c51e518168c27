package table

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"strings"
)

// Dimension is what a column measures.
type Dimension string

// The dimensions, each with the base unit that its values are converted to.
const (
	Power          Dimension = "power"       // W
	Energy         Dimension = "energy"      // Wh
	Temperature    Dimension = "temperature" // °C
	Length         Dimension = "length"      // mm
	Angle          Dimension = "angle"       // rad
	Duration       Dimension = "time"        // s
	Fraction       Dimension = "a fraction"  // 1 is 100 %
	otherDimension Dimension = "something else"
)

// Conversion converts numbers to a dimension's base unit. The zero value changes nothing.
type Conversion struct {
	Dimension                   Dimension
	offset, multiplier, divisor float64
}

// Apply converts one number. It divides, since multiplying by a reciprocal would add a rounding error.
func (c Conversion) Apply(value float64) float64 {
	if c.divisor == 0 {
		return value
	}
	return (value + c.offset) * c.multiplier / c.divisor
}

var units = func() map[string]Conversion {
	byName := map[string]Conversion{}
	for names, conversion := range map[string]Conversion{
		"w watt watts":                           {Dimension: Power},
		"kw kilowatt kilowatts":                  {Power, 0, 1000, 1},
		"mw milliwatt milliwatts":                {Power, 0, 1, 1000},
		"wh watthours":                           {Dimension: Energy},
		"kwh kilowatthours":                      {Energy, 0, 1000, 1},
		"mwh":                                    {Energy, 0, 1, 1000},
		"wmin wattminutes":                       {Energy, 0, 1, 60},
		"ws wattseconds joules":                  {Energy, 0, 1, 3600},
		"c degc celsius":                         {Dimension: Temperature},
		"f degf fahrenheit":                      {Temperature, -32, 5, 9},
		"k kelvin":                               {Temperature, -273.15, 1, 1},
		"mm":                                     {Dimension: Length},
		"cm":                                     {Length, 0, 10, 1},
		"m":                                      {Length, 0, 1000, 1},
		"in inch inches":                         {Length, 0, 25.4, 1},
		"um µm μm":                               {Length, 0, 1, 1000},
		"rad radian radians":                     {Dimension: Angle},
		"mrad":                                   {Angle, 0, 1, 1000},
		"deg degree degrees":                     {Angle, 0, math.Pi, 180},
		"s sec secs second seconds":              {Dimension: Duration},
		"ms msec millis milliseconds":            {Duration, 0, 1, 1e3},
		"us µs μs microseconds":                  {Duration, 0, 1, 1e6},
		"ns nanoseconds":                         {Duration, 0, 1, 1e9},
		"min minutes":                            {Duration, 0, 60, 1},
		"h hours":                                {Duration, 0, 3600, 1},
		"percent pct":                            {Fraction, 0, 1, 100},
		"amps ma v volts va kva var kvar dbm hp": {Dimension: otherDimension},
	} {
		for name := range strings.FieldsSeq(names) {
			byName[name] = conversion
		}
	}
	return byName
}()

// ParseUnit returns the conversion from the unit that text names. Its Dimension is empty if the unit is unknown.
func ParseUnit(text string) Conversion { return units[normalizeUnit(text)] }

// normalizeUnit returns the key in units that text names, or "". A rate such as m/s has none.
func normalizeUnit(text string) string {
	switch strings.Trim(text, "()[] ") {
	case "°", "\xb0": // The second is the degree sign in Windows-1252.
		return "deg"
	case "%":
		return "percent"
	}
	if _, known := units[Key(text)]; known && !strings.Contains(text, "/") {
		return Key(text)
	}
	return ""
}

// Conversion returns the conversion for a column's numbers. Without a unit in the heading, it changes nothing.
func (r *Reader) Conversion(column int, dimension Dimension) (Conversion, error) {
	if column < 0 || r.Columns[column].Unit == "" {
		return Conversion{Dimension: dimension}, nil
	}
	conversion, ok := units[r.Columns[column].Unit].coerce(dimension)
	if !ok {
		return Conversion{}, r.LineError(fmt.Errorf("the unit of column %q measures %s, not %s", r.Columns[column].Name, conversion.Dimension, dimension))
	}
	return conversion, nil
}

// coerce reports whether c applies to dimension. "deg" may be a temperature, and a prismatic joint has a length.
func (c Conversion) coerce(dimension Dimension) (Conversion, bool) {
	if pair := [2]Dimension{dimension, c.Dimension}; pair == [2]Dimension{Temperature, Angle} || pair == [2]Dimension{Angle, Length} {
		return Conversion{Dimension: dimension}, true
	}
	return c, c.Dimension == dimension
}

// splitUnit splits a cell such as "1.25 kW". The unit's Dimension is empty if the cell names no known unit.
func splitUnit(cell []byte) (number []byte, unit Conversion) {
	if len(cell) == 0 || isDigit(cell[len(cell)-1]) {
		return cell, Conversion{}
	}
	end := bytes.LastIndexAny(cell, "0123456789") + 1
	if unit = ParseUnit(string(cell[end:])); end == 0 || unit.Dimension == "" {
		return cell, Conversion{}
	}
	return cell[:end], unit
}

// NumberWithUnit returns the current row's number, unconverted, and the unit that the cell names, if any.
func (r *Reader) NumberWithUnit(column int) (float64, Conversion, error) {
	if value, isPlain := ParseDecimal(r.cells[column], cmp.Or(r.decimalMarks[column], '.')); isPlain {
		return value, Conversion{}, nil
	}
	number, unit := splitUnit(r.cells[column])
	value, err := r.parseNumber(column, number)
	return value, unit, err
}

// Quantity returns the current row's number in the base unit. A unit in the cell overrides conversion.
func (r *Reader) Quantity(column int, conversion Conversion) (float64, error) {
	if value, isPlain := ParseDecimal(r.cells[column], cmp.Or(r.decimalMarks[column], '.')); isPlain {
		return conversion.Apply(value), nil
	}
	value, unit, err := r.NumberWithUnit(column)
	if err != nil || unit.Dimension == "" || conversion.Dimension == "" {
		return conversion.Apply(value), err
	}
	unit, ok := unit.coerce(conversion.Dimension)
	if !ok {
		return 0, r.CellError(column, fmt.Sprintf("measures %s, not %s", unit.Dimension, conversion.Dimension))
	}
	return unit.Apply(value), nil
}
