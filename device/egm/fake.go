package egm

import (
	"context"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tellwatt/tellwatt/device/armdev"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/recording"
)

func init() { fake.Register(fake.Device{Name: "egm", Serve: serveFake}) }

func serveFake(ctx context.Context, machine *fake.Machine) (string, error) {
	var sequence uint64
	hostPort, err := machine.Datagrams(ctx, func(now fake.Snapshot) []byte {
		sequence++
		return encodeRobot(sequence, now, machine.Arm(now))
	})
	return "egm://" + hostPort + "?" + machine.PoseOption(), err
}

func encodeRobot(sequence uint64, now fake.Snapshot, arm fake.Arm) []byte {
	var joints, position []byte
	for _, angle := range arm.Joints {
		joints = append(joints, double(jointsValues, angle/armdev.Degree)...)
	}
	for i, coordinate := range arm.Position {
		position = append(position, double(protowire.Number(i+1), coordinate)...)
	}
	program := uint64(programStopped)
	if now.State == recording.Running || now.State == recording.Unannounced {
		program = programRunning
	}
	microseconds := uint64(math.Round(now.Time * 1e6))
	return slices.Concat(
		nested(robotHeader, varint(headerSequence, sequence), varint(headerMilliseconds, uint64(now.Uptime*1e3)), varint(headerType, typeData)),
		nested(robotFeedback, nested(feedbackJoints, joints), nested(feedbackPose, nested(posePosition, position)),
			nested(feedbackTime, varint(clockSeconds, microseconds/1e6), varint(clockMicroseconds, microseconds%1e6))),
		nested(robotMotors, varint(stateValue, motorsOn)),
		nested(robotProgram, varint(stateValue, program)),
	)
}

func nested(number protowire.Number, fields ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(fields...))
}

func varint(number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), value)
}

func double(number protowire.Number, value float64) []byte {
	return protowire.AppendFixed64(protowire.AppendTag(nil, number, protowire.Fixed64Type), math.Float64bits(value))
}
