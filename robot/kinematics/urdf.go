package kinematics

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html/charset"
)

const (
	maxURDFBytes  = 16 << 20
	maxURDFJoints = 2000
	mmPerMetre    = 1000
)

type urdfRobot struct {
	XMLName xml.Name    `xml:"robot"`
	Name    string      `xml:"name,attr"`
	Joints  []urdfJoint `xml:"joint"`
}

type urdfJoint struct {
	Name   string   `xml:"name,attr"`
	Type   string   `xml:"type,attr"`
	Parent urdfLink `xml:"parent"`
	Child  urdfLink `xml:"child"`
	Origin struct {
		XYZ string `xml:"xyz,attr"`
		RPY string `xml:"rpy,attr"`
	} `xml:"origin"`
	Axis struct {
		XYZ string `xml:"xyz,attr"`
	} `xml:"axis"`
	Limit struct {
		Lower string `xml:"lower,attr"`
		Upper string `xml:"upper,attr"`
	} `xml:"limit"`
	Mimic struct {
		Joint      string `xml:"joint,attr"`
		Multiplier string `xml:"multiplier,attr"`
		Offset     string `xml:"offset,attr"`
	} `xml:"mimic"`
}

type urdfLink struct {
	Link string `xml:"link,attr"`
}

// driven reports whether a feed gives a value for the joint.
func (j *urdfJoint) driven() bool { return j.Type != "fixed" && j.Mimic.Joint == "" }

// ReadURDF reads the chain from a description's root to the link that holds the tool. If tool is
// empty, that is the link with a usual name (tcp, tool0, flange, ee_link), or else the end of the
// chain with the most joints, short of where it forks into fingers.
func ReadURDF(source io.Reader, tool string) (*Arm, error) {
	robot, err := parseURDF(source)
	if err != nil {
		return nil, err
	}
	chain, err := chooseChain(robot.Joints, tool)
	if err != nil {
		return nil, err
	}
	arm := &Arm{Name: robot.Name, Tool: identity()}
	for _, joint := range chain {
		if joint.driven() {
			arm.Joints = append(arm.Joints, Joint{Name: joint.Name})
		}
	}
	for _, joint := range chain {
		if err := arm.extend(joint); err != nil {
			return nil, fmt.Errorf("joint %q: %w", joint.Name, err)
		}
	}
	if err := arm.Validate(); err != nil {
		return nil, err
	}
	return arm, nil
}

func parseURDF(source io.Reader) (urdfRobot, error) {
	var robot urdfRobot
	text, err := io.ReadAll(io.LimitReader(source, maxURDFBytes+1))
	if err != nil {
		return robot, err
	}
	if len(text) > maxURDFBytes {
		return robot, fmt.Errorf("a URDF may have at most %d MB", maxURDFBytes>>20)
	}
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.CharsetReader = charset.NewReaderLabel
	switch err := decoder.Decode(&robot); {
	case errors.Is(err, io.EOF):
		return robot, errors.New("not a URDF: it has no <robot> element")
	case err != nil:
		return robot, fmt.Errorf("not a URDF: %w", err)
	case len(robot.Joints) > maxURDFJoints:
		return robot, fmt.Errorf("a URDF may have at most %d joints", maxURDFJoints)
	case !slices.ContainsFunc(robot.Joints, func(j urdfJoint) bool { return j.driven() }):
		return robot, errors.New("it has no moving joint (expand a xacro file with xacro first)")
	}
	return robot, nil
}

// extend adds a joint at the arm's end. Until the last one, Tool holds the frame reached so far.
func (a *Arm) extend(joint *urdfJoint) error {
	var read numberReader
	xyz, rpy := read.vector(joint.Origin.XYZ, [3]float64{}), read.vector(joint.Origin.RPY, [3]float64{})
	a.Tool = a.Tool.Then(At(scaled(xyz, mmPerMetre), rpy[0], rpy[1], rpy[2]))
	if joint.Type == "fixed" {
		return read.err
	}
	axis := read.vector(joint.Axis.XYZ, [3]float64{1, 0, 0})
	lower, upper := read.number(joint.Limit.Lower, 0), read.number(joint.Limit.Upper, 0)
	gain, offset := read.number(joint.Mimic.Multiplier, 1), read.number(joint.Mimic.Offset, 0)
	driver := joint.Mimic.Joint
	if joint.driven() {
		driver = joint.Name
	}
	index := slices.IndexFunc(a.Joints, func(j Joint) bool { return j.Name == driver })
	switch {
	case read.err != nil:
		return read.err
	case !slices.Contains([]string{"revolute", "continuous", "prismatic"}, joint.Type):
		return fmt.Errorf("its type %q is not fixed, revolute, continuous or prismatic", joint.Type)
	case length(axis) == 0:
		return errors.New("its axis has no direction")
	case index < 0:
		return fmt.Errorf("it mimics %q, which does not drive the chain to the tool", driver)
	case joint.driven() && joint.Type != "continuous":
		a.Joints[index].Min, a.Joints[index].Max = lower, upper
	}

	zToAxis := At([3]float64{}, 0, math.Atan2(math.Hypot(axis[0], axis[1]), axis[2]), math.Atan2(axis[1], axis[0]))
	link, start := Link{Joint: index, Gain: gain}, At([3]float64{}, 0, 0, offset)
	if joint.Type == "prismatic" {
		link.Slides, link.Gain, start = true, gain*mmPerMetre, At([3]float64{0, 0, offset * mmPerMetre}, 0, 0, 0)
	}
	link.Origin = a.Tool.Then(zToAxis).Then(start)
	a.Links, a.Tool = append(a.Links, link), zToAxis.inverseRotation()
	return nil
}

// numberReader reads attributes that may be absent, and keeps the last error.
type numberReader struct{ err error }

func (r *numberReader) number(text string, absent float64) float64 {
	if text == "" {
		return absent
	}
	value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	switch {
	case strings.Contains(text, "$"):
		r.err = fmt.Errorf("%.40q is a xacro expression (expand the file with xacro first)", text)
	case err != nil || math.IsNaN(value) || math.IsInf(value, 0):
		r.err = fmt.Errorf("%.40q is not a number", text)
	}
	return value
}

func (r *numberReader) vector(text string, absent [3]float64) [3]float64 {
	fields := strings.Fields(text)
	if len(fields) == 3 {
		return [3]float64{r.number(fields[0], 0), r.number(fields[1], 0), r.number(fields[2], 0)}
	}
	if len(fields) > 0 {
		r.err = fmt.Errorf("%.40q is not three numbers", text)
	}
	return absent
}
