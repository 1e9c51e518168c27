package mtconnect

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/armdev"
	"github.com/tellwatt/tellwatt/recording"
)

// Options chooses what a Converter reads. The zero value suits an agent with one machine.
type Options struct {
	// Device is a DeviceStream's name.
	Device string
	// Selection names further data items, by ID or name.
	Selection armdev.Selection
}

// Converter turns the observations of one device into rows. An agent reports only changes, so each
// row holds the latest value of every data item.
type Converter struct {
	items     dataItems
	selection armdev.Selection
	// values maps the ID of each selected data item to its latest value, or to "" before the first.
	values map[string]string
	// positions maps the ID of each axis that has been available to its last position.
	positions map[string]float64
	state     recording.State
}

// NewConverter selects the data items among observations, such as those of a current document.
func NewConverter(observations []Observation, options Options) (*Converter, error) {
	items, err := selectItems(observations, options)
	if err != nil {
		return nil, err
	}
	c := &Converter{items: items, selection: options.Selection, values: map[string]string{}, positions: map[string]float64{}}
	c.selection.Declare(items.override != "", items.line != "", items.part != "")
	for _, id := range slices.Concat(items.joints, items.linear[:], items.signals,
		[]string{items.pathPosition, items.execution, items.mode, items.override, items.line, items.part}) {
		c.values[id] = ""
	}
	delete(c.values, "")
	return c, nil
}

// Convert emits one timed row for each instant at which a selected data item changed. It emits none
// while the position is UNAVAILABLE. The observations must be in order of sequence.
func (c *Converter) Convert(observations []Observation, emit func(device.Robot)) {
	// Adapters stamp the items of one poll separately, microseconds apart.
	const maxSkewSeconds = 0.005
	var changedIDs []string
	var rowTime float64
	flush := func() {
		if row, ok := c.buildRow(); ok && len(changedIDs) > 0 && rowTime > 0 {
			row.Timed, row.Clock = true, rowTime
			emit(row)
		}
		changedIDs = changedIDs[:0]
	}
	for _, o := range observations {
		if _, isSelected := c.values[o.ID]; !isSelected || o.Device != c.items.device {
			continue
		}
		if math.Abs(o.Time-rowTime) > maxSkewSeconds || slices.Contains(changedIDs, o.ID) {
			flush()
			rowTime = o.Time
		}
		c.values[o.ID], changedIDs = cmp.Or(o.Value, unavailable), append(changedIDs, o.ID)
	}
	flush()
}

// buildRow returns the latest values, or false if the pose is unknown.
func (c *Converter) buildRow() (device.Robot, bool) {
	isComplete, isAnyAvailable := true, false
	// An axis that the machine lacks, or has never reported, stays at 0.
	readAxis := func(id string, mustBeAvailable bool) float64 {
		_, wasAvailable := c.positions[id]
		if value := parseNumber(c.values[id]); !math.IsNaN(value) {
			c.positions[id], isAnyAvailable = value, true
		} else if id != "" && c.values[id] == "" || wasAvailable && mustBeAvailable {
			isComplete = false
		}
		return c.positions[id]
	}
	var joints, position []float64
	if c.items.linear != [3]string{} {
		for _, id := range c.items.linear {
			position = append(position, readAxis(id, true))
		}
	} else if c.items.pathPosition != "" {
		for coordinate := range strings.FieldsSeq(c.values[c.items.pathPosition]) {
			position = append(position, parseNumber(coordinate))
		}
		isComplete, isAnyAvailable = len(position) == 3, true
	}
	for _, id := range c.items.joints {
		// A machine tool's rotary axis is unavailable while it is disengaged.
		joints = append(joints, readAxis(id, position == nil)*armdev.Degree)
	}
	signals := make([]float64, len(c.items.signals))
	for i, id := range c.items.signals {
		signals[i] = parseNumber(c.values[id])
	}
	c.state = nextState(c.state, c.values[c.items.execution], c.values[c.items.mode])
	tags := recording.Tags{Override: parseNumber(c.values[c.items.override]), Part: strings.TrimPrefix(c.values[c.items.part], unavailable)}
	tags.Line, _ = strconv.Atoi(strings.TrimPrefix(c.values[c.items.line], "N")) // 0 stands for no line.
	row, err := c.selection.BuildTaggedRow(joints, position, signals, tags)
	row.State = c.state
	return row, err == nil && isComplete && isAnyAvailable
}

// parseNumber returns NaN for UNAVAILABLE, and for any other text that is not a finite number.
func parseNumber(text string) float64 {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsInf(number, 0) {
		return math.NaN()
	}
	return number
}

func nextState(previous recording.State, execution, mode string) recording.State {
	if strings.HasPrefix(mode, "MANUAL") {
		return recording.Manual
	}
	switch execution {
	case "ACTIVE", "WAIT":
		return recording.Running
	case "FEED_HOLD", "INTERRUPTED", "OPTIONAL_STOP", "PROGRAM_STOPPED", "PROGRAM_OPTIONAL_STOP":
		return recording.Paused
	case "PROGRAM_COMPLETED":
		return recording.Finished
	case "READY":
		// Many controllers end a program without PROGRAM_COMPLETED.
		if previous == recording.Running || previous == recording.Finished {
			return recording.Finished
		}
		return recording.Stopped
	case "STOPPED":
		return recording.Stopped
	}
	if previous == recording.Manual {
		return recording.Running
	}
	return recording.Unannounced
}
