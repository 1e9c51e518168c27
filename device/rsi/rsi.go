// Package rsi listens to a KUKA robot's RobotSensorInterface:
//
//	rsi://robot.example:49152?input=Digin&channel=MACur.A1
//
// The host is the robot, and the port is the one on this computer that it sends to. Nothing is sent
// back, since a reply can move the robot, so its configuration must set ONLYSEND to TRUE.
package rsi

import (
	"bytes"
	"encoding/xml"
	"math"
	"strconv"
	"strings"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/armdev"
	"github.com/tellwatt/tellwatt/recording"
)

func init() {
	device.Register(device.Scheme{
		Name: "rsi", Title: "KUKA robot (RSI)", Example: "rsi://robot.example:49152", Source: recording.Arm, Open: open,
	})
}

func open(address *device.Address) (device.Driver, error) {
	var d decoder
	d.selection.ReadPose(address)
	d.selection.ReadSignals(address)
	return armdev.Datagrams{HostPort: address.HostPort(49152), Decode: d.decode}, nil
}

// document is what the robot sends. Its configuration picks the elements.
type document struct {
	XMLName  xml.Name `xml:"Rob"`
	Elements []struct {
		XMLName    xml.Name
		Attributes []xml.Attr `xml:",any,attr"`
		Text       string     `xml:",chardata"`
	} `xml:",any"`
}

// The actual axes and pose. ASPos and RSol are only their setpoints.
var (
	jointNames    = []string{"AIPos.A1", "AIPos.A2", "AIPos.A3", "AIPos.A4", "AIPos.A5", "AIPos.A6"}
	positionNames = []string{"RIst.X", "RIst.Y", "RIst.Z"}
)

type decoder struct{ selection armdev.Selection }

func (d *decoder) decode(datagram []byte) (device.Robot, error) {
	var sent document
	if err := xml.NewDecoder(bytes.NewReader(datagram)).Decode(&sent); err != nil {
		return device.Robot{}, device.NewMalformedError("it is not an RSI message: %.200s", err.Error())
	}
	values := sent.values()
	joints, position, clock := values.optional(jointNames...), values.optional(positionNames...), values.optional("IPOC")
	signals := values.numbers(d.selection.Signals)
	if values.err != nil {
		return device.Robot{}, values.err
	}
	row, err := d.selection.BuildRow(armdev.Scale(joints, armdev.Degree), position, signals)
	if row.Timed = clock != nil; row.Timed {
		row.Clock = clock[0] / 1e3
	}
	return row, err
}

// values holds a document's texts by the names that its configuration uses: Element or Element.Attribute.
type values struct {
	texts map[string]string
	err   error
}

func (d document) values() *values {
	texts := map[string]string{}
	for _, element := range d.Elements {
		texts[element.XMLName.Local] = element.Text
		for _, attribute := range element.Attributes {
			texts[element.XMLName.Local+"."+attribute.Name.Local] = attribute.Value
		}
	}
	return &values{texts: texts}
}

// optional returns the numbers of one element, or nil if the robot does not send that element.
func (v *values) optional(names ...string) []float64 {
	element, _, _ := strings.Cut(names[0], ".")
	if _, sent := v.texts[element]; !sent {
		return nil
	}
	return v.numbers(names)
}

func (v *values) numbers(names []string) []float64 {
	numbers := make([]float64, len(names))
	for i, name := range names {
		number, err := strconv.ParseFloat(strings.TrimSpace(v.texts[name]), 64)
		if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
			v.err = device.NewMalformedError("%s is %.40q, not a number (is it in the SEND part of the robot's RSI configuration?)", name, v.texts[name])
		}
		numbers[i] = number
	}
	return numbers
}
