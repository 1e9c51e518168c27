// Package egm listens to an ABB robot's Externally Guided Motion position stream:
//
//	egm://robot.example:6510
//
// The host is the robot, and the port is the one on this computer that it sends to. Nothing is sent
// back, since a reply commands motion.
package egm

import (
	"slices"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/armdev"
	"github.com/tellwatt/tellwatt/recording"
)

func init() {
	device.Register(device.Scheme{
		Name: "egm", Title: "ABB robot (EGM position stream)", Example: "egm://robot.example:6510", Source: recording.Arm, Open: open,
	})
}

func open(address *device.Address) (device.Driver, error) {
	var d decoder
	d.selection.ReadPose(address)
	return armdev.Datagrams{HostPort: address.HostPort(6510), Decode: d.decode}, nil
}

// The numbers of the fields in egm.proto, by message, and the values of its enumerations.
const (
	robotHeader, robotFeedback, robotMotors, robotProgram = 1, 2, 4, 8
	headerSequence, headerMilliseconds, headerType        = 1, 2, 3
	feedbackJoints, feedbackPose, feedbackTime            = 1, 2, 4
	jointsValues, posePosition, stateValue                = 1, 1, 1
	clockSeconds, clockMicroseconds                       = 1, 2

	typeData                       = 2
	motorsOn, motorsOff            = 1, 2
	programStopped, programRunning = 1, 2
)

type decoder struct{ selection armdev.Selection }

// decode reads an EgmRobot message. It takes the measured pose, never the planned one.
func (d *decoder) decode(datagram []byte) (device.Robot, error) {
	var malformed error
	robot := message{datagram, &malformed}
	feedback := robot.readMessage(robotFeedback)
	joints := armdev.Scale(feedback.readMessage(feedbackJoints).readDoubles(jointsValues), armdev.Degree)
	positionMessage := feedback.readMessage(feedbackPose).readMessage(posePosition)
	position := slices.Concat(positionMessage.readDoubles(1), positionMessage.readDoubles(2), positionMessage.readDoubles(3))
	state := readState(robot)
	clock, timed := readClock(robot.readMessage(robotHeader), feedback.readMessage(feedbackTime))
	const maxJoints = 12
	if malformed != nil {
		return device.Robot{}, device.NewMalformedError("it is not an EGM message: %w", malformed)
	} else if len(joints) > maxJoints || len(position) != 0 && len(position) != 3 {
		return device.Robot{}, device.NewMalformedError("%d joints and %d coordinates", len(joints), len(position))
	}
	row, err := d.selection.BuildRow(joints, position, nil)
	row.State, row.Clock, row.Timed = state, clock, timed
	return row, err
}

// readClock prefers the time of the measurement to that of sending, which older controllers give alone.
func readClock(header, clock message) (seconds float64, timed bool) {
	if wholeSeconds := clock.readVarint(clockSeconds); wholeSeconds != 0 {
		return float64(wholeSeconds) + float64(clock.readVarint(clockMicroseconds))/1e6, true
	}
	milliseconds := header.readVarint(headerMilliseconds)
	return float64(milliseconds) / 1e3, milliseconds != 0
}

func readState(robot message) recording.State {
	switch program := robot.readMessage(robotProgram).readVarint(stateValue); {
	case program == programStopped || robot.readMessage(robotMotors).readVarint(stateValue) == motorsOff:
		return recording.Stopped
	case program == programRunning:
		return recording.Running
	}
	return recording.Unannounced
}
