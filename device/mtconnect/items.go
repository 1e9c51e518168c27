package mtconnect

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// dataItems holds the IDs of the data items that make up a row. An absent item's ID is empty.
type dataItems struct {
	device string
	joints []string
	// linear holds the X, Y and Z axes. If there are none, pathPosition may hold all three.
	linear                                [3]string
	pathPosition                          string
	signals                               []string
	execution, mode, override, line, part string
}

// selectDevice returns the observations of the named device, or of the only one that has axes.
func selectDevice(observations []Observation, name string) ([]Observation, error) {
	names := map[string]bool{}
	for _, o := range observations {
		if o.Type == "Position" || o.Type == "Angle" || o.Type == "PathPosition" {
			names[o.Device] = true
		}
	}
	switch sorted := slices.Sorted(maps.Keys(names)); {
	case len(sorted) == 0:
		return nil, errors.New("no device reports a Position, Angle or PathPosition")
	case name == "" && len(sorted) == 1:
		name = sorted[0]
	case !names[name]:
		return nil, fmt.Errorf("name one of the devices that report positions: %.400q", sorted)
	}
	return slices.DeleteFunc(slices.Clone(observations), func(o Observation) bool { return o.Device != name }), nil
}

// selectItems chooses among a device's data items by their types alone, so that the choice does not
// depend on which are available.
func selectItems(observations []Observation, options Options) (items dataItems, err error) {
	if observations, err = selectDevice(observations, options.Device); err != nil {
		return items, err
	}
	slices.SortFunc(observations, func(a, b Observation) int {
		return cmp.Or(cmp.Compare(a.Component, b.Component), cmp.Compare(a.ID, b.ID))
	})
	observations = slices.CompactFunc(observations, func(a, b Observation) bool { return a.ID == b.ID })
	// find returns the first item of the first type that has one. A type may be "Type/SUBTYPE".
	find := func(componentPrefix string, types ...string) string {
		for _, expected := range types {
			for _, o := range observations {
				if strings.TrimSuffix(o.Type+"/"+o.SubType, "/") == expected && strings.HasPrefix(strings.ToUpper(o.ComponentType+"/"+o.Component+"/"), componentPrefix) {
					return o.ID
				}
			}
		}
		return ""
	}
	items = dataItems{
		device: observations[0].Device, execution: find("", "Execution"), mode: find("", "ControllerMode"),
		override: find("", "PathFeedrateOverride/PROGRAMMED", "PathFeedrateOverride", "PathFeedrateOverride/OVERRIDE", "PathFeedrate/OVERRIDE"),
		line:     find("", "LineNumber/ABSOLUTE", "LineNumber", "Line", "LineNumber/INCREMENTAL"),
		part:     find("", "PartUniqueId/SERIAL_NUMBER", "PartUniqueId/UUID", "PartUniqueId", "PartId", "PartCount/ALL", "PartCount"),
	}
	for i, axis := range [...]string{"X", "Y", "Z"} {
		items.linear[i] = find("LINEAR/"+axis, "Position/ACTUAL", "Position")
	}
	if items.linear == [3]string{} {
		items.pathPosition = find("", "PathPosition/ACTUAL", "PathPosition")
	}
	for _, o := range observations {
		prefix := "ROTARY/" + strings.ToUpper(o.Component) + "/"
		// A spindle's angle is arbitrary.
		if o.Type == "Angle" && o.ID == find(prefix, "Angle/ACTUAL", "Angle") &&
			find(prefix, "RotaryVelocity/ACTUAL", "RotaryVelocity", "SpindleSpeed/ACTUAL", "SpindleSpeed") == "" {
			items.joints = append(items.joints, o.ID)
		}
	}
	for _, name := range options.Selection.Signals {
		index := slices.IndexFunc(observations, func(o Observation) bool { return o.ID == name || o.Name == name })
		if index < 0 {
			return items, fmt.Errorf("the device %.80q has no data item with the ID or name %q", items.device, name)
		}
		items.signals = append(items.signals, observations[index].ID)
	}
	return items, nil
}
