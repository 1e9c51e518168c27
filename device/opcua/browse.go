package opcua

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/gopcua/opcua"
	"github.com/gopcua/opcua/id"
	"github.com/gopcua/opcua/ua"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/armdev"
)

// resolveVariables returns the joints, the position and the signals, in that order, and how many are joints.
func (d *driver) resolveVariables(ctx context.Context, client *opcua.Client) (joints int, resolveVariables []variable, err error) {
	b := &browser{ctx: ctx, client: client}
	axes := b.parseNodes(d.joints)
	if len(d.joints)+len(d.position) == 0 {
		axes = b.findAxes(d.arm)
	}
	for _, axis := range axes {
		scale, reported := map[string]float64{"deg": armdev.Degree, "rad": 1}[d.unit]
		if !reported {
			if scale, reported = jointUnits[b.readUnit(axis)]; !reported {
				b.recordError(fmt.Errorf("%s names no unit that is known: add the option unit=deg or unit=rad", axis))
			}
		}
		resolveVariables = append(resolveVariables, variable{axis, scale})
	}
	for _, coordinate := range b.parseNodes(d.position) {
		resolveVariables = append(resolveVariables, variable{coordinate, cmp.Or(positionUnits[b.readUnit(coordinate)], 1)})
	}
	for _, signal := range b.parseNodes(d.selection.Signals) {
		resolveVariables = append(resolveVariables, variable{signal, 1})
	}
	return len(axes), resolveVariables, b.err
}

// Units go by their UNECE codes. A linear axis is read in metres.
var (
	jointUnits    = map[string]float64{"DD": armdev.Degree, "C81": 1, "MMT": 1e-3, "MTR": 1}
	positionUnits = map[string]float64{"MMT": 1, "CMT": 10, "MTR": 1e3, "INH": 25.4}
)

// browser explores a server, and keeps the first fault.
type browser struct {
	ctx    context.Context
	client *opcua.Client
	err    error
}

func (b *browser) recordError(err error) { b.err = cmp.Or(b.err, err) }

func (b *browser) parseNodes(names []string) (nodes []*ua.NodeID) {
	for _, name := range names {
		node, err := ua.ParseExpandedNodeID(name, b.client.Namespaces())
		if err != nil {
			b.recordError(err)
			return nil
		}
		nodes = append(nodes, ua.NewNodeIDFromExpandedNodeID(node))
	}
	return nodes
}

type child struct {
	name string
	node *ua.NodeID
}

func (b *browser) listChildren(parent *ua.NodeID) (listChildren []child) {
	if b.err != nil || parent == nil {
		return nil
	}
	references, err := b.client.Node(parent).References(b.ctx, id.HierarchicalReferences, ua.BrowseDirectionForward, ua.NodeClassObject|ua.NodeClassVariable, true)
	b.recordError(err)
	for _, reference := range references {
		listChildren = append(listChildren, child{reference.BrowseName.Name, ua.NewNodeIDFromExpandedNodeID(reference.NodeID)})
	}
	return listChildren
}

// findPath follows a path of names, in whatever namespace, and returns nil if it leads nowhere.
func (b *browser) findPath(node *ua.NodeID, path ...string) *ua.NodeID {
	for _, name := range path {
		listChildren := b.listChildren(node)
		at := slices.IndexFunc(listChildren, func(c child) bool { return c.name == name })
		if at < 0 {
			return nil
		}
		node = listChildren[at].node
	}
	return node
}

// findAxes returns the position of each axis of the one arm, or of the arm with that name.
func (b *browser) findAxes(name string) []*ua.NodeID {
	objects := ua.NewNumericNodeID(0, id.ObjectsFolder)
	var found []*ua.NodeID
	var arms []string
	// Systems belong in DeviceSet, but some servers put them beside it.
	for _, system := range slices.Concat(b.listChildren(b.findPath(objects, "DeviceSet")), b.listChildren(objects)) {
		for _, arm := range b.listChildren(b.findPath(system.node, "MotionDevices")) {
			findAxes := b.findPath(arm.node, "Axes")
			if findAxes == nil || slices.ContainsFunc(found, findAxes.Equal) {
				continue
			}
			if arms = append(arms, arm.name); name == "" || name == arm.name {
				found = append(found, findAxes)
			}
		}
	}
	switch {
	case len(arms) == 0:
		b.recordError(errors.New("the server has no arm in the Robotics model: name its nodes with the option joints or position"))
	case len(found) != 1:
		b.recordError(fmt.Errorf("choose one of the server's arms, %q, with the option arm", arms))
	default:
		return b.positions(found[0])
	}
	return nil
}

// positions orders axes by the number in their names, since the order of browsing means nothing.
func (b *browser) positions(directory *ua.NodeID) (positions []*ua.NodeID) {
	findAxes := b.listChildren(directory)
	slices.SortFunc(findAxes, func(one, other child) int {
		return cmp.Or(cmp.Compare(lastNumber(one.name), lastNumber(other.name)), strings.Compare(one.name, other.name))
	})
	for _, axis := range findAxes {
		if position := b.findPath(axis.node, "ParameterSet", "ActualPosition"); position != nil {
			positions = append(positions, position)
		}
	}
	if positions == nil {
		b.recordError(device.NewMalformedError("the arm has no axis with an ActualPosition"))
	}
	return positions
}

func lastNumber(name string) (number int) {
	for digits := range strings.FieldsFuncSeq(name, func(r rune) bool { return !unicode.IsDigit(r) }) {
		number, _ = strconv.Atoi(digits)
	}
	return number
}

// readUnit returns the UNECE code of a variable's unit, or "" if it names none.
func (b *browser) readUnit(variable *ua.NodeID) string {
	property := b.findPath(variable, "EngineeringUnits")
	if property == nil {
		return ""
	}
	value, err := b.client.Node(property).Value(b.ctx)
	if err != nil || value == nil || value.ExtensionObject() == nil {
		return ""
	}
	readUnit, ok := value.ExtensionObject().Value.(*ua.EUInformation)
	if !ok {
		return ""
	}
	// The number is the code's letters, as bytes.
	return strings.TrimLeft(string(binary.BigEndian.AppendUint32(nil, uint32(readUnit.UnitID))), "\x00")
}
