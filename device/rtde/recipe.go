package rtde

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tellwatt/tellwatt/device"
)

// valueType is how an output is stored: count big-endian numbers of one size.
type valueType struct {
	size, count   int
	float, signed bool
}

var valueTypes = map[string]valueType{
	"BOOL": {size: 1, count: 1}, "UINT8": {size: 1, count: 1},
	"UINT32": {size: 4, count: 1}, "UINT64": {size: 8, count: 1}, "INT32": {size: 4, count: 1, signed: true},
	"DOUBLE": {size: 8, count: 1, float: true}, "VECTOR3D": {size: 8, count: 3, float: true}, "VECTOR6D": {size: 8, count: 6, float: true},
	"VECTOR6INT32": {size: 4, count: 6, signed: true}, "VECTOR6UINT32": {size: 4, count: 6},
}

// field is where one number lies in a data packet.
type field struct {
	valueType
	offset int
	// mask picks one bit, unless it is 0.
	mask uint64
}

func (f field) read(data []byte) float64 {
	var bits uint64
	for _, b := range data[f.offset : f.offset+f.size] {
		bits = bits<<8 | uint64(b)
	}
	switch {
	case f.float:
		return math.Float64frombits(bits)
	case f.mask != 0:
		return float64(min(bits&f.mask, 1))
	case f.signed:
		return float64(int32(bits))
	}
	return float64(bits)
}

// recipe is the agreed content of data packets. Its signals are written as an output's name, or as
// name.N for element N of a vector or bit N of an integer, from 0.
type recipe struct {
	id     byte
	size   int
	fields []field
}

// outputNames returns the names to ask the controller for.
func outputNames(signals []string) []string {
	var names []string
	for _, signal := range signals {
		if name, _, _ := strings.Cut(signal, "."); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func recipeRequest(rate int, signals []string) []byte {
	return append(binary.BigEndian.AppendUint64(nil, math.Float64bits(float64(rate))), strings.Join(outputNames(signals), ",")...)
}

func parseRecipe(response []byte, signals []string) (*recipe, error) {
	names, types := outputNames(signals), strings.Split(string(response[1:]), ",")
	if len(types) != len(names) {
		return nil, device.NewMalformedError("%d types for %d outputs", len(types), len(names))
	}
	r := &recipe{id: response[0], size: 1}
	fieldsByName := map[string]field{}
	for i, name := range names {
		stored, known := valueTypes[types[i]]
		if types[i] == "NOT_FOUND" {
			return nil, fmt.Errorf("the controller has no output called %q", name)
		} else if !known {
			return nil, device.NewMalformedError("%s has the type %.40q", name, types[i])
		}
		fieldsByName[name] = field{valueType: stored, offset: r.size}
		r.size += stored.size * stored.count
	}
	for _, signal := range signals {
		name, part, _ := strings.Cut(signal, ".")
		selected, err := fieldsByName[name].selectPart(part)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", signal, err)
		}
		r.fields = append(r.fields, selected)
	}
	return r, nil
}

func (f field) selectPart(part string) (field, error) {
	index, err := strconv.ParseUint(part, 10, 6)
	switch {
	case f.count > 1 && (err != nil || int(index) >= f.count):
		return f, fmt.Errorf("name one element of this vector, by a suffix from .0 to .%d", f.count-1)
	case f.count > 1:
		f.offset += int(index) * f.size
	case part == "":
	case err != nil || f.float || int(index) >= 8*f.size:
		return f, fmt.Errorf("this output has no part %q", part)
	default:
		f.mask = 1 << index
	}
	return f, nil
}

// decode fills values with one number for each signal.
func (r *recipe) decode(data []byte, values []float64) error {
	if len(data) != r.size || data[0] != r.id {
		return device.NewMalformedError("a data packet of %d bytes for recipe %d, where %d for recipe %d were agreed", len(data), data[0], r.size, r.id)
	}
	for i, field := range r.fields {
		values[i] = field.read(data)
	}
	return nil
}
